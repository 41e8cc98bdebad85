// Package glob matches text against patterns in which * stands for any text.
// path.Match does not suit keys and manager names: its * stops at a slash.
package glob

import (
	"slices"
	"strings"
)

// MatchAny reports whether text matches one of the patterns.
func MatchAny(patterns []string, text string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool { return match(pattern, text) })
}

func match(pattern, text string) bool {
	prefix, pattern, wild := strings.Cut(pattern, "*")
	if !wild {
		return prefix == text
	}
	text, ok := strings.CutPrefix(text, prefix)
	for ok {
		var part string
		if part, pattern, wild = strings.Cut(pattern, "*"); !wild {
			return strings.HasSuffix(text, part)
		}
		_, text, ok = strings.Cut(text, part)
	}
	return false
}
