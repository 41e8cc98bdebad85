package gateways

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	"github.com/gatewright/gatewright/internal/validity"
)

func (in Input) schedule(spec *corev1.PodSpec) {
	s := in.Settings
	spec.NodeSelector = union(nil, s.NodeSelector)
	spec.Tolerations = orNil(s.Tolerations)
	spec.Affinity = optional(ptr.Deref(s.Affinity, corev1.Affinity{}))
	spec.PriorityClassName = s.PriorityClassName
	for _, constraint := range s.TopologySpreadConstraints {
		// Settings serve many Gateways, so they cannot spell out the selector of each.
		if constraint.LabelSelector == nil {
			constraint.LabelSelector = &metav1.LabelSelector{MatchLabels: in.selector()}
		}
		spec.TopologySpreadConstraints = append(spec.TopologySpreadConstraints, constraint)
	}
}

// validateScheduling catches the common slips, and the repeated list keys that
// server-side apply cannot express. The API server judges the rest.
func (s Settings) validateScheduling(path *field.Path) field.ErrorList {
	errs := validateLabels(path.Child("nodeSelector"), s.NodeSelector)
	if name := s.PriorityClassName; name != "" {
		errs = append(errs, invalid(path.Child("priorityClassName"), name, validation.IsDNS1123Subdomain(name))...)
	}
	for i, toleration := range s.Tolerations {
		errs = append(errs, validateToleration(path.Child("tolerations").Index(i), toleration)...)
	}
	seen := map[[2]string]bool{}
	for i, constraint := range s.TopologySpreadConstraints {
		at := path.Child("topologySpreadConstraints").Index(i)
		errs = append(errs, validateSpread(at, constraint)...)
		key := [2]string{constraint.TopologyKey, string(constraint.WhenUnsatisfiable)}
		if seen[key] {
			errs = append(errs, field.Invalid(at.Child("topologyKey"), constraint.TopologyKey, "an earlier constraint has this key and whenUnsatisfiable; remove one"))
		}
		seen[key] = true
	}
	return errs
}

func validateToleration(path *field.Path, t corev1.Toleration) field.ErrorList {
	errs := slices.Concat(
		validity.OneOf(path.Child("operator"), t.Operator, corev1.TolerationOpEqual, corev1.TolerationOpExists, corev1.TolerationOpLt, corev1.TolerationOpGt),
		validity.OneOf(path.Child("effect"), t.Effect, corev1.TaintEffectNoSchedule, corev1.TaintEffectPreferNoSchedule, corev1.TaintEffectNoExecute),
	)
	switch exists := t.Operator == corev1.TolerationOpExists; {
	case t.Key == "" && !exists:
		errs = append(errs, field.Required(path.Child("key"), "name the taint, or tolerate all with operator: Exists"))
	case t.Value != "" && exists:
		errs = append(errs, field.Invalid(path.Child("value"), t.Value, "remove it, or use operator: Equal"))
	case t.TolerationSeconds != nil && t.Effect != corev1.TaintEffectNoExecute:
		errs = append(errs, field.Invalid(path.Child("tolerationSeconds"), *t.TolerationSeconds, "remove it, or use effect: NoExecute"))
	case t.Key != "":
		errs = append(errs, invalid(path.Child("key"), t.Key, validation.IsQualifiedName(t.Key))...)
	}
	return errs
}

func validateSpread(path *field.Path, c corev1.TopologySpreadConstraint) field.ErrorList {
	errs := atLeast(path.Child("maxSkew"), &c.MaxSkew, 1)
	if c.TopologyKey == "" {
		errs = append(errs, field.Required(path.Child("topologyKey"), "name a node label, such as "+corev1.LabelTopologyZone))
	}
	actions := []corev1.UnsatisfiableConstraintAction{corev1.DoNotSchedule, corev1.ScheduleAnyway}
	if !slices.Contains(actions, c.WhenUnsatisfiable) {
		errs = append(errs, field.NotSupported(path.Child("whenUnsatisfiable"), c.WhenUnsatisfiable, actions))
	}
	return errs
}
