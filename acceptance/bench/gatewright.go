package main

import (
	"context"
	"fmt"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const (
	gatewrightClass = "gatewright"
	release         = "gatewright"
	streamAddress   = localIP + ":9443"
	streamSecret    = "stream"
	// adminOffset leads from a proxy's port to that of its health and metrics.
	adminOffset = 10000
)

// startController installs the chart for its values and its class. No kubelet
// runs the chart's pod, so the real binary runs as a process.
func (r *rig) startController(ctx context.Context) error {
	if _, err := output(ctx, "helm", "install", release, "helm/gatewright", "--kubeconfig", r.kubeconfig,
		"--namespace", release, "--create-namespace", "--set", "gateway.service.type=ClusterIP"); err != nil {
		return err
	}
	_, err := r.start(ctx, "controller", nil, "gatewright", "controller", "--kubeconfig", r.kubeconfig,
		"--namespace", release, "--values-configmap", "gatewright-controller-values",
		"--watch-namespace", "large,small", "--metrics-address", "0", "--probe-address", "0",
		"--stream-listen", streamAddress, "--stream-address", streamAddress, "--stream-secret", streamSecret)
	return err
}

// startProxy runs a Gateway's proxy with the credentials that its pod would have.
func (r *rig) startProxy(ctx context.Context, g *gateway, cores string) (process, error) {
	var (
		authority corev1.Secret
		account   = &corev1.ServiceAccount{ObjectMeta: g.meta(g.name + "-" + gatewrightClass)}
		token     = &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{Audiences: []string{"gatewright.io/config"}}}
	)
	if err := await(ctx, "the proxy's credentials", 100*time.Millisecond, func() error {
		if err := r.Get(ctx, client.ObjectKey{Namespace: release, Name: streamSecret}, &authority); err != nil {
			return err
		}
		return r.SubResource("token").Create(ctx, account, token)
	}); err != nil {
		return process{}, err
	}
	file, err := r.write(g.name+".token", token.Status.Token)
	if err != nil {
		return process{}, err
	}
	return r.start(ctx, "proxy-"+g.name, []string{"GATEWRIGHT_CONTROLLER_CA=" + string(authority.Data[corev1.TLSCertKey])},
		pinned(cores, "gatewright-proxy", "--controller", streamAddress, "--token-file", file,
			"--admin-address", fmt.Sprintf("%s:%d", localIP, g.port+adminOffset))...)
}
