package controller

import (
	"context"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/gatewright/gatewright/control-plane/internal/conditions"
	"github.com/gatewright/gatewright/control-plane/internal/oneline"
	"github.com/gatewright/gatewright/control-plane/internal/owned"
)

// children come from the cache, and are read-only.
func (r *resolver) children(ctx context.Context, gateway *gatewayv1.Gateway) (owned.Children, error) {
	var found owned.Children
	for _, empty := range childKinds {
		list, _ := empty.DeepCopyObject().(client.ObjectList)
		err := r.cache.List(ctx, list, client.InNamespace(gateway.Namespace),
			client.MatchingFields{byOwner: string(gateway.UID)}, client.UnsafeDisableDeepCopy)
		if err == nil {
			err = meta.EachListItem(list, func(item runtime.Object) error {
				if child, ok := item.(client.Object); ok && r.keeper.Owns(gateway, child) {
					found = append(found, child)
				}
				return nil
			})
		}
		if err != nil {
			return nil, err
		}
	}
	found.Sort()
	return found, nil
}

func (r *gatewayReconciler) remove(ctx context.Context, gateway *gatewayv1.Gateway, unwanted owned.Children) error {
	var errs []error
	for _, child := range unwanted {
		errs = append(errs, r.keeper.Delete(ctx, gateway, child))
	}
	return oneline.Join(errs...)
}

// release lets go of a Gateway that has moved to another controller's class.
// One that never was ours has no children, and gets no write.
func (r *gatewayReconciler) release(ctx context.Context, gateway *gatewayv1.Gateway, ours owned.Children) error {
	if len(ours) == 0 || paused(gateway) {
		return nil
	}
	log.FromContext(ctx).Info("removing our objects: the Gateway has moved to another controller", "class", gateway.Spec.GatewayClassName)
	// Status goes first: once the children are gone, nothing shows that it is ours to clear.
	before := gateway.Status.DeepCopy()
	gateway.Status.Conditions = conditions.WithoutOwnTypes(gateway.Status.Conditions, nil)
	// Unless the new controller has spoken, the rest of the status is ours too, and about to be untrue.
	accepted := meta.FindStatusCondition(gateway.Status.Conditions, string(gatewayv1.GatewayConditionAccepted))
	if accepted != nil && (accepted.ObservedGeneration < gateway.Generation || accepted.Message == missingClass(gateway)) {
		gateway.Status.Addresses, gateway.Status.Listeners, gateway.Status.AttachedListenerSets = nil, nil, nil
		gateway.Status.Conditions = conditions.WithoutLapsed(gateway.Status.Conditions, nil)
		meta.RemoveStatusCondition(&gateway.Status.Conditions, string(gatewayv1.GatewayConditionResolvedRefs))
		for _, kind := range []gatewayv1.GatewayConditionType{gatewayv1.GatewayConditionAccepted, gatewayv1.GatewayConditionProgrammed} {
			waiting := conditions.New(kind, metav1.ConditionUnknown, gatewayv1.GatewayReasonPending, "Waiting for controller")
			waiting.ObservedGeneration = gateway.Generation
			meta.SetStatusCondition(&gateway.Status.Conditions, waiting)
		}
	}
	if err := r.updateStatus(ctx, gateway, before); err != nil {
		return client.IgnoreNotFound(err)
	}
	return r.remove(ctx, gateway, ours)
}
