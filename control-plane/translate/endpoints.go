package translate

import (
	"net/netip"
	"slices"

	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/utils/ptr"

	"github.com/gatewright/gatewright/data-plane/routing"
)

// endpointSlice is all that is kept of an EndpointSlice.
type endpointSlice struct {
	service string
	ports   []slicePort
	ready   []netip.Addr
	// pod is the first by name of the ready pods, if there is any.
	pod string
}

type slicePort struct {
	name   string
	number uint16
}

// newEndpointSlice gives nil for a slice that can carry no traffic. One of
// hostnames is refused for the reason that ExternalName is.
func newEndpointSlice(object *discoveryv1.EndpointSlice) *endpointSlice {
	if object == nil || object.AddressType == discoveryv1.AddressTypeFQDN {
		return nil
	}
	s := &endpointSlice{service: object.Labels[discoveryv1.LabelServiceName]}
	for _, port := range object.Ports {
		if number := ptr.Deref(port.Port, 0); number > 0 && number <= 0xffff {
			s.ports = append(s.ports, slicePort{ptr.Deref(port.Name, ""), uint16(number)})
		}
	}
	for _, endpoint := range object.Endpoints {
		if len(endpoint.Addresses) == 0 || !ptr.Deref(endpoint.Conditions.Ready, true) {
			continue
		}
		// Kubernetes gives no meaning to any address but the first.
		if address, err := netip.ParseAddr(endpoint.Addresses[0]); err == nil {
			s.ready = append(s.ready, address)
		}
		if pod := podOf(endpoint.TargetRef, object.Namespace); pod != "" && (s.pod == "" || pod < s.pod) {
			s.pod = pod
		}
	}
	if s.service == "" || len(s.ready) == 0 {
		return nil
	}
	return s
}

func (t *Translator) putSlice(ref Ref, object *discoveryv1.EndpointSlice) {
	old, s := t.slices[ref], newEndpointSlice(object)
	if !update(&t.slices, ref, s) {
		return
	}
	if old != nil {
		key := Ref{slicesOfService, ref.Namespace, old.service}
		t.slicesOf.remove(key, ref)
		t.graph.changed(key)
	}
	if s != nil {
		key := Ref{slicesOfService, ref.Namespace, s.service}
		t.slicesOf.add(key, ref)
		t.graph.changed(key)
	}
}

// endpoints finds a Service's port in its slices by name, which also resolves a named targetPort.
func (t *Translator) endpoints(service Ref, portName string) *routing.Endpoints {
	key := service.as(slicesOfService)
	t.graph.read(key)
	var addresses []string
	for ref := range t.slicesOf[key] {
		s := t.slices[ref]
		if i := slices.IndexFunc(s.ports, func(p slicePort) bool { return p.name == portName }); i >= 0 {
			for _, address := range s.ready {
				addresses = append(addresses, netip.AddrPortFrom(address, s.ports[i].number).String())
			}
		}
	}
	slices.Sort(addresses)
	// An endpoint that moves between slices is in both for a moment.
	return &routing.Endpoints{Addresses: slices.Compact(addresses)}
}
