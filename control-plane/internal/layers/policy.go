package layers

import (
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/gatewright/gatewright/control-plane/drift"
	"github.com/gatewright/gatewright/gateways"
)

var ignorableKinds = map[string]schema.GroupVersion{
	"Deployment":     appsv1.SchemeGroupVersion,
	"Service":        corev1.SchemeGroupVersion,
	"ServiceAccount": corev1.SchemeGroupVersion,

	"HorizontalPodAutoscaler": autoscalingv2.SchemeGroupVersion,
	"PodDisruptionBudget":     policyv1.SchemeGroupVersion,
}

func (r Resolver) policy(settings gateways.DriftSettings) (drift.Policy, error) {
	policy := drift.Policy{InteractiveManagers: settings.InteractiveManagers}
	var errs field.ErrorList
	for i, ignored := range settings.Ignore {
		at := field.NewPath("drift", "ignore").Index(i)
		version, known := ignorableKinds[ignored.Kind]
		if !known {
			errs = append(errs, field.NotSupported(at.Child("kind"), ignored.Kind, slices.Sorted(maps.Keys(ignorableKinds))))
			continue
		}
		path, err := r.Keeper.ParsePath(version.WithKind(ignored.Kind), ignored.Path)
		if err != nil {
			errs = append(errs, field.Invalid(at.Child("path"), ignored.Path, err.Error()))
		}
		policy.Ignore = append(policy.Ignore, path)
	}
	return policy, errs.ToAggregate()
}
