package controller

import (
	"context"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/gatewright/gatewright/control-plane/internal/layers"
	"github.com/gatewright/gatewright/gateways"
)

type requests = []reconcile.Request

// specChanged passes creations, deletions and changes outside status and metadata.
var specChanged = predicate.GenerationChangedPredicate{}

func (r *resolver) newController(mgr manager.Manager, kind string, workers int) *builder.Builder {
	return builder.ControllerManagedBy(mgr).Named(r.options.Manager + "-" + kind).WithOptions(controller.Options{
		MaxConcurrentReconciles: workers,
		ReconciliationTimeout:   r.options.Timeout,
		UsePriorityQueue:        new(true),
		CacheSyncTimeout:        syncTimeout,
		// Nothing tells us when a policy or a taken name goes, so the wait stays short.
		RateLimiter: workqueue.NewTypedItemExponentialFailureRateLimiter[reconcile.Request](200*time.Millisecond, 20*time.Second),
	})
}

func (r *resolver) on(kind client.Object, affected handler.MapFunc, predicates ...predicate.Predicate) source.Source {
	return source.Kind(r.cache, kind, handler.Funcs{
		CreateFunc: func(ctx context.Context, e event.CreateEvent, q queue) { enqueue(q, affected(ctx, e.Object)) },
		DeleteFunc: func(ctx context.Context, e event.DeleteEvent, q queue) { enqueue(q, affected(ctx, e.Object)) },
		UpdateFunc: func(ctx context.Context, e event.UpdateEvent, q queue) {
			before, after := affected(ctx, e.ObjectOld), affected(ctx, e.ObjectNew)
			if enqueue(q, after); !slices.Equal(before, after) {
				enqueue(q, before)
			}
		},
	}, predicates...)
}

// settingsKinds adds to kinds those that hold settings.
func (r *resolver) settingsKinds(kinds ...client.Object) []client.Object {
	if r.options.Platform == nil {
		kinds = append(kinds, &corev1.ConfigMap{})
	}
	return append(kinds, newConfig())
}

func (r *classReconciler) watch(mgr manager.Manager) error {
	b := r.newController(mgr, "gatewayclass", 1).
		WatchesRawSource(&r.classBell).
		WatchesRawSource(r.on(&gatewayv1.GatewayClass{}, itself))
	for _, kind := range r.settingsKinds() {
		b.WatchesRawSource(r.on(kind, r.classesUsing))
	}
	return b.Complete(r.health.track(r))
}

func (r *gatewayReconciler) watch(mgr manager.Manager, health *health) error {
	b := r.newController(mgr, "gateway", r.options.Workers).
		WatchesRawSource(&r.gatewayBell).
		WatchesRawSource(r.on(&gatewayv1.Gateway{}, itself)).
		WatchesRawSource(r.on(&gatewayv1.GatewayClass{}, r.gatewaysOfClass, specChanged)).
		WatchesRawSource(r.on(&corev1.Pod{}, r.gatewayOfPod)).
		WatchesRawSource(r.on(&autoscalingv2.HorizontalPodAutoscaler{}, r.gatewayOfAutoscaler))
	if r.registrar != nil {
		b.WatchesRawSource(r.registrar)
	}
	for kind := range childKinds {
		// No predicate: Services and ServiceAccounts have no generation, and labels drift too.
		b.WatchesRawSource(r.on(kind, ownerOf))
	}
	for _, kind := range r.settingsKinds() {
		b.WatchesRawSource(r.on(kind, r.gatewaysUsing))
	}
	return b.Complete(health.track(r))
}

func itself(_ context.Context, object client.Object) requests {
	return requests{{NamespacedName: client.ObjectKeyFromObject(object)}}
}

func ownerOf(_ context.Context, child client.Object) requests {
	owner := metav1.GetControllerOfNoCopy(child)
	if owner == nil || owner.Kind != "Gateway" {
		return nil
	}
	return requests{{NamespacedName: client.ObjectKey{Namespace: child.GetNamespace(), Name: owner.Name}}}
}

