package gateways

import (
	"errors"
	"maps"
	"reflect"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1validation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// Validate names every bad field, below path. The path may be nil.
func (g Global) Validate(path *field.Path) error { return g.validate(path).ToAggregate() }

// Validate names every field that is bad whatever other layers say, below path.
// The path may be nil.
func (s Settings) Validate(path *field.Path) error { return s.validate(path).ToAggregate() }

// ownFields cannot change what code runs, or with which rights.
var ownFields = []string{"imagePullSecrets", "replicas", "resources"}

// ValidateOwn is Validate for a Gateway's own settings. It also refuses the
// platform's fields, so that the right to create a Gateway is not the right to
// run any pod.
func (s Settings) ValidateOwn(path *field.Path) error {
	errs := s.validate(path)
	for member, value := range reflect.ValueOf(s).Fields() {
		name, _, _ := strings.Cut(member.Tag.Get("json"), ",")
		if !value.IsZero() && !slices.Contains(ownFields, name) {
			errs = append(errs, field.Forbidden(path.Child(name), "a Gateway's own config may set only "+
				strings.Join(ownFields, ", ")+"; move it to the class's GatewayConfig or the Helm values"))
		}
	}
	return errs.ToAggregate()
}

func (in Input) validate() error {
	if in.Gateway == nil || in.Dataplane == nil {
		return errors.New("gateways.Input needs a Gateway and a Dataplane")
	}
	return in.validateSettings()
}

func (in Input) validateSettings() error {
	return slices.Concat(
		in.Global.validate(field.NewPath("global")),
		in.Settings.validate(nil),
		in.Dataplane.Validate(in.Settings),
	).ToAggregate()
}

func (g Global) validate(path *field.Path) field.ErrorList {
	errs := validatePullSecrets(path.Child("imagePullSecrets"), g.ImagePullSecrets)
	errs = append(errs, oneOf(path.Child("imagePullPolicy"), g.ImagePullPolicy,
		corev1.PullAlways, corev1.PullIfNotPresent, corev1.PullNever)...)
	if g.ImageRegistry != "" {
		if err := validateRegistry(g.ImageRegistry); err != nil {
			errs = append(errs, field.Invalid(path.Child("imageRegistry"), field.OmitValueType{}, err.Error()))
		}
	}
	// One at a time, because a message that changes order would rewrite status.
	for _, key := range slices.Sorted(maps.Keys(g.ExtraLabels)) {
		label := map[string]string{key: g.ExtraLabels[key]}
		errs = append(errs, metav1validation.ValidateLabels(label, path.Child("extraLabels").Key(key))...)
	}
	return errs
}

func (s Settings) validate(path *field.Path) field.ErrorList {
	errs := slices.Concat(
		validatePullSecrets(path.Child("imagePullSecrets"), s.ImagePullSecrets),
		s.Resources.validate(path.Child("resources")),
		oneOf(path.Child("service", "type"), s.Service.Type,
			corev1.ServiceTypeLoadBalancer, corev1.ServiceTypeNodePort, corev1.ServiceTypeClusterIP),
	)
	if _, err := (Global{}).MirrorImage(s.Image); err != nil && s.Image != "" {
		errs = append(errs, field.Invalid(path.Child("image"), s.Image, "write it as [host/]repository[:tag][@digest]"))
	}
	if s.Replicas != nil && *s.Replicas < 0 {
		errs = append(errs, field.Invalid(path.Child("replicas"), *s.Replicas, "must be 0 or more"))
	}
	if class := s.Service.LoadBalancerClass; class != "" {
		for _, problem := range validation.IsQualifiedName(class) {
			errs = append(errs, field.Invalid(path.Child("service", "loadBalancerClass"), class, problem))
		}
	}
	return errs
}

func (r Resources) validate(path *field.Path) field.ErrorList {
	errs := slices.Concat(validateQuantities(path.Child("requests"), r.Requests), validateQuantities(path.Child("limits"), r.Limits))
	for _, name := range slices.Sorted(maps.Keys(r.Requests)) {
		request := r.Requests[name]
		if limit, limited := r.Limits[name]; limited && request.Cmp(limit) > 0 {
			errs = append(errs, field.Invalid(path.Child("requests").Key(string(name)), request.String(),
				"is above the limit of "+limit.String()+"; lower it or raise resources.limits"))
		}
	}
	return errs
}

func validateQuantities(path *field.Path, list corev1.ResourceList) field.ErrorList {
	var errs field.ErrorList
	for _, name := range slices.Sorted(maps.Keys(list)) {
		key := string(name)
		if !strings.Contains(key, "/") && !strings.HasPrefix(key, corev1.ResourceHugePagesPrefix) {
			errs = append(errs, oneOf(path.Key(key), name, corev1.ResourceCPU, corev1.ResourceMemory, corev1.ResourceEphemeralStorage)...)
		}
		if quantity := list[name]; quantity.Sign() < 0 {
			errs = append(errs, field.Invalid(path.Key(key), quantity.String(), "must be 0 or more"))
		}
	}
	return errs
}

func validatePullSecrets(path *field.Path, secrets []PullSecret) field.ErrorList {
	var errs field.ErrorList
	for i, secret := range secrets {
		if len(validation.IsDNS1123Subdomain(secret.Name)) > 0 {
			// The value is left out: it may be a credential, pasted by mistake.
			errs = append(errs, field.Invalid(path.Index(i).Child("name"), field.OmitValueType{},
				"must be a Secret's name: lower-case letters, digits, '-' and '.'"))
		}
	}
	return errs
}

// oneOf also accepts the empty value, which means unset.
func oneOf[T ~string](path *field.Path, value T, allowed ...T) field.ErrorList {
	if value == "" || slices.Contains(allowed, value) {
		return nil
	}
	return field.ErrorList{field.NotSupported(path, value, allowed)}
}
