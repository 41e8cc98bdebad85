package controller

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utilerrors "k8s.io/apimachinery/pkg/util/errors"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/gatewright/gatewright/control-plane/drift"
	"github.com/gatewright/gatewright/control-plane/internal/authority"
	"github.com/gatewright/gatewright/control-plane/internal/layers"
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

// resolve takes a nil gateway to judge a class alone. Its error is fit for status.
func (r *resolver) resolve(ctx context.Context, class *gatewayv1.GatewayClass, gateway *gatewayv1.Gateway) (layers.Resolved, error) {
	platform, err := r.platform(ctx)
	if err != nil {
		return layers.Resolved{}, err
	}
	unconnected := r.connect(&platform.Platform)
	out, err := layers.Resolver{
		Platform: platform.Platform, Keeper: r.keeper,
		Config: func(key client.ObjectKey) (*unstructured.Unstructured, error) { return r.config(ctx, key) },
	}.Resolve(class, gateway)
	switch {
	case err == nil:
		out.Input.Manager = r.options.Manager
	case platform.caSource != "" && blames(err, "global.tls.caCert"):
		err = fmt.Errorf("%w (%s); %w", err, platform.caSource, errUnwatched)
	case unconnected != nil && blames(err, "dataplane"):
		err = unconnected
	}
	return out, err
}

// blames reports whether err, from a data plane's Validate, finds the field invalid.
func blames(err error, path string) bool {
	var all utilerrors.Aggregate
	return errors.As(err, &all) && slices.ContainsFunc(all.Errors(), func(err error) bool {
		var one *field.Error
		return errors.As(err, &one) && one.Field == path && one.Type == field.ErrorTypeInvalid
	})
}

func (r *resolver) platform(ctx context.Context) (platform, error) {
	if r.options.Platform != nil {
		return platform{Platform: *r.options.Platform, token: r.options.ConsulToken}, nil
	}
	return r.values.read(ctx)
}

func (r *resolver) config(ctx context.Context, key client.ObjectKey) (*unstructured.Unstructured, error) {
	if watched := r.options.configNamespaces(); !includes(watched, key.Namespace) {
		return nil, fmt.Errorf("namespace %s is not watched; move GatewayConfig %s to one of %v", key.Namespace, key.Name, watched)
	}
	object := newConfig()
	if err := r.cache.Get(ctx, key, object, client.UnsafeDisableDeepCopy); err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	return object, nil
}
