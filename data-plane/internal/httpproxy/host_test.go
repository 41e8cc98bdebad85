package httpproxy

import (
	"net/url"
	"strings"
	"testing"
)

// Routes must be chosen by the host that a backend will read in the same header.
func FuzzHost(f *testing.F) {
	for _, seed := range []string{"", "A.test.:80", "[::1]:80", "[::1", "a:b", ":80", "a@b", "a/b", "a..", "a,b"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, authority string) {
		name, err := hostOf(authority)
		if err != nil {
			return
		}
		if again, err := hostOf(name); again != name || err != nil || strings.ContainsAny(name, "/\\@?# \r\n") {
			t.Fatalf("%q became %q, and then %q, %v", authority, name, again, err)
		}
		if u, err := url.Parse("http://" + authority); err == nil && !strings.HasPrefix(name, "[") &&
			strings.ToLower(strings.TrimSuffix(u.Hostname(), ".")) != name {
			t.Fatalf("%q became %q, but net/url reads %q", authority, name, u.Hostname())
		}
	})
}
