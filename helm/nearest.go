package helm

import (
	"strings"

	"github.com/agnivade/levenshtein"
)

// maxKey spares the comparison of keys that can be nobody's slip.
const maxKey = 256

// nearest returns the name that is fewest edits from key, case aside, and
// whether key is close enough to be taken for a slip of it.
func nearest(key string, names []string) (name string, slip bool) {
	key = strings.ToLower(key[:min(len(key), maxKey)])
	least := -1
	for _, candidate := range names {
		if edits := levenshtein.ComputeDistance(key, strings.ToLower(candidate)); least < 0 || edits < least {
			name, least = candidate, edits
		}
	}
	return name, least >= 0 && least <= min(2, (len(name)-1)/2)
}

// UnknownKey says what to write in place of a key that is none of names.
func UnknownKey(key string, names []string) string {
	name, slip := nearest(key, names)
	if slip {
		return "unknown key; did you mean " + name + "?"
	}
	return "unknown key; the nearest is " + name + ". Remove it, or use one of " + strings.Join(names, ", ")
}
