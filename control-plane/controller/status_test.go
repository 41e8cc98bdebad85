package controller_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/gatewright/gatewright/control-plane/controller"
	"github.com/gatewright/gatewright/helm"
	tc "github.com/gatewright/gatewright/internal/testcluster"
)

func TestProgrammedNeedsAReadyPodAndAnAddress(t *testing.T) {
	f := newStoppedFixture(t)
	f.upgrade(func(v *helm.Values) { v.Gateway.Service.Type = "" })
	f.start()
	e := f.plan("edge").create()
	e.condition("Accepted", metav1.ConditionTrue, "Accepted")
	e.condition("Programmed", metav1.ConditionFalse, "Pending", "pod", "load balancer")
	e.setReadyPods(1)
	e.condition("Programmed", metav1.ConditionFalse, "AddressNotAssigned", "service.type")

	tc.EditStatus(t, f.Cluster, "cloud", e.service, func(s *corev1.Service) {
		s.Status.LoadBalancer.Ingress = []corev1.LoadBalancerIngress{{IP: "192.0.2.1"}, {Hostname: "lb.example.com"}, {IP: "192.0.2.1"}}
	})
	e.programmed()
	f.must(same(live(f, e.gateway).Status.Addresses, []gatewayv1.GatewayStatusAddress{
		{Type: new(gatewayv1.IPAddressType), Value: "192.0.2.1"}, {Type: new(gatewayv1.HostnameAddressType), Value: "lb.example.com"},
	}))

	e.change(address("192.0.2.2"))
	e.condition("Programmed", metav1.ConditionFalse, "AddressNotUsable", "192.0.2.2", "192.0.2.1")
	f.must(same(live(f, e.service).Spec.LoadBalancerIP, "192.0.2.2"))
	e.change(address("192.0.2.1"))
	e.programmed()

	e.setReadyPods(0)
	e.condition("Programmed", metav1.ConditionFalse, "Pending")
	e.scale("kubectl", 0)
	e.condition("Programmed", metav1.ConditionFalse, "NoResources", "scaled to zero")
}

func TestAddressThatCannotBeUsedGetsNoService(t *testing.T) {
	f := newFixture(t)
	ip := staticIP()
	e := f.plan("edge", func(g *gatewayv1.Gateway) {
		g.Spec.Addresses = []gatewayv1.GatewaySpecAddress{
			{Value: ip}, {Value: "192.0.2.1"}, {Type: new(gatewayv1.HostnameAddressType), Value: "edge.example.com"},
		}
	}).create()
	e.condition("Accepted", metav1.ConditionFalse, "UnsupportedAddress", "spec.addresses[2].type")
	e.change(func(g *gatewayv1.Gateway) { g.Spec.Addresses = g.Spec.Addresses[:2] })
	e.condition("Programmed", metav1.ConditionFalse, "AddressNotUsable", "spec.addresses[1]")
	e.change(address("192.0.2.1"))
	e.condition("Programmed", metav1.ConditionFalse, "AddressNotUsable", "192.0.2.1", "Choose another")
	f.must(f.absent(e.service))
	e.change(address(ip))
	e.setReadyPods(1)
	e.programmed()
}

func TestEachListenerGetsItsOwnVerdict(t *testing.T) {
	f := newFixture(t)
	e := f.running("edge", listen("web", gatewayv1.HTTPProtocolType, 81), listen("raw", gatewayv1.TCPProtocolType, 81),
		listen("odd", "example.com/quic", 82), func(g *gatewayv1.Gateway) {
			g.Spec.Listeners[0].AllowedRoutes = &gatewayv1.AllowedRoutes{Kinds: []gatewayv1.RouteGroupKind{{Kind: "HTTPRoute"}, {Kind: "TCPRoute"}}}
		})
	e.condition("Accepted", metav1.ConditionTrue, "ListenersNotValid", "web", "raw", "odd")
	e.programmed()
	listeners := live(f, e.gateway).Status.Listeners
	has := func(i int, kind string, status metav1.ConditionStatus, reason string) error {
		return hasCondition(listeners[i].Conditions, 1, kind, status, reason)
	}
	f.must(errors.Join(
		has(0, "Accepted", "True", "Accepted"), has(0, "Programmed", "True", "Programmed"), has(0, "Conflicted", "False", "NoConflicts"),
		has(0, "ResolvedRefs", "False", "InvalidRouteKinds"), same(len(listeners[0].SupportedKinds), 1),
		has(1, "Conflicted", "True", "ProtocolConflict"), has(2, "Conflicted", "True", "ProtocolConflict"), has(2, "Programmed", "False", "Invalid"),
		has(3, "Accepted", "False", "UnsupportedProtocol"), same(len(listeners[3].SupportedKinds), 0),
		same(len(live(f, e.service).Spec.Ports), 1),
	))

	// With no valid listener the Service stays, and a new Gateway gets none.
	onlyOdd := func(g *gatewayv1.Gateway) { g.Spec.Listeners = g.Spec.Listeners[len(g.Spec.Listeners)-1:] }
	e.leavesChildrenAlone(func() { e.change(onlyOdd) })
	e.condition("Accepted", metav1.ConditionFalse, "ListenersNotValid")
	fresh := f.plan("fresh", listen("odd", "example.com/quic", 82), onlyOdd).create()
	fresh.condition("Accepted", metav1.ConditionFalse, "ListenersNotValid")
	f.must(f.absent(fresh.service))
}

