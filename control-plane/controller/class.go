package controller

import (
	"context"

	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"
)

// classReconciler reports whether a class's settings are usable. It adds no
// finalizer, which would make deletions hang once the chart is uninstalled.
type classReconciler struct {
	*resolver
	client client.Client
	health *health
}

func (r *classReconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	if err := r.health.announceClasses(ctx); err != nil {
		return reconcile.Result{}, err
	}
	var class gatewayv1.GatewayClass
	if err := r.cache.Get(ctx, request.NamespacedName, &class); err != nil || class.Spec.ControllerName != r.options.Name {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	accepted := holds(gatewayv1.GatewayClassConditionStatusAccepted, gatewayv1.GatewayClassReasonAccepted, "The settings are valid")
	_, err := r.resolve(ctx, &class, nil)
	if err != nil {
		accepted = fails(gatewayv1.GatewayClassConditionStatusAccepted, gatewayv1.GatewayClassReasonInvalidParameters, sentence(err))
	}
	result := reconcile.Result{RequeueAfter: pollAfter(err)}
	accepted.ObservedGeneration = class.Generation
	if !meta.SetStatusCondition(&class.Status.Conditions, accepted) {
		return result, nil
	}
	return result, ignoreStale(r.client.Status().Update(ctx, &class, client.FieldOwner(r.options.Manager)))
}
