// Package validity holds the checks that settings and Helm values share.
package validity

import (
	"regexp"
	"slices"

	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// OneOf also accepts the empty value, which means unset.
func OneOf[T ~string](path *field.Path, value T, allowed ...T) field.ErrorList {
	if value == "" || slices.Contains(allowed, value) {
		return nil
	}
	return field.ErrorList{field.NotSupported(path, value, allowed)}
}

// Port takes a TCP or UDP port's number.
func Port(path *field.Path, port int32) field.ErrorList {
	if len(validation.IsValidPortNum(int(port))) > 0 {
		return field.ErrorList{field.Invalid(path, port, "must be from 1 to 65535")}
	}
	return nil
}

var slowQuantity = regexp.MustCompile(`[eE][-+]?\d{3}|.{64}`)

// SlowQuantity spots numbers such as 1e-999999999, which take minutes to parse
// and would let any Gateway's author stall the controller.
func SlowQuantity(text string) bool { return slowQuantity.MatchString(text) }
