package drift

import (
	"errors"
	"regexp"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
)

var subscript = regexp.MustCompile(`\[[^\]]*\]`)

// obstacles are others' fields that validation names in refusing a correction.
// They are valid only beside the edit being undone, as loadBalancerSourceRanges
// is beside a changed type, and would otherwise shield that edit for ever.
func (p *plan) obstacles(refusal error) *fieldpath.Set {
	obstacles := fieldpath.NewSet()
	status, ok := errors.AsType[*apierrors.StatusError](refusal)
	if !ok || !apierrors.IsInvalid(status) || status.ErrStatus.Details == nil {
		return obstacles
	}
	for _, cause := range status.ErrStatus.Details.Causes {
		// A policy's refusal names no field.
		if !strings.HasPrefix(cause.Field, "spec.") {
			continue
		}
		for _, other := range p.others {
			for path := range other.fields.Leaves().All() {
				if strings.HasPrefix(outline(format(path)), outline(cause.Field)) && p.removable(path) {
					obstacles.Insert(path)
				}
			}
		}
	}
	return obstacles
}

// outline drops what validation's paths are careless about: indices and case.
func outline(path string) string { return strings.ToLower(subscript.ReplaceAllString(path, "")) + "." }

// removable leaves out what we want or leave alone, the names that identify list
// items, and the insides of others' containers, volumes and Service ports.
func (p *plan) removable(path fieldpath.Path) bool {
	item := slices.IndexFunc(path, func(element fieldpath.PathElement) bool { return element.FieldName == nil })
	return !touches(p.wanted, path) && p.judged(path) && !tolerated.covers(path) &&
		fieldName(path[len(path)-1]) != "name" && (item < 0 || p.wanted.Has(path[:item+1]))
}
