package controller

import (
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/gatewright/gatewright/gateways"
)

// routeKinds are the kinds of route that suit each protocol.
var routeKinds = map[gatewayv1.ProtocolType][]gatewayv1.Kind{
	gatewayv1.HTTPProtocolType:  {"HTTPRoute", "GRPCRoute"},
	gatewayv1.HTTPSProtocolType: {"HTTPRoute", "GRPCRoute"},
	gatewayv1.TLSProtocolType:   {"TLSRoute"},
	gatewayv1.TCPProtocolType:   {"TCPRoute"},
	gatewayv1.UDPProtocolType:   {"UDPRoute"},
}

func (r *report) invalidListeners() []string {
	var invalid []string
	for _, listener := range r.listeners {
		if !listener.Valid() {
			invalid = append(invalid, fmt.Sprintf("%s (%s)", listener.Name, listener.Message))
		}
	}
	return invalid
}

func (r *report) listenerStatuses() []gatewayv1.ListenerStatus {
	previous := r.gateway.Status.Listeners
	statuses := make([]gatewayv1.ListenerStatus, len(r.gateway.Spec.Listeners))
	for i, spec := range r.gateway.Spec.Listeners {
		status := &statuses[i]
		// Starting from the old entry keeps what a route controller has added to it.
		if j := slices.IndexFunc(previous, func(s gatewayv1.ListenerStatus) bool { return s.Name == spec.Name }); j >= 0 {
			*status = previous[j]
		}
		var resolved metav1.Condition
		status.Name = spec.Name
		status.SupportedKinds, resolved = supportedKinds(spec)
		status.Conditions = setConditions(status.Conditions, r.gateway.Generation, append(r.listenerConditions(i), resolved)...)
	}
	return statuses
}

func (r *report) listenerConditions(i int) []metav1.Condition {
	accepted := holds(gatewayv1.ListenerConditionAccepted, gatewayv1.ListenerReasonAccepted, "The listener is valid")
	programmed := holds(gatewayv1.ListenerConditionProgrammed, gatewayv1.ListenerReasonProgrammed, "The Service has the listener's port")
	conflicted := fails(gatewayv1.ListenerConditionConflicted, gatewayv1.ListenerReasonNoConflicts, "No other listener is in the way")
	if !r.programmed() {
		programmed = fails(programmed.Type, gatewayv1.ListenerReasonPending, "See the Gateway's Programmed condition")
	}
	var listener gateways.Listener
	if r.listeners == nil {
		const message = "See the Gateway's Accepted condition"
		accepted = condition(accepted.Type, metav1.ConditionUnknown, gatewayv1.ListenerReasonPending, message)
		conflicted = condition(conflicted.Type, metav1.ConditionUnknown, gatewayv1.ListenerReasonPending, message)
	} else if listener = r.listeners[i]; !listener.Valid() {
		accepted = fails(accepted.Type, listener.Reason, listener.Message)
		programmed = fails(programmed.Type, gatewayv1.ListenerReasonInvalid, listener.Message)
	}
	if listener.Conflicted() {
		conflicted = holds(conflicted.Type, listener.Reason, listener.Message)
	}
	return []metav1.Condition{accepted, programmed, conflicted}
}

func supportedKinds(listener gatewayv1.Listener) ([]gatewayv1.RouteGroupKind, metav1.Condition) {
	resolved := holds(gatewayv1.ListenerConditionResolvedRefs, gatewayv1.ListenerReasonResolvedRefs,
		"The route kinds suit the protocol; routes and certificates are the data plane's to read")
	suitable := routeKinds[listener.Protocol]
	kinds := suitable
	if listener.AllowedRoutes != nil && len(listener.AllowedRoutes.Kinds) > 0 {
		kinds = nil
		for _, allowed := range listener.AllowedRoutes.Kinds {
			if ptr.Deref(allowed.Group, gatewayv1.GroupName) != gatewayv1.GroupName || !slices.Contains(suitable, allowed.Kind) {
				resolved = fails(resolved.Type, gatewayv1.ListenerReasonInvalidRouteKinds,
					fmt.Sprintf("allowedRoutes.kinds: %s does not suit %s; use %v", allowed.Kind, listener.Protocol, suitable))
			} else if !slices.Contains(kinds, allowed.Kind) {
				kinds = append(kinds, allowed.Kind)
			}
		}
	}
	supported := make([]gatewayv1.RouteGroupKind, len(kinds))
	for i, kind := range kinds {
		supported[i] = gatewayv1.RouteGroupKind{Group: new(gatewayv1.Group(gatewayv1.GroupName)), Kind: kind}
	}
	return supported, resolved
}
