package gateways

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// nonRootID is the user and group of distroless images.
const nonRootID int64 = 65532

// secure fills in what Pod Security "restricted" asks for, where a container is silent.
func secure(spec *corev1.PodSpec, openShift OpenShift) {
	spec.SecurityContext = &corev1.PodSecurityContext{
		RunAsNonRoot:   new(true),
		SeccompProfile: &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
		// Always set, so that adding a listener on port 80 restarts no pod.
		Sysctls: []corev1.Sysctl{{Name: "net.ipv4.ip_unprivileged_port_start", Value: "0"}},
	}
	if !openShift.Enabled {
		spec.SecurityContext.RunAsUser = new(nonRootID)
		spec.SecurityContext.RunAsGroup = new(nonRootID)
		spec.SecurityContext.FSGroup = new(nonRootID)
	}
	for _, container := range containers(spec) {
		if container.SecurityContext == nil {
			container.SecurityContext = &corev1.SecurityContext{}
		}
		secureContainer(container.SecurityContext, openShift)
	}
}

func secureContainer(context *corev1.SecurityContext, openShift OpenShift) {
	if openShift.Enabled {
		// OpenShift refuses any ID outside the range that it gave the namespace.
		context.RunAsUser, context.RunAsGroup = nil, nil
	}
	if context.RunAsNonRoot == nil && context.RunAsUser != nil && *context.RunAsUser == 0 {
		context.RunAsNonRoot = new(false)
	}
	if context.Privileged != nil && *context.Privileged {
		return
	}
	if context.Capabilities == nil {
		context.Capabilities = &corev1.Capabilities{}
	}
	if context.Capabilities.Drop == nil {
		context.Capabilities.Drop = []corev1.Capability{"ALL"}
	}
	// The API server refuses this capability together with no escalation.
	if context.AllowPrivilegeEscalation == nil && !slices.Contains(context.Capabilities.Add, "CAP_SYS_ADMIN") {
		context.AllowPrivilegeEscalation = new(false)
	}
}
