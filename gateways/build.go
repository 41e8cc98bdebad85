package gateways

import (
	"cmp"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"
)

// Input is everything that the builders read.
type Input struct {
	// Gateway is required. Without a UID, the objects get no owner reference.
	Gateway *gatewayv1.Gateway
	// Dataplane is required, and takes the place of Settings.Dataplane.
	Dataplane Dataplane
	Global    Global
	Settings  Settings

	// ExtraListeners, such as those of accepted ListenerSets, get ports on the Service too.
	ExtraListeners []gatewayv1.Listener
	// Name overrides Name(Gateway), so that existing objects can keep theirs
	// when a Gateway changes class.
	Name string
	// Manager tells one controller's objects from another's; DefaultManager if
	// empty. It is part of the Deployment's selector, which cannot change.
	Manager string
}

// Object is any generated object.
type Object interface {
	metav1.Object
	runtime.Object
}

// Objects are the objects that run one Gateway.
type Objects struct {
	ServiceAccount *corev1.ServiceAccount
	Deployment     *appsv1.Deployment
	// Service is nil when no listener is valid or the requested address is not.
	Service *corev1.Service
	// HorizontalPodAutoscaler and PodDisruptionBudget are nil while turned off.
	HorizontalPodAutoscaler *autoscalingv2.HorizontalPodAutoscaler
	PodDisruptionBudget     *policyv1.PodDisruptionBudget

	// Refused lists the keys of spec.infrastructure that were left out.
	Refused []Refusal
}

// All lists the objects in the order in which to apply them.
func (o Objects) All() []Object {
	all := []Object{o.ServiceAccount, o.Deployment}
	if o.Service != nil {
		all = append(all, o.Service)
	}
	if o.HorizontalPodAutoscaler != nil {
		all = append(all, o.HorizontalPodAutoscaler)
	}
	if o.PodDisruptionBudget != nil {
		all = append(all, o.PodDisruptionBudget)
	}
	return all
}

// Build returns all of a Gateway's objects. An error names every bad field.
func Build(in Input) (Objects, error) {
	if err := in.validate(); err != nil {
		return Objects{}, err
	}
	in.Name = cmp.Or(in.Name, Name(in.Gateway))
	in.Manager = cmp.Or(in.Manager, DefaultManager)

	pod := in.Dataplane.Pod(PodInput{Gateway: in.Gateway, Name: in.Name, Settings: in.Settings})
	if len(pod.Containers) == 0 {
		return Objects{}, fmt.Errorf("data plane %s supplied no container", in.Dataplane.Name())
	}
	meta := in.metadata(pod)
	deployment, err := in.deployment(meta, pod)
	if err != nil {
		return Objects{}, err
	}
	// The copies keep the objects from sharing memory with the input or each other.
	objects := Objects{
		ServiceAccount:          in.serviceAccount(meta).DeepCopy(),
		Deployment:              deployment.DeepCopy(),
		Service:                 in.service(meta).DeepCopy(),
		HorizontalPodAutoscaler: in.autoscaler(meta).DeepCopy(),
		PodDisruptionBudget:     in.disruptionBudget(meta).DeepCopy(),
		Refused:                 meta.refused,
	}
	if err := objects.patch(in.Settings.Overlays); err != nil {
		return Objects{}, err
	}
	if err := in.Global.finish(&objects.Deployment.Spec.Template.Spec); err != nil {
		return Objects{}, err
	}
	return objects, nil
}
