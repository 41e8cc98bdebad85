package gateways

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// Service returns the Service in front of a Gateway's pods. It is nil when no
// listener is valid, or when [RequestedAddress] fails; keep a live Service then,
// since it holds the Gateway's address.
func Service(in Input) (*corev1.Service, error) {
	objects, err := Build(in)
	return objects.Service, err
}

func (in Input) service(meta metav1.ObjectMeta) *corev1.Service {
	listeners := Listeners(in.Gateway, in.Dataplane.Support())
	for _, extra := range in.ExtraListeners {
		listeners = append(listeners, Listener{Listener: extra})
	}
	ports := servicePorts(listeners)
	address, err := RequestedAddress(in.Gateway)
	if len(ports) == 0 || err != nil {
		return nil
	}
	spec := corev1.ServiceSpec{
		Type:     cmp.Or(in.Settings.Service.Type, corev1.ServiceTypeLoadBalancer),
		Selector: in.selector(),
		Ports:    ports,
	}
	if spec.Type == corev1.ServiceTypeLoadBalancer {
		spec.LoadBalancerIP = address
		if class := in.Settings.Service.LoadBalancerClass; class != "" {
			spec.LoadBalancerClass = &class
		}
	} else {
		spec.ClusterIP = address
	}
	return &corev1.Service{
		TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "Service"},
		ObjectMeta: meta,
		Spec:       spec,
	}
}

// servicePorts gives one port for each number and protocol, whatever the listeners' order.
func servicePorts(listeners []Listener) []corev1.ServicePort {
	var ports []corev1.ServicePort
	for _, listener := range listeners {
		if !listener.Valid() {
			continue
		}
		protocol := transport(listener.Protocol)
		ports = append(ports, corev1.ServicePort{
			Name:       portName(protocol, listener.Port),
			Protocol:   protocol,
			Port:       listener.Port,
			TargetPort: intstr.FromInt32(listener.Port),
		})
	}
	slices.SortFunc(ports, func(a, b corev1.ServicePort) int {
		return cmp.Or(cmp.Compare(a.Port, b.Port), cmp.Compare(a.Protocol, b.Protocol))
	})
	return slices.Compact(ports)
}
