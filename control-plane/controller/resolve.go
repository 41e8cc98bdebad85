package controller

import (
	"context"
	"fmt"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/gatewright/gatewright/control-plane/api/v1alpha1"
	"github.com/gatewright/gatewright/control-plane/drift"
	"github.com/gatewright/gatewright/control-plane/internal/authority"
	"github.com/gatewright/gatewright/gateways"
	"github.com/gatewright/gatewright/helm"
)

// resolver merges the layers of settings, for both reconcilers.
type resolver struct {
	options Options
	cache   cache.Cache
	values  *values
	keeper  *drift.Keeper
	// authority is nil without Options.Stream.
	authority *authority.Authority

	classBell, gatewayBell bell
}

// resolved is all that the settings decide.
type resolved struct {
	input  gateways.Input
	policy drift.Policy
}

// resolve takes a nil gateway to judge a class alone. Its error is fit for status.
func (r *resolver) resolve(ctx context.Context, class *gatewayv1.GatewayClass, gateway *gatewayv1.Gateway) (resolved, error) {
	platform, err := r.platform(ctx)
	if err != nil {
		return resolved{}, err
	}
	layers := "the Helm values"
	var classSettings, ownSettings *gateways.Settings
	if ref := class.Spec.ParametersRef; ref != nil {
		key := classConfigKey(class)
		if classSettings, err = r.config(ctx, ref.Group, ref.Kind, key, gateways.Settings.Validate); err != nil {
			return resolved{}, fmt.Errorf("spec.parametersRef of GatewayClass %s: %w", class.Name, err)
		}
		layers += " and GatewayConfig " + key.String()
	}
	if ref := ownParameters(gateway); ref != nil {
		key := client.ObjectKey{Namespace: gateway.Namespace, Name: ref.Name}
		if ownSettings, err = r.config(ctx, ref.Group, ref.Kind, key, gateways.Settings.ValidateOwn); err != nil {
			return resolved{}, fmt.Errorf("spec.infrastructure.parametersRef: %w", err)
		}
		layers += " and GatewayConfig " + key.String()
	}

	var out resolved
	unconnected := r.connect(&platform.Platform)
	if out.input, err = platform.Resolve(classSettings, ownSettings); err == nil {
		out.policy, err = r.policy(out.input.Settings.Drift)
	} else if platform.caSource != "" && strings.Contains(err.Error(), "global.tls.caCert") {
		err = fmt.Errorf("%w (%s); %w", err, platform.caSource, errUnwatched)
	} else if unconnected != nil && strings.Contains(err.Error(), "config stream") {
		return resolved{}, unconnected
	}
	if err != nil {
		return resolved{}, fmt.Errorf("the settings from %s: %w", layers, err)
	}
	out.input.Gateway, out.input.Manager = gateway, r.options.Manager
	return out, nil
}

func (r *resolver) platform(ctx context.Context) (platform, error) {
	if r.options.Platform != nil {
		return platform{Platform: *r.options.Platform}, nil
	}
	return r.values.read(ctx)
}

func classConfigKey(class *gatewayv1.GatewayClass) client.ObjectKey {
	ref := ptr.Deref(class.Spec.ParametersRef, gatewayv1.ParametersReference{})
	return client.ObjectKey{Namespace: string(ptr.Deref(ref.Namespace, "")), Name: ref.Name}
}

func ownParameters(gateway *gatewayv1.Gateway) *gatewayv1.LocalParametersReference {
	if gateway == nil || gateway.Spec.Infrastructure == nil {
		return nil
	}
	return gateway.Spec.Infrastructure.ParametersRef
}

func (r *resolver) config(ctx context.Context, group gatewayv1.Group, kind gatewayv1.Kind, key client.ObjectKey,
	validate func(gateways.Settings, *field.Path) error,
) (*gateways.Settings, error) {
	switch {
	case string(group) != v1alpha1.GroupVersion.Group || kind != v1alpha1.Kind:
		return nil, fmt.Errorf("group %q and kind %q are not supported; use group %s and kind %s",
			group, kind, v1alpha1.GroupVersion.Group, v1alpha1.Kind)
	case key.Namespace == "":
		return nil, fmt.Errorf("namespace is not set; name the one that holds GatewayConfig %s", key.Name)
	case !includes(r.options.configNamespaces(), key.Namespace):
		return nil, fmt.Errorf("namespace %s is not watched; move GatewayConfig %s to one of %v", key.Namespace, key.Name, r.options.configNamespaces())
	}
	object := newConfig()
	if err := r.cache.Get(ctx, key, object, client.UnsafeDisableDeepCopy); apierrors.IsNotFound(err) {
		return nil, fmt.Errorf("GatewayConfig %s does not exist; create it, or drop the reference", key)
	} else if err != nil {
		return nil, err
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

var ignorableKinds = map[string]schema.GroupVersion{
	"Deployment":     appsv1.SchemeGroupVersion,
	"Service":        corev1.SchemeGroupVersion,
	"ServiceAccount": corev1.SchemeGroupVersion,
}

func (r *resolver) policy(settings gateways.DriftSettings) (drift.Policy, error) {
	policy := drift.Policy{InteractiveManagers: settings.InteractiveManagers}
	var errs field.ErrorList
	for i, ignored := range settings.Ignore {
		at := field.NewPath("drift", "ignore").Index(i)
		version, known := ignorableKinds[ignored.Kind]
		if !known {
			errs = append(errs, field.Invalid(at.Child("kind"), ignored.Kind, "must be Deployment, Service or ServiceAccount"))
			continue
		}
		path, err := r.keeper.ParsePath(version.WithKind(ignored.Kind), ignored.Path)
		if err != nil {
			errs = append(errs, field.Invalid(at.Child("path"), ignored.Path, err.Error()))
		}
		policy.Ignore = append(policy.Ignore, path)
	}
	return policy, errs.ToAggregate()
}
