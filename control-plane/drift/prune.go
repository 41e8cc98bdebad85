package drift

import (
	"context"
	"fmt"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/gatewright/gatewright/control-plane/internal/oneline"
)

// Prune deletes the owner's objects of the given kinds, except those with the
// Go type and the name of one in keep. Kinds are empty lists, such as &corev1.ServiceList{}.
//
// It lists the owner's namespace from the Cache. With thousands of objects in
// one namespace, find them by an index of your own, and call Delete.
func (k *Keeper) Prune(ctx context.Context, owner client.Object, keep []client.Object, kinds ...client.ObjectList) error {
	var errs []error
	for _, kind := range kinds {
		list, _ := kind.DeepCopyObject().(client.ObjectList)
		if err := k.options.Cache.List(ctx, list, client.InNamespace(owner.GetNamespace()), client.UnsafeDisableDeepCopy); err != nil {
			errs = append(errs, fmt.Errorf("listing %T: %w", kind, err))
			continue
		}
		err := meta.EachListItem(list, func(item runtime.Object) error {
			live, ok := item.(client.Object)
			if ok && !slices.ContainsFunc(keep, func(kept client.Object) bool {
				return reflect.TypeOf(kept) == reflect.TypeOf(live) && kept.GetName() == live.GetName()
			}) {
				errs = append(errs, k.Delete(ctx, owner, live))
			}
			return nil
		})
		errs = append(errs, err)
	}
	return oneline.Join(errs...)
}
