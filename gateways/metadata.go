package gateways

import (
	"maps"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"
)

// selector leaves the class out: it can change, and a selector cannot.
func (in Input) selector() map[string]string {
	return map[string]string{ManagedByLabel: in.Manager, GatewayLabel: LabelValue(in.Gateway.Name)}
}

// metadata is shared by all objects. The Gateway's own labels and annotations
// stay out of it, because GitOps tools track their objects by them.
func (in Input) metadata(pod Pod) (metav1.ObjectMeta, []Refusal) {
	labels := overlay(in.Global.ExtraLabels, in.selector())
	labels[ClassLabel] = LabelValue(string(in.Gateway.Spec.GatewayClassName))

	infra := in.infrastructure(labels, pod.Annotations)
	meta := metav1.ObjectMeta{
		Name:        in.Name,
		Namespace:   in.Gateway.Namespace,
		Labels:      overlay(infra.labels, labels),
		Annotations: infra.annotations,
	}
	if in.Gateway.UID != "" {
		kind := schema.GroupVersion(gatewayv1.GroupVersion).WithKind("Gateway")
		meta.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(in.Gateway, kind)}
	}
	return meta, infra.refused
}

// overlay returns a new map in which top wins, or nil when both are empty.
func overlay[M ~map[K]V, K comparable, V any](base, top M) M {
	if len(base)+len(top) == 0 {
		return nil
	}
	merged := make(M, len(base)+len(top))
	maps.Copy(merged, base)
	maps.Copy(merged, top)
	return merged
}
