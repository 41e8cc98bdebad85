package main

import (
	"context"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-logr/logr"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/gatewright/gatewright/gateways"
	"github.com/gatewright/gatewright/gateways/dataplanetest"
)

const patience = 2 * time.Minute

var settings = gateways.Settings{Image: "registry.example/mesh/relay:1"}

func TestTheRelayKeepsTheContract(t *testing.T) {
	dataplanetest.Run(t, relay{}, settings)
}

func TestAGatewayGetsItsObjectsAndKeepsThem(t *testing.T) {
	pullSecrets := []corev1.LocalObjectReference{{Name: "login"}}
	cluster := start(t, options{class: "relay", settings: settings, global: gateways.Global{
		ImageRegistry: "mirror.example", ImagePullSecrets: []gateways.PullSecret{{Name: "login"}},
	}})
	for _, class := range []gatewayv1.ObjectName{"other", "relay"} {
		must(t, cluster.Create(t.Context(), &gatewayv1.Gateway{
			ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "for-" + string(class)},
			Spec: gatewayv1.GatewaySpec{GatewayClassName: class, Listeners: []gatewayv1.Listener{
				{Name: "web", Protocol: gatewayv1.HTTPProtocolType, Port: 80},
				{Name: "unsupported", Protocol: gatewayv1.UDPProtocolType, Port: 53},
			}},
		}))
	}
	var (
		account    corev1.ServiceAccount
		deployment appsv1.Deployment
		service    corev1.Service
	)
	await := func(what string, object client.Object, holds func() bool) {
		t.Helper()
		err := wait.PollUntilContextTimeout(t.Context(), 50*time.Millisecond, patience, true, func(ctx context.Context) (bool, error) {
			err := cluster.Get(ctx, client.ObjectKey{Namespace: "default", Name: "for-relay-relay"}, object)
			return err == nil && holds(), client.IgnoreNotFound(err)
		})
		if err != nil {
			t.Fatalf("waiting for %s: %v\n%v", what, err, object)
		}
	}
	runsTheRelay := func() bool {
		pod := deployment.Spec.Template.Spec
		return pod.Containers[0].Image == "mirror.example/mesh/relay:1" &&
			slices.Equal(pod.Containers[0].Args, []string{"--listen=:80"}) && slices.Equal(pod.ImagePullSecrets, pullSecrets)
	}

	await("the pull secret", &account, func() bool { return slices.Equal(account.ImagePullSecrets, pullSecrets) })
	await("the relay's pod", &deployment, runsTheRelay)
	await("the one valid port", &service, func() bool { return len(service.Spec.Ports) == 1 && service.Spec.Ports[0].Port == 80 })

	edit := client.RawPatch(types.JSONPatchType, []byte(`[{"op": "replace", "path": "/spec/template/spec/containers/0/image", "value": "other:1"}]`))
	must(t, cluster.Patch(t.Context(), &deployment, edit, client.FieldOwner("kubectl-edit")))
	await("the edit to be undone", &deployment, runsTheRelay)

	deleted := account.UID
	must(t, cluster.Delete(t.Context(), &account))
	await("a new ServiceAccount", &account, func() bool { return account.UID != deleted })

	var all appsv1.DeploymentList
	must(t, cluster.List(t.Context(), &all))
	if len(all.Items) != 1 {
		t.Errorf("got %d Deployments, want none for the other class's Gateway", len(all.Items))
	}

	gateway := &gatewayv1.Gateway{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "for-relay"}}
	must(t, cluster.Patch(t.Context(), gateway, client.RawPatch(types.MergePatchType, []byte(`{"spec": {"gatewayClassName": "other"}}`))))
	for _, object := range []client.Object{&service, &deployment, &account} {
		must(t, wait.PollUntilContextTimeout(t.Context(), 50*time.Millisecond, patience, true, func(ctx context.Context) (bool, error) {
			err := cluster.Get(ctx, client.ObjectKeyFromObject(object), object)
			return err != nil, client.IgnoreNotFound(err)
		}))
	}
}

// start runs the controller against the kube-apiserver and etcd in KUBEBUILDER_ASSETS.
func start(t *testing.T, options options) client.Client {
	t.Helper()
	ctrl.SetLogger(logr.Discard())
	module, err := exec.CommandContext(t.Context(), "go", "list", "-m", "-f", "{{.Dir}}", "sigs.k8s.io/gateway-api").Output()
	must(t, err)
	env := &envtest.Environment{
		UseExistingCluster:       new(false),
		CRDDirectoryPaths:        []string{filepath.Join(strings.TrimSpace(string(module)), "config/crd/standard/gateway.networking.k8s.io_gateways.yaml")},
		ErrorIfCRDPathMissing:    true,
		CRDInstallOptions:        envtest.CRDInstallOptions{MaxTime: patience},
		ControlPlaneStartTimeout: patience,
		ControlPlaneStopTimeout:  patience,
	}
	config, err := env.Start()
	t.Cleanup(func() { must(t, env.Stop()) })
	must(t, err)

	stopped := make(chan error)
	go func() { stopped <- run(t.Context(), config, options) }()
	t.Cleanup(func() { must(t, <-stopped) })

	scheme, err := newScheme()
	must(t, err)
	cluster, err := client.New(config, client.Options{Scheme: scheme})
	must(t, err)
	return cluster
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
