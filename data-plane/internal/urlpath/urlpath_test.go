package urlpath_test

import (
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/gatewright/gatewright/data-plane/internal/urlpath"
)

// examples has the canonical and the loose form of each path. Empty means refused.
var examples = map[string][2]string{
	"/": {"/", "/"}, "/a/.well-known/": {"/a/.well-known/", "/a/.well-known/"}, "//a///b/..": {"/a/", "/a/"},
	"/%2e%2E/%7euser": {"/~user", "/~user"}, "/a%2fb;c/d": {"/a%2Fb;c/d", "/a/b/d"}, `/a\b`: {"/a%5Cb", "/a/b"},
	"/é %25": {"/%C3%A9%20%25", "/%C3%A9%20%25"}, "/a/..%2Fb": {"/a/..%2Fb", ""}, "/..;/b": {"/..;/b", ""},
	"": {}, "a": {}, "/%": {}, "/%4": {}, "/%+4": {}, "/%00": {}, "/%%32e": {},
}

func TestAPathHasOneCanonicalAndOneLooseForm(t *testing.T) {
	for path, want := range examples {
		canonical, _ := urlpath.Normalize(path)
		loose, _ := urlpath.Loose(canonical)
		if got := [2]string{canonical, loose}; got != want {
			t.Errorf("%q: got %q, want %q", path, got, want)
		}
	}
}

func FuzzNormalize(f *testing.F) {
	for path := range examples {
		f.Add(path)
	}
	f.Fuzz(func(t *testing.T, path string) {
		canonical, err := urlpath.Normalize(path)
		if err != nil {
			return
		}
		if again, err := urlpath.Normalize(canonical); again != canonical || strings.Contains(canonical, "//") {
			t.Fatalf("%q became %q, and then %q, %v", path, canonical, again, err)
		}
		var sent url.URL
		urlpath.Set(&sent, canonical)
		received, err := url.ParseRequestURI(sent.RequestURI())
		if err != nil || sent.RequestURI() != canonical || urlpath.Raw(received) != canonical || received.RawQuery != "" {
			t.Fatalf("%q is sent as %q: %v", canonical, sent.RequestURI(), err)
		}
		if _, err := urlpath.Loose(canonical); err == nil {
			segments := strings.FieldsFunc(received.Path, func(r rune) bool { return r == '/' || r == '\\' })
			if slices.Contains(segments, "..") || slices.Contains(segments, ".") {
				t.Fatalf("a backend could read %q as %q", path, segments)
			}
		}
	})
}
