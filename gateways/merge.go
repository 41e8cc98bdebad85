package gateways

import (
	"reflect"
	"slices"
)

// Merge lays top over base, field by field. Maps merge by key and pull secrets
// add up; any other list, if set, replaces the one below.
func Merge(base, top Settings) Settings {
	merged, over := base.DeepCopy(), top.DeepCopy()
	over.ImagePullSecrets = slices.Concat(merged.ImagePullSecrets, over.ImagePullSecrets)
	// By reflection, so that a new setting cannot be forgotten here.
	mergeValue(reflect.ValueOf(merged).Elem(), reflect.ValueOf(over).Elem())
	return *merged
}

func mergeValue(base, top reflect.Value) {
	switch {
	case top.IsZero():
	case top.Kind() == reflect.Struct:
		for i := range top.NumField() {
			mergeValue(base.Field(i), top.Field(i))
		}
	case top.Kind() == reflect.Map && !base.IsNil():
		for key, value := range top.Seq2() {
			base.SetMapIndex(key, value)
		}
	default:
		base.Set(top)
	}
}
