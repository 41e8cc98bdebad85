package filter

import (
	"regexp"
	"strings"
	"testing"

	"github.com/gatewright/gatewright/data-plane/routing"
)

func FuzzOrigin(f *testing.F) {
	for _, seed := range []string{"https://x.a.test", "HTTP://b.test:81", "https://x@a.test", "https://x#.a.test", "https://.a.test", "null"} {
		f.Add(seed)
	}
	policy := compileCORS(&routing.CORS{Origins: []string{"https://*.a.test", "http://b.test:81"}})
	listed := regexp.MustCompile(`^(https://[^/\\@?#]+\.a\.test(:(443)?)?|http://b\.test:81)$`)
	f.Fuzz(func(t *testing.T, origin string) {
		if policy.allows(origin) && !listed.MatchString(strings.ToLower(origin)) {
			t.Fatalf("%q is allowed", origin)
		}
	})
}
