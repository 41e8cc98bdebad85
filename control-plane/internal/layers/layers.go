// Package layers merges the Helm values with a class's and a Gateway's
// GatewayConfigs. The controller and the command line share it, so that they agree.
package layers

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/gatewright/gatewright/control-plane/api/v1alpha1"
	"github.com/gatewright/gatewright/control-plane/drift"
	"github.com/gatewright/gatewright/gateways"
	"github.com/gatewright/gatewright/gateways/builtin"
	"github.com/gatewright/gatewright/gateways/consul"
	"github.com/gatewright/gatewright/helm"
)

// Resolver holds what all Gateways share.
type Resolver struct {
	Platform gateways.Platform
	// Config returns a GatewayConfig, or nil if there is none.
	Config func(types.NamespacedName) (*unstructured.Unstructured, error)
	// Keeper reads the paths of drift.ignore. Without one, Resolved.Policy is empty.
	Keeper *drift.Keeper
}

// Resolved is all that the settings decide.
type Resolved struct {
	Input  gateways.Input
	Policy drift.Policy
	// class and own are the layers above the platform's; nil where there is none.
	class, own *gateways.Settings
}

// Resolve takes a nil gateway to judge a class alone. Its error is fit for status.
func (r Resolver) Resolve(class *gatewayv1.GatewayClass, gateway *gatewayv1.Gateway) (out Resolved, err error) {
	layers, below := "the Helm values", r.Platform.Settings
	if ref := class.Spec.ParametersRef; ref != nil {
		key := ClassConfig(class)
		if out.class, err = r.config(ref.Group, ref.Kind, key, gateways.Settings.Validate); err != nil {
			return Resolved{}, fmt.Errorf("spec.parametersRef of GatewayClass %s: %w", class.Name, err)
		}
		layers += " and GatewayConfig " + key.String()
		below = gateways.Merge(below, *out.class)
	}
	if ref := OwnParameters(gateway); ref != nil {
		key := types.NamespacedName{Namespace: gateway.Namespace, Name: ref.Name}
		validate := func(own gateways.Settings, path *field.Path) error { return own.ValidateOwn(path, below) }
		if out.own, err = r.config(ref.Group, ref.Kind, key, validate); err != nil {
			return Resolved{}, fmt.Errorf("spec.infrastructure.parametersRef: %w", err)
		}
		layers += " and GatewayConfig " + key.String()
	}
	if out.Input, err = r.Platform.Resolve(out.class, out.own); err == nil && r.Keeper != nil {
		out.Policy, err = r.policy(out.Input.Settings.Drift)
	}
	if err != nil {
		return Resolved{}, fmt.Errorf("the settings from %s: %w", layers, err)
	}
	out.Input.Gateway = gateway
	return out, r.checkDataplane(out)
}

// checkDataplane keeps a Gateway's own config from choosing how its routes are served.
func (r Resolver) checkDataplane(resolved Resolved) error {
	if resolved.own == nil {
		return nil
	}
	ofClass, chosen := r.Platform.Settings.Dataplane, resolved.Input.Dataplane.Name()
	if resolved.class != nil {
		ofClass = gateways.Merge(r.Platform.Settings, *resolved.class).Dataplane
	}
	routed := []gateways.DataplaneName{builtin.Name, consul.Name}
	if chosen != ofClass && (slices.Contains(routed, chosen) || slices.Contains(routed, ofClass)) {
		return fmt.Errorf("dataplane: routes are served for a whole class, so a Gateway of a %s class cannot choose %s; use a class whose data plane it is",
			ofClass, chosen)
	}
	return nil
}

// ClassConfig locates a class's GatewayConfig. It is empty if there is none.
func ClassConfig(class *gatewayv1.GatewayClass) types.NamespacedName {
	ref := ptr.Deref(class.Spec.ParametersRef, gatewayv1.ParametersReference{})
	return types.NamespacedName{Namespace: string(ptr.Deref(ref.Namespace, "")), Name: ref.Name}
}

// OwnParameters returns the reference to a Gateway's own GatewayConfig, or nil.
func OwnParameters(gateway *gatewayv1.Gateway) *gatewayv1.LocalParametersReference {
	if gateway == nil || gateway.Spec.Infrastructure == nil {
		return nil
	}
	return gateway.Spec.Infrastructure.ParametersRef
}

func (r Resolver) config(group gatewayv1.Group, kind gatewayv1.Kind, key types.NamespacedName,
	validate func(gateways.Settings, *field.Path) error,
) (*gateways.Settings, error) {
	switch {
	case string(group) != v1alpha1.GroupVersion.Group || kind != v1alpha1.Kind:
		return nil, fmt.Errorf("group %q and kind %q are not supported; use group %s and kind %s",
			group, kind, v1alpha1.GroupVersion.Group, v1alpha1.Kind)
	case key.Namespace == "":
		return nil, fmt.Errorf("namespace is not set; name the one that holds GatewayConfig %s", key.Name)
	}
	object, err := r.Config(key)
	if err != nil {
		return nil, err
	}
	if object == nil {
		return nil, fmt.Errorf("GatewayConfig %s does not exist; create it, or drop the reference", key)
	}
	path := field.NewPath("spec")
	spec, _ := object.Object["spec"].(map[string]any)
	settings, err := helm.DecodeSettings(path, spec)
	if err == nil {
		err = validate(settings, path)
	}
	if err != nil {
		return nil, fmt.Errorf("GatewayConfig %s: %w", key, err)
	}
	return &settings, nil
}
