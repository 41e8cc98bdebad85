// Package owned holds the rules for the objects that a Gateway already has. The
// controller and the command line share it, so that they agree.
package owned

import (
	"cmp"
	"reflect"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/gatewright/gatewright/gateways"
)

// Children are the objects that we made for a Gateway, oldest first.
type Children []client.Object

// Sort restores the order.
func (c Children) Sort() {
	slices.SortStableFunc(c, func(a, b client.Object) int {
		return cmp.Or(a.GetCreationTimestamp().Compare(b.GetCreationTimestamp().Time), strings.Compare(a.GetName(), b.GetName()))
	})
}

// Name outlasts a change of class, so that the Service keeps its address. It is
// empty for a new Gateway.
func (c Children) Name() string {
	if len(c) == 0 {
		return ""
	}
	return c[0].GetName()
}

// Unwanted spares a Service that is not built at present, since it holds the Gateway's address.
func (c Children) Unwanted(objects gateways.Objects) Children {
	return slices.DeleteFunc(slices.Clone(c), func(child client.Object) bool {
		_, isService := child.(*corev1.Service)
		built := slices.ContainsFunc(objects.All(), func(object gateways.Object) bool { return reflect.TypeOf(object) == reflect.TypeOf(child) })
		return child.GetName() == objects.Deployment.Name && (built || isService)
	})
}
