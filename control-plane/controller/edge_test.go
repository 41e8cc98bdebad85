package controller_test

import (
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/gatewright/gatewright/control-plane/api/v1alpha1"
	"github.com/gatewright/gatewright/gateways"
	tc "github.com/gatewright/gatewright/internal/testcluster"
)

// edge is one Gateway, with the names of its children.
type edge struct {
	*fixture
	gateway    *gatewayv1.Gateway
	account    *corev1.ServiceAccount
	deployment *appsv1.Deployment
	service    *corev1.Service
}

// plan returns a Gateway with one HTTP listener on port 80, without creating it.
func (f *fixture) plan(name string, changes ...func(*gatewayv1.Gateway)) *edge {
	gateway := &gatewayv1.Gateway{
		ObjectMeta: metav1.ObjectMeta{Namespace: f.team, Name: name},
		Spec: gatewayv1.GatewaySpec{
			GatewayClassName: gatewayv1.ObjectName(f.class),
			Listeners:        []gatewayv1.Listener{{Name: "http", Protocol: gatewayv1.HTTPProtocolType, Port: 80}},
		},
	}
	for _, change := range changes {
		change(gateway)
	}
	meta := metav1.ObjectMeta{Namespace: gateway.Namespace, Name: gateways.Name(gateway)}
	return &edge{f, gateway, &corev1.ServiceAccount{ObjectMeta: meta}, &appsv1.Deployment{ObjectMeta: meta}, &corev1.Service{ObjectMeta: meta}}
}

// create first lets the controller see the settings so far.
func (e *edge) create() *edge {
	e.Helper()
	e.catchUp()
	e.must(e.Create(e.Context(), e.gateway))
	return e
}

// running creates a Gateway and waits until it has all its children and a ready pod.
func (f *fixture) running(name string, changes ...func(*gatewayv1.Gateway)) *edge {
	f.Helper()
	e := f.plan(name, changes...).create()
	for _, child := range e.children() {
		await(f, child, func(client.Object) error { return nil })
	}
	e.setReadyPods(1)
	f.classAccepted(metav1.ConditionTrue, "Accepted")
	e.quiet()
	return e
}

func (e *edge) children() []client.Object { return []client.Object{e.account, e.deployment, e.service} }

// setReadyPods plays the Deployment controller.
func (e *edge) setReadyPods(n int32) {
	e.Helper()
	tc.EditStatus(e, e.Cluster, "kube-controller-manager", e.deployment, func(d *appsv1.Deployment) {
		d.Status.Replicas, d.Status.ReadyReplicas = n, n
	})
}

func (e *edge) change(change func(*gatewayv1.Gateway)) {
	e.Helper()
	edit(e.fixture, "author", e.gateway, change)
}

func (e *edge) annotate(key, value string) {
	e.Helper()
	e.change(func(g *gatewayv1.Gateway) { metav1.SetMetaDataAnnotation(&g.ObjectMeta, key, value) })
}

// configure gives the Gateway a new GatewayConfig of its own.
func (e *edge) configure(settings gateways.Settings) *v1alpha1.GatewayConfig {
	e.Helper()
	config := e.createConfig(e.team, settings)
	e.change(func(g *gatewayv1.Gateway) {
		g.Spec.Infrastructure = &gatewayv1.GatewayInfrastructure{
			ParametersRef: &gatewayv1.LocalParametersReference{Group: "gatewright.io", Kind: v1alpha1.Kind, Name: config.Name},
		}
	})
	return config
}
