package gateways

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"
)

// Listener is one of a Gateway's listeners, with the verdict on it.
type Listener struct {
	gatewayv1.Listener
	// Reason and Message say why the listener gets no port. Both are empty when it does.
	Reason  gatewayv1.ListenerConditionReason
	Message string
}

// Valid reports whether the listener gets a port on the Service.
func (l Listener) Valid() bool { return l.Reason == "" }

// Conflicted reports whether the listener is invalid because of another.
func (l Listener) Conflicted() bool {
	return l.Reason == gatewayv1.ListenerReasonProtocolConflict || l.Reason == gatewayv1.ListenerReasonHostnameConflict
}

// Listeners judges each of a Gateway's listeners, in the order of its spec.
func Listeners(gateway *gatewayv1.Gateway, support Support) []Listener {
	listeners := make([]Listener, len(gateway.Spec.Listeners))
	for i, spec := range gateway.Spec.Listeners {
		l := &listeners[i]
		spec.DeepCopyInto(&l.Listener)
		switch {
		case !slices.Contains(support.Protocols, l.Protocol):
			l.Reason = gatewayv1.ListenerReasonUnsupportedProtocol
			l.Message = fmt.Sprintf("This class's data plane does not serve %s; use one of %v", l.Protocol, support.Protocols)
		case transport(l.Protocol) == corev1.ProtocolTCP && slices.Contains(support.ReservedPorts, l.Port):
			l.Reason = gatewayv1.ListenerReasonPortUnavailable
			l.Message = fmt.Sprintf("The data plane uses port %d itself; choose another", l.Port)
		default:
			l.findConflict(gateway.Spec.Listeners, support)
		}
	}
	return listeners
}

// findConflict marks both sides alike, as the spec forbids picking a winner.
func (l *Listener) findConflict(all []gatewayv1.Listener, support Support) {
	for _, other := range all {
		if other.Name == l.Name || other.Port != l.Port || transport(other.Protocol) != transport(l.Protocol) ||
			!slices.Contains(support.Protocols, other.Protocol) {
			continue
		}
		if wireProtocol(other.Protocol) != wireProtocol(l.Protocol) {
			l.Reason = gatewayv1.ListenerReasonProtocolConflict
			l.Message = fmt.Sprintf("Listener %s uses port %d for %s; move one of them", other.Name, l.Port, other.Protocol)
			return
		}
		if ptr.Equal(other.Hostname, l.Hostname) {
			l.Reason = gatewayv1.ListenerReasonHostnameConflict
			l.Message = fmt.Sprintf("Listener %s has the same port and hostname; change one of them", other.Name)
		}
	}
}

func transport(protocol gatewayv1.ProtocolType) corev1.Protocol {
	if protocol == gatewayv1.UDPProtocolType {
		return corev1.ProtocolUDP
	}
	return corev1.ProtocolTCP
}

// wireProtocol groups HTTPS with TLS, which SNI lets share a port.
func wireProtocol(protocol gatewayv1.ProtocolType) gatewayv1.ProtocolType {
	if protocol == gatewayv1.HTTPSProtocolType {
		return gatewayv1.TLSProtocolType
	}
	return protocol
}
