package gateways

import (
	"reflect"
	"slices"
)

// Merge lays top over base, field by field, after dropping from base what
// top.Unset names. Maps merge by key, pull secrets and overlays add up, and any
// other list, if set, replaces the one below.
func Merge(base, top Settings) Settings {
	merged, over := base.DeepCopy(), top.DeepCopy()
	for _, path := range over.Unset {
		// Validate reports a path that names no setting.
		if setting, err := merged.find(path); err == nil {
			setting.clear()
		}
	}
	over.ImagePullSecrets = slices.Concat(merged.ImagePullSecrets, over.ImagePullSecrets)
	over.Overlays = slices.Concat(merged.Overlays, over.Overlays)
	// Kubernetes takes only one of the two.
	if over.PodDisruptionBudget.bounded() {
		merged.PodDisruptionBudget.MinAvailable, merged.PodDisruptionBudget.MaxUnavailable = nil, nil
	}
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
	case isObject(top.Type()) && !base.IsNil():
		mergeValue(base.Elem(), top.Elem())
	case top.Kind() == reflect.Map && !base.IsNil():
		for key, value := range top.Seq2() {
			base.SetMapIndex(key, value)
		}
	default:
		base.Set(top)
	}
}
