package gateways

import "maps"

// These give nil for what is empty, so that an empty setting and an absent one build the same object.

// union returns a new map in which top wins.
func union[M ~map[K]V, K comparable, V any](base, top M) M {
	if len(base)+len(top) == 0 {
		return nil
	}
	merged := make(M, len(base)+len(top))
	maps.Copy(merged, base)
	maps.Copy(merged, top)
	return merged
}

func orNil[T any](list []T) []T {
	if len(list) == 0 {
		return nil
	}
	return list
}

func optional[T comparable](value T) *T {
	var zero T
	if value == zero {
		return nil
	}
	return &value
}
