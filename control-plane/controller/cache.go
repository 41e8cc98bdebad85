package controller

import (
	"context"
	"errors"

	"github.com/go-logr/logr"
	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/cluster"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/gatewright/gatewright/control-plane/api/v1alpha1"
	"github.com/gatewright/gatewright/control-plane/internal/installed"
	"github.com/gatewright/gatewright/control-plane/internal/layers"
	"github.com/gatewright/gatewright/gateways"
)

// Cache indexes.
const (
	byOwner       = "owner"
	byClass       = "class"
	byConfig      = "config"
	byLabel       = "label"
	byStuckSecret = "stuckSecret"
)

// childKinds has an empty object and list for each kind that a Gateway owns. Both are read-only.
var childKinds = map[client.Object]client.ObjectList{
	&corev1.ServiceAccount{}: &corev1.ServiceAccountList{},
	&appsv1.Deployment{}:     &appsv1.DeploymentList{},
	&corev1.Service{}:        &corev1.ServiceList{},

	&autoscalingv2.HorizontalPodAutoscaler{}: &autoscalingv2.HorizontalPodAutoscalerList{},
	&policyv1.PodDisruptionBudget{}:          &policyv1.PodDisruptionBudgetList{},
}

// newConfig is unstructured so that each GatewayConfig is decoded alone: in a
// typed cache, one that does not decode would stop the watch for all.
func newConfig() *unstructured.Unstructured {
	config := &unstructured.Unstructured{}
	config.SetGroupVersionKind(v1alpha1.GroupVersion.WithKind(v1alpha1.Kind))
	return config
}

func newCluster(ctx context.Context, config *rest.Config, log logr.Logger, options Options) (cluster.Cluster, error) {
	scheme, err := installed.Scheme()
	if err != nil {
		return nil, err
	}
	kinds := cachedKinds(options)
	view, err := cluster.New(config, func(o *cluster.Options) {
		o.Scheme, o.Logger = scheme, log
		o.Cache = cache.Options{ByObject: kinds, DefaultNamespaces: namespaces(options.Namespaces), ReaderFailOnMissingInformer: true}
	})
	if err != nil {
		return nil, err
	}
	// Asked for now, so that "synced" covers them all, on a standby too.
	for kind := range kinds {
		if _, err := view.GetCache().GetInformer(ctx, kind); err != nil {
			return nil, err
		}
	}
	return view, addIndexes(ctx, view.GetCache())
}

func cachedKinds(options Options) map[client.Object]cache.ByObject {
	ours := labels.SelectorFromSet(labels.Set{gateways.ManagedByLabel: options.Manager})
	strip := cache.TransformStripManagedFields()
	kinds := map[client.Object]cache.ByObject{
		&gatewayv1.GatewayClass{}: {Transform: strip},
		&gatewayv1.Gateway{}:      {Transform: strip},
		newConfig():               {Transform: strip, Namespaces: namespaces(options.configNamespaces())},
		&corev1.Pod{}:             {Transform: trim, Label: ours},
	}
	for kind := range childKinds {
		kinds[kind] = cache.ByObject{Label: ours}
		// Anyone's autoscaler can take the replica count from us.
		if _, all := kind.(*autoscalingv2.HorizontalPodAutoscaler); all {
			kinds[kind] = cache.ByObject{Transform: trim}
		}
	}
	if options.Values.Name != "" {
		kinds[&corev1.ConfigMap{}] = only(options.Values)
	}
	if options.Values.Name != "" || options.Stream.on() {
		kinds[&corev1.Namespace{}] = cache.ByObject{Transform: trim}
	}
	if options.Stream.on() {
		kinds[&corev1.Secret{}] = only(options.Stream.Secret)
	}
	return kinds
}

func only(key client.ObjectKey) cache.ByObject {
	return cache.ByObject{Namespaces: namespaces([]string{key.Namespace}), Field: fields.OneTermEqualSelector("metadata.name", key.Name)}
}

func namespaces(names []string) map[string]cache.Config {
	if len(names) == 0 {
		return nil
	}
	configs := map[string]cache.Config{}
	for _, name := range names {
		configs[name] = cache.Config{}
	}
	return configs
}

// trim keeps only what is read of the objects that we never write.
func trim(object any) (any, error) {
	switch object := object.(type) {
	case *corev1.Pod:
		object.ManagedFields, object.Annotations = nil, nil
		object.Spec = corev1.PodSpec{
			NodeName:         object.Spec.NodeName,
			ImagePullSecrets: object.Spec.ImagePullSecrets,
			InitContainers:   imagesOnly(object.Spec.InitContainers),
			Containers:       imagesOnly(object.Spec.Containers),
		}
	case *corev1.Namespace:
		object.ManagedFields, object.Annotations = nil, nil
	case *autoscalingv2.HorizontalPodAutoscaler:
		if owner := metav1.GetControllerOfNoCopy(object); owner != nil && owner.Kind == "Gateway" {
			break
		}
		object.ManagedFields, object.Annotations, object.Labels = nil, nil, nil
		object.Spec = autoscalingv2.HorizontalPodAutoscalerSpec{ScaleTargetRef: object.Spec.ScaleTargetRef}
		object.Status = autoscalingv2.HorizontalPodAutoscalerStatus{}
	}
	return object, nil
}

func imagesOnly(containers []corev1.Container) []corev1.Container {
	for i, container := range containers {
		containers[i] = corev1.Container{Name: container.Name, Image: container.Image}
	}
	return containers
}

func addIndexes(ctx context.Context, indexer client.FieldIndexer) error {
	errs := []error{
		index(ctx, indexer, &gatewayv1.Gateway{}, byClass, func(g *gatewayv1.Gateway) string { return string(g.Spec.GatewayClassName) }),
		index(ctx, indexer, &gatewayv1.Gateway{}, byLabel, func(g *gatewayv1.Gateway) string { return gateways.LabelValue(g.Name) }),
		index(ctx, indexer, &gatewayv1.Gateway{}, byConfig, func(g *gatewayv1.Gateway) string {
			if ref := layers.OwnParameters(g); ref != nil {
				return ref.Name
			}
			return ""
		}),
		index(ctx, indexer, &corev1.Pod{}, byLabel, func(pod *corev1.Pod) string { return pod.Labels[gateways.GatewayLabel] }),
		indexer.IndexField(ctx, &corev1.Pod{}, byStuckSecret, stuckSecrets),
	}
	for kind := range childKinds {
		errs = append(errs, index(ctx, indexer, kind, byOwner, func(child client.Object) string {
			if owner := metav1.GetControllerOfNoCopy(child); owner != nil {
				return string(owner.UID)
			}
			return ""
		}))
	}
	return errors.Join(errs...)
}

func index[T client.Object](ctx context.Context, indexer client.FieldIndexer, kind T, name string, key func(T) string) error {
	return indexer.IndexField(ctx, kind, name, func(object client.Object) []string {
		if object, ok := object.(T); ok && key(object) != "" {
			return []string{key(object)}
		}
		return nil
	})
}
