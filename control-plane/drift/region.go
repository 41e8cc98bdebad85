package drift

import (
	"strings"

	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
)

// region is a union of patterns, less the labels and annotations under one prefix.
type region struct {
	patterns []pattern
	except   string
}

func mustRegion(texts ...string) region {
	var r region
	for _, text := range texts {
		p, err := parsePattern(text)
		if err != nil {
			panic(err)
		}
		r.add(p)
	}
	return r
}

func (r *region) add(p pattern) { r.patterns = append(r.patterns, p) }

// depth is the length of the shortest pattern that covers path, or 0.
func (r region) depth(path fieldpath.Path) int {
	if r.except != "" && len(path) == 3 && fieldName(path[0]) == "metadata" && strings.HasPrefix(fieldName(path[2]), r.except) {
		return 0
	}
	depth := 0
	for _, p := range r.patterns {
		if p.covers(path) && (depth == 0 || len(p) < depth) {
			depth = len(p)
		}
	}
	return depth
}

func (r region) covers(path fieldpath.Path) bool { return r.depth(path) > 0 }

func (t *task) ignored() region {
	r := region{except: t.Prefix}
	for _, path := range t.Ignore {
		if path.kind == t.result.Kind {
			r.add(path.pattern)
		}
	}
	return r
}
