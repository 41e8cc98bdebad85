package controller

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/cluster"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/source"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/gatewright/gatewright/control-plane/internal/copies"
)

// addCopier runs even while copies are off, so that earlier ones are removed.
func (r *gatewayReconciler) addCopier(mgr manager.Manager, view cluster.Cluster, health *health) error {
	// A cache of its own, as the other holds the Secret of the stream's CA.
	copied, err := cache.New(view.GetConfig(), cache.Options{
		HTTPClient: view.GetHTTPClient(), Scheme: view.GetScheme(), Mapper: view.GetRESTMapper(),
		DefaultNamespaces: namespaces(r.options.Namespaces), DefaultLabelSelector: labels.SelectorFromSet(labels.Set{copies.Label: r.options.Manager}),
	})
	if err != nil {
		return err
	}
	core, err := corev1client.NewForConfigAndClient(view.GetConfig(), view.GetHTTPClient())
	if err != nil {
		return err
	}
	c := &copier{gatewayReconciler: r, faults: map[string][]string{}}
	c.keeper = copies.Keeper{Cache: copied, Client: r.client, Manager: r.options.Manager}
	c.sources = copies.Sources{Client: core.RESTClient(), Namespace: r.options.Values.Namespace, Changed: func() {
		c.bell.ring(c.everyNamespace(c.bell.lifetime(), nil))
	}}
	c.bell.synced, r.copier = health.synced, c
	if err := mgr.Add(manager.RunnableFunc(copied.Start)); err != nil {
		return err
	}
	return r.newController(mgr, "pullsecrets", 1).
		WatchesRawSource(&c.bell).
		WatchesRawSource(source.Kind[client.Object](copied, &corev1.Secret{}, handler.EnqueueRequestsFromMapFunc(namespaceOf))).
		WatchesRawSource(r.on(&gatewayv1.Gateway{}, namespaceOf, specChanged)).
		WatchesRawSource(r.on(&corev1.Namespace{}, itself, predicate.LabelChangedPredicate{})).
		WatchesRawSource(r.on(&gatewayv1.GatewayClass{}, c.everyNamespace, specChanged)).
		WatchesRawSource(r.on(&corev1.ConfigMap{}, c.everyNamespace)).
		Complete(health.track(c))
}

func namespaceOf(_ context.Context, object client.Object) requests {
	return requests{{NamespacedName: client.ObjectKey{Name: object.GetNamespace()}}}
}

func (c *copier) everyNamespace(ctx context.Context, _ client.Object) (all requests) {
	var list corev1.NamespaceList
	if err := c.cache.List(ctx, &list, client.UnsafeDisableDeepCopy); err != nil {
		log.FromContext(ctx).Error(err, "listing Namespaces")
	}
	for i := range list.Items {
		all = append(all, itself(ctx, &list.Items[i])...)
	}
	return all
}
