package drift

import (
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/gatewright/gatewright/internal/glob"
)

// ownership is an object's managedFields, read.
type ownership struct {
	ours   *fieldpath.Set
	others []writer
}

type writer struct {
	metav1.ManagedFieldsEntry
	fields      *fieldpath.Set
	interactive bool
}

func isApplyOf(entry metav1.ManagedFieldsEntry, manager string) bool {
	return entry.Manager == manager && entry.Operation == metav1.ManagedFieldsOperationApply && entry.Subresource == ""
}

func (p *pass) readOwnership(live client.Object) (ownership, error) {
	o := ownership{ours: fieldpath.NewSet()}
	for _, entry := range live.GetManagedFields() {
		fields := fieldpath.NewSet()
		if entry.FieldsV1 != nil {
			if err := fields.FromJSON(entry.FieldsV1.GetRawReader()); err != nil {
				return o, fmt.Errorf("reading the managedFields of %s: %w", entry.Manager, err)
			}
		}
		if isApplyOf(entry, p.Manager) {
			o.ours = fields
			continue
		}
		interactive := entry.Subresource == "" && glob.MatchAny(p.InteractiveManagers, entry.Manager)
		o.others = append(o.others, writer{entry, fields, interactive})
	}
	return o, nil
}

// managersOf names the other writers that own anything at or below the paths.
func (o ownership) managersOf(paths *fieldpath.Set) []string {
	var names []string
	for path := range paths.All() {
		for _, other := range o.others {
			if touches(other.fields, path) {
				names = append(names, other.Manager)
			}
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// touches reports whether set holds path or anything below it.
func touches(set *fieldpath.Set, path fieldpath.Path) bool {
	if set.Has(path) {
		return true
	}
	for _, element := range path {
		var found bool
		if set, found = set.Children.Get(element); !found {
			return false
		}
	}
	return !set.Empty()
}

func filter(set *fieldpath.Set, keep func(fieldpath.Path) bool) *fieldpath.Set {
	kept := fieldpath.NewSet()
	for path := range set.All() {
		if keep(path) {
			kept.Insert(path)
		}
	}
	return kept
}

// roots drops every path that lies below another.
func roots(set *fieldpath.Set) *fieldpath.Set {
	return filter(set, func(path fieldpath.Path) bool { return !below(set, path) })
}

// below reports whether set holds something above path.
func below(set *fieldpath.Set, path fieldpath.Path) bool {
	for i := 1; i < len(path); i++ {
		if set.Has(path[:i]) {
			return true
		}
	}
	return false
}

func isItem(path fieldpath.Path) bool { return path[len(path)-1].FieldName == nil }
