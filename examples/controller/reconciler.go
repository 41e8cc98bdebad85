package main

import (
	"context"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/gatewright/gatewright/control-plane/drift"
	"github.com/gatewright/gatewright/gateways"
)

// name tells this controller's objects and fields from Gatewright's own.
const name = "relay-controller"

// options are what a mesh would take from its chart.
type options struct {
	class    string
	global   gateways.Global
	settings gateways.Settings
}

type reconciler struct {
	options
	cache  client.Reader
	keeper *drift.Keeper
}

func addReconciler(mgr ctrl.Manager, options options) error {
	// The manager's own client reads from the cache, and the keeper reads afresh before it writes.
	direct, err := client.New(mgr.GetConfig(), client.Options{Scheme: mgr.GetScheme(), Mapper: mgr.GetRESTMapper(), HTTPClient: mgr.GetHTTPClient()})
	if err != nil {
		return err
	}
	keeper, err := drift.New(drift.Options{Client: direct, Cache: mgr.GetCache(), Manager: name, Prefix: "relay.example.com/"})
	if err != nil {
		return err
	}
	return ctrl.NewControllerManagedBy(mgr).
		For(&gatewayv1.Gateway{}).
		Owns(&corev1.ServiceAccount{}).Owns(&appsv1.Deployment{}).Owns(&corev1.Service{}).
		Complete(&reconciler{options: options, cache: mgr.GetCache(), keeper: keeper})
}

func (r *reconciler) Reconcile(ctx context.Context, request ctrl.Request) (next ctrl.Result, err error) {
	var gateway gatewayv1.Gateway
	if err := r.cache.Get(ctx, request.NamespacedName, &gateway); apierrors.IsNotFound(err) {
		// Owner references take the objects away.
		r.keeper.Forget(request.NamespacedName)
		return next, nil
	} else if err != nil {
		return next, err
	}
	if gateway.DeletionTimestamp != nil {
		return next, nil
	}
	if string(gateway.Spec.GatewayClassName) != r.class {
		// It may have been ours until now.
		return next, r.keeper.Prune(ctx, &gateway, nil, &corev1.ServiceList{}, &appsv1.DeploymentList{}, &corev1.ServiceAccountList{})
	}

	objects, err := gateways.Build(gateways.Input{Gateway: &gateway, Dataplane: relay{}, Global: r.global, Settings: r.settings, Manager: name})
	if err != nil {
		// Building is pure, so trying again cannot help.
		return next, reconcile.TerminalError(err)
	}
	results, err := r.keeper.Converge(ctx, &gateway, drift.Objects(objects.All()), drift.Policy{})
	if err != nil {
		return next, err
	}
	for _, result := range results {
		if result.Action == drift.Corrected {
			ctrl.LoggerFrom(ctx).Info("corrected", "kind", result.Kind, "drift", result.Drift.String())
		}
	}
	return ctrl.Result{RequeueAfter: drift.RetryAfter(results)}, nil
}