// classesUsing takes the values' ConfigMap, which all our classes use, or a GatewayConfig.
func (r *resolver) classesUsing(ctx context.Context, settings client.Object) requests {
	_, all := settings.(*corev1.ConfigMap)
	return r.ourClasses(ctx, func(class *gatewayv1.GatewayClass) bool {
		return all || layers.ClassConfig(class) == client.ObjectKeyFromObject(settings)
	})
}

func (r *resolver) ourClasses(ctx context.Context, keep func(*gatewayv1.GatewayClass) bool) requests {
	var classes gatewayv1.GatewayClassList
	if err := r.cache.List(ctx, &classes, client.UnsafeDisableDeepCopy); err != nil {
		log.FromContext(ctx).Error(err, "listing GatewayClasses")
	}
	var affected requests
	for _, class := range classes.Items {
		if class.Spec.ControllerName == r.options.Name && keep(&class) {
			affected = append(affected, itself(ctx, &class)...)
		}
	}
	return affected
}

func (r *resolver) gatewaysUsing(ctx context.Context, settings client.Object) requests {
	own := r.gateways(ctx, settings.GetNamespace(), client.MatchingFields{byConfig: settings.GetName()})
	return append(own, r.gatewaysIn(ctx, r.classesUsing(ctx, settings))...)
}

// wakeAll is for a change to what every class and Gateway is built from.
func (r *resolver) wakeAll(ctx context.Context) {
	classes := r.ourClasses(ctx, func(*gatewayv1.GatewayClass) bool { return true })
	r.classBell.ring(classes)
	r.gatewayBell.ring(r.gatewaysIn(ctx, classes))
}

func (r *resolver) gatewaysIn(ctx context.Context, classes requests) (affected requests) {
	for _, class := range classes {
		affected = append(affected, r.gateways(ctx, metav1.NamespaceAll, client.MatchingFields{byClass: class.Name})...)
	}
	return affected
}

func (r *resolver) gatewaysOfClass(ctx context.Context, class client.Object) requests {
	return r.gatewaysIn(ctx, itself(ctx, class))
}

func (r *resolver) gatewayOfPod(ctx context.Context, pod client.Object) requests {
	return r.gateways(ctx, pod.GetNamespace(), client.MatchingFields{byLabel: pod.GetLabels()[gateways.GatewayLabel]})
}

func (r *resolver) gatewayOfAutoscaler(ctx context.Context, object client.Object) requests {
	autoscaler, ok := object.(*autoscalingv2.HorizontalPodAutoscaler)
	if !ok {
		return nil
	}
	var deployment appsv1.Deployment
	target := client.ObjectKey{Namespace: autoscaler.Namespace, Name: autoscaler.Spec.ScaleTargetRef.Name}
	if r.cache.Get(ctx, target, &deployment, client.UnsafeDisableDeepCopy) != nil {
		return nil
	}
	return ownerOf(ctx, &deployment)
}

// gateways is for event handlers, which can return no error.
func (r *resolver) gateways(ctx context.Context, namespace string, options ...client.ListOption) requests {
	affected, err := r.listGateways(ctx, namespace, options...)
	if err != nil {
		log.FromContext(ctx).Error(err, "listing Gateways")
	}
	return affected
}

func (r *resolver) listGateways(ctx context.Context, namespace string, options ...client.ListOption) (requests, error) {
	if !includes(r.options.Namespaces, namespace) {
		return nil, nil
	}
	var list gatewayv1.GatewayList
	err := r.cache.List(ctx, &list, append(options, client.InNamespace(namespace), client.UnsafeDisableDeepCopy)...)
	affected := make(requests, len(list.Items))
	for i := range list.Items {
		affected[i].NamespacedName = client.ObjectKeyFromObject(&list.Items[i])
	}
	return affected, err
}
