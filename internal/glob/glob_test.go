package glob

import "testing"

func TestStarMatchesAnyText(t *testing.T) {
	for _, c := range []struct {
		pattern, text string
		want          bool
	}{
		{"kubectl", "kubectl", true},
		{"kubectl", "kubectl-edit", false},
		{"kubectl*", "kubectl", true},
		{"kubectl*", "my-kubectl", false},
		{"*", "a.io/b", true},
		{"*.io/*", "a.io/b", true},
		{"*.io/*", "a.com/b", false},
		{"a*a", "a", false},
		{"a*b*c", "acb", false},
		{"[a]?", "[a]?", true},
	} {
		if got := MatchAny([]string{c.pattern}, c.text); got != c.want {
			t.Errorf("%q against %q: got %v, want %v", c.text, c.pattern, got, c.want)
		}
	}
}
