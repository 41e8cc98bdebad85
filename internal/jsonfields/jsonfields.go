// Package jsonfields finds a struct's fields by the names that users write.
package jsonfields

import (
	"maps"
	"reflect"
	"slices"
	"strings"
)

// Fields are keyed by JSON name. Each Index starts at the outermost struct.
type Fields map[string]reflect.StructField

// Of takes a struct or a pointer to one, and includes the fields of inlined structs.
func Of(t reflect.Type) Fields {
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	all := Fields{}
	for member := range t.Fields() {
		switch name, _, _ := strings.Cut(member.Tag.Get("json"), ","); {
		case name == "" && member.Anonymous:
			for name, inner := range Of(member.Type) {
				inner.Index = slices.Concat(member.Index, inner.Index)
				all[name] = inner
			}
		case name != "" && name != "-":
			all[name] = member
		}
	}
	return all
}

// Names are sorted.
func (f Fields) Names() []string { return slices.Sorted(maps.Keys(f)) }
