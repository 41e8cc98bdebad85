// Package writers tells from managedFields who set a field, and when.
package writers

import (
	"bytes"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Of returns the entries that hold a field or key with one of the names, at any
// depth. Searching the bytes spares each caller the parsing of every entry.
func Of(object metav1.Object, names ...string) (entries []metav1.ManagedFieldsEntry) {
	for _, entry := range object.GetManagedFields() {
		holds := func(name string) bool { return bytes.Contains(entry.FieldsV1.GetRawBytes(), []byte(`"f:`+name+`"`)) }
		if entry.FieldsV1 != nil && slices.ContainsFunc(names, holds) {
			entries = append(entries, entry)
		}
	}
	return entries
}
