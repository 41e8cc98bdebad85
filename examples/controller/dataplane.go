package main

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/validation/field"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/gatewright/gatewright/gateways"
)

const healthPort = 15021

// relay is this mesh's data plane: one container that is told its ports on the command line.
// It says nothing of pull secrets, mirrors, labels or security, which gateways.Build adds.
type relay struct{}

func (relay) Name() gateways.DataplaneName { return "relay" }

func (relay) Support() gateways.Support {
	return gateways.Support{
		Protocols:     []gatewayv1.ProtocolType{gatewayv1.HTTPProtocolType, gatewayv1.TCPProtocolType},
		ReservedPorts: []int32{healthPort},
	}
}

func (relay) Validate(settings gateways.Settings) field.ErrorList {
	if settings.Image == "" {
		return field.ErrorList{field.Required(field.NewPath("image"), "name the relay's image")}
	}
	return nil
}

func (r relay) Pod(in gateways.PodInput) gateways.Pod {
	var args []string
	for _, listener := range gateways.Listeners(in.Gateway, r.Support()) {
		if listener.Valid() {
			args = append(args, fmt.Sprintf("--listen=:%d", listener.Port))
		}
	}
	// Or reordering the listeners would roll the pods.
	slices.Sort(args)
	return gateways.Pod{NoAPIToken: true, Containers: []corev1.Container{{
		Name:  "relay",
		Image: in.Settings.Image,
		Args:  slices.Compact(args),
		ReadinessProbe: &corev1.Probe{ProbeHandler: corev1.ProbeHandler{
			TCPSocket: &corev1.TCPSocketAction{Port: intstr.FromInt32(healthPort)},
		}},
	}}}
}
