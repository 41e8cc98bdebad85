package helm

import (
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/util/validation/field"
)

// checkSelector looks before nulls are dropped: a selector that lost a
// requirement that way would hand the credential to more namespaces than were meant.
func checkSelector(tree map[string]any) (errs field.ErrorList) {
	path := field.NewPath("pullSecretCopies", "namespaceSelector")
	copies, _ := tree["pullSecretCopies"].(map[string]any)
	selector, _ := copies["namespaceSelector"].(map[string]any)
	labels, _ := selector["matchLabels"].(map[string]any)
	expressions, _ := selector["matchExpressions"].([]any)
	if len(selector) > 0 && len(labels)+len(expressions) == 0 {
		errs = append(errs, field.Required(path, "it has no requirement; add one, or write {} to select every namespace"))
	}
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		if labels[key] == nil {
			errs = append(errs, field.Required(path.Child("matchLabels").Key(printable(key)), "give the label a value, or remove it"))
		}
	}
	return errs
}
