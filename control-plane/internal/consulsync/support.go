package consulsync

import (
	"errors"
	"fmt"

	"sigs.k8s.io/gateway-api/pkg/features"

	"github.com/gatewright/gatewright/data-plane/routing"
)

// Features lists, in order, what the consul data plane supports of the Gateway API.
func Features() []features.FeatureName {
	return []features.FeatureName{features.SupportGateway, features.SupportHTTPRoute, features.SupportReferenceGrant}
}

// CheckListener says what Consul cannot express of a listener, or nil.
func CheckListener(listener *routing.Listener) error {
	if listener.ClientAuth != nil {
		return errors.New("a Consul gateway cannot validate client certificates: remove spec.tls.frontend for this port")
	}
	return nil
}

// CheckRoute says what Consul cannot express of a route, or nil. It includes CheckRule.
func CheckRoute(route *routing.Route) error {
	if route.Kind != routing.HTTPRoute && route.Kind != routing.TCPRoute {
		return fmt.Errorf("a Consul gateway serves no %s: use an HTTPRoute or a TCPRoute", route.Kind)
	}
	for i, rule := range route.Rules {
		if err := CheckRule(route.Kind, rule); err != nil {
			return fmt.Errorf("rule %d: %w", i, err)
		}
	}
	return nil
}

// CheckRule says what Consul cannot express of one rule, or nil.
func CheckRule(_ routing.RouteKind, rule routing.Rule) error {
	if rule.Filters.Redirect != nil {
		return errors.New("a Consul gateway cannot redirect: remove the RequestRedirect filter")
	}
	return nil
}

// CheckBackend says what Consul cannot express of a backend, or nil.
func CheckBackend(backend *routing.Backend) error {
	if backend.TLS != nil {
		return errors.New("a Consul gateway reaches backends by the mesh's own TLS: remove the BackendTLSPolicy")
	}
	return nil
}
