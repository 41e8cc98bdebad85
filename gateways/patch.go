package gateways

import (
	"reflect"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/gatewright/gatewright/internal/jsonfields"
)

// Package strategicpatch cannot do this merge: it keys a list by one field, so
// 53/UDP would overwrite 53/TCP. The schemas of server-side apply have the full
// keys, but come only with client-go and have no way to delete.

const (
	directive        = "$patch"
	deleteDirective  = "delete"
	replaceDirective = "replace"
)

// shape is the Go type of a part of an object.
type shape struct {
	reflect.Type
	// keys identify the items of a list. A list without any is replaced whole.
	keys []string
}

// fullKeys holds the lists whose patchMergeKey tag is incomplete or absent.
var fullKeys = map[reflect.Type][]string{
	reflect.TypeFor[[]corev1.ServicePort]():              {"port", "protocol"},
	reflect.TypeFor[[]corev1.ContainerPort]():            {"containerPort", "protocol"},
	reflect.TypeFor[[]corev1.TopologySpreadConstraint](): {"topologyKey", "whenUnsatisfiable"},
	reflect.TypeFor[[]corev1.LocalObjectReference]():     {"name"},
}

// member returns the shape of an object's field, or of a map's value.
func (s shape) member(name string) (shape, bool) {
	if s.Kind() == reflect.Map {
		return s.item(), true
	}
	member, known := jsonfields.Of(s.Type)[name]
	keys := fullKeys[member.Type]
	if key := member.Tag.Get("patchMergeKey"); keys == nil && key != "" {
		keys = []string{key}
	}
	return shape{member.Type, keys}, known
}

func (s shape) item() shape { return shape{Type: s.Elem()} }

func directiveOf(patch any) any {
	fields, _ := patch.(map[string]any)
	return fields[directive]
}

// replacesList reports whether a list's item is the bare directive to start afresh.
func replacesList(item any) bool {
	fields, _ := item.(map[string]any)
	return len(fields) == 1 && fields[directive] == replaceDirective
}

// keyOf is nil for a key that the item lacks.
func keyOf(item any, key string) any {
	fields, _ := item.(map[string]any)
	if value := fields[key]; key != "protocol" || value != nil && value != "" {
		return value
	}
	return string(corev1.ProtocolTCP)
}

// patched returns base, which it may change, with a valid patch applied; nil if it is deleted.
func patched(base, patch any, s shape) any {
	switch directiveOf(patch) {
	case deleteDirective:
		return nil
	case replaceDirective:
		base = nil
	}
	switch patch := patch.(type) {
	case map[string]any:
		fields, _ := base.(map[string]any)
		return patchedFields(fields, patch, s)
	case []any:
		items, _ := base.([]any)
		return patchedItems(items, patch, s)
	}
	return patch
}

func patchedFields(base, patch map[string]any, s shape) map[string]any {
	if base == nil {
		base = map[string]any{}
	}
	for name, value := range patch {
		if name == directive {
			continue
		}
		member, _ := s.member(name)
		if base[name] = patched(base[name], value, member); base[name] == nil {
			delete(base, name)
		}
	}
	return base
}

// patchedItems adds new items last, so that the proxy stays the first container.
func patchedItems(base, patch []any, s shape) []any {
	if s.keys == nil || slices.ContainsFunc(patch, replacesList) {
		base = nil
	}
	for _, item := range slices.DeleteFunc(patch, replacesList) {
		i := slices.IndexFunc(base, func(other any) bool {
			return s.keys != nil && !slices.ContainsFunc(s.keys, func(key string) bool { return keyOf(other, key) != keyOf(item, key) })
		})
		if i < 0 {
			i, base = len(base), append(base, nil)
		}
		if base[i] = patched(base[i], item, s.item()); base[i] == nil {
			base = slices.Delete(base, i, i+1)
		}
	}
	return base
}