func TestOtherWritersConditionsStayAndOursAreRepaired(t *testing.T) {
	f := newFixture(t)
	e := f.running("edge")
	var foreign []metav1.Condition
	for i := range 6 {
		foreign = append(foreign, metav1.Condition{Type: fmt.Sprint("example.com/c", i), Status: "True", Reason: "R", LastTransitionTime: metav1.Unix(1, 0)})
	}
	tc.EditStatus(t, f.Cluster, "other", e.gateway, func(g *gatewayv1.Gateway) {
		meta.FindStatusCondition(g.Status.Conditions, "Programmed").Status = "False"
		g.Status.Conditions = append(foreign, g.Status.Conditions...)
	})
	// A ninth condition would have every status write refused.
	e.annotate(controller.PausedAnnotation, "true")
	e.change(listen("more", gatewayv1.TCPProtocolType, 9000))
	e.programmed()
	f.must(same(live(f, e.gateway).Status.Conditions[:6], foreign))
	e.quiet()
}

func TestEveryValidNameGetsItsOwnChildren(t *testing.T) {
	f := newFixture(t)
	long := strings.Repeat("a", 252)
	for _, name := range []string{long[:63], long + "x", long + "y", "a.b", "a-b", "1edge"} {
		e := f.running(name)
		e.programmed()
		e.stuckPod("ErrImagePull", "not found")
		e.condition(controller.ConditionDegraded, metav1.ConditionTrue, "ImageNotFound")
	}
}

// stuckPod plays the ReplicaSet controller and the kubelet. The acceptance suite has real ones.
func (e *edge) stuckPod(reason, message string) *corev1.Pod {
	e.Helper()
	deployment := live(e.fixture, e.deployment)
	pod := &corev1.Pod{ObjectMeta: deployment.Spec.Template.ObjectMeta, Spec: deployment.Spec.Template.Spec}
	pod.Namespace, pod.GenerateName = deployment.Namespace, "pod-"
	pod.Labels[appsv1.DefaultDeploymentUniqueLabelKey] = "hash"
	pod.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(e.replicaSet(), appsv1.SchemeGroupVersion.WithKind("ReplicaSet"))}
	e.must(e.Create(e.Context(), pod))
	return tc.EditStatus(e, e.Cluster, "kubelet", pod, func(p *corev1.Pod) {
		p.Status.ContainerStatuses = []corev1.ContainerStatus{{
			Name: "proxy", State: corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: reason, Message: message}},
		}}
	})
}

func TestStuckPullIsExplainedAndFollowsTheSecret(t *testing.T) {
	f := newFixture(t)
	f.setPullSecrets("reg-a")
	e := f.running("edge")
	e.pullSecrets([]string{"reg-a"}, []string{"reg-a"})
	pod := e.stuckPod("ErrImagePull", "401 Unauthorized")
	says := []string{pod.Name, "container proxy", "registry.example/proxy:1", "401 Unauthorized", "Secret reg-a", "namespace " + f.team}
	e.condition(controller.ConditionDegraded, metav1.ConditionTrue, "PullSecretMissing", says...)
	e.programmed()

	e.setReadyPods(0)
	e.condition("Programmed", metav1.ConditionFalse, "PullSecretMissing", says...)
	e.noCondition(controller.ConditionDegraded)

	f.must(f.Create(t.Context(), &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: f.team, Name: "reg-a"}}))
	e.condition("Programmed", metav1.ConditionFalse, "PullSecretInvalid", "Opaque")
	tc.Eventually(t, func() error { return same(len(e.events("PullSecretInvalid")), 1) })

	f.must(f.Delete(t.Context(), pod))
	e.setReadyPods(1)
	e.programmed()
	e.noCondition(controller.ConditionDegraded)
}
