package controller_test

import (
	"errors"
	"fmt"
	"sync/atomic"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/gatewright/gatewright/control-plane/controller"
	"github.com/gatewright/gatewright/gateways"
	"github.com/gatewright/gatewright/helm"
	tc "github.com/gatewright/gatewright/internal/testcluster"
)

func TestIgnoredFieldsAreSetOnceAndThenLeftAlone(t *testing.T) {
	f := newStoppedFixture(t)
	f.upgrade(func(v *helm.Values) {
		v.Gateway.Drift.Ignore = []gateways.IgnoredField{
			{Kind: "Deployment", Path: "spec.template.spec.containers[name=proxy].image"},
			{Kind: "Deployment", Path: "spec.template.spec.containers[*].resources"},
		}
	})
	f.start()
	e := f.running("edge")
	e.writesNothing(func() { f.setImage("registry.example/proxy:2") })
	f.setPullSecrets("reg-a")
	e.pullSecrets([]string{"reg-a"}, []string{"reg-a"})
	e.image("registry.example/proxy:1")

	limits := corev1.ResourceList{corev1.ResourceMemory: resource.MustParse("1Gi")}
	e.writesNothing(func() {
		edit(f, "kubectl-edit", e.deployment, func(d *appsv1.Deployment) { proxy(d).Image, proxy(d).Resources.Limits = "theirs:1", limits })
	})
	edit(f, "kubectl-edit", e.deployment, func(d *appsv1.Deployment) { proxy(d).Env[0].Value = "drifted" })
	repaired := await(f, e.deployment, func(d *appsv1.Deployment) error { return same(proxy(d).Env[0].Value, "a") })
	f.must(errors.Join(same(proxy(repaired).Image, "theirs:1"), same(proxy(repaired).Resources.Limits, limits)))

	f.upgrade(func(v *helm.Values) { v.Gateway.Drift.Ignore = nil })
	e.image("registry.example/proxy:2")
	f.must(same(proxy(live(f, e.deployment)).Resources.Limits, nil))
}

func TestInteractiveManagersAreASetting(t *testing.T) {
	f := newFixture(t)
	e := f.running("edge")
	e.writesNothing(func() {
		edit(f, "dashboard", e.deployment, func(d *appsv1.Deployment) { proxy(d).Args = []string{"-v"} })
	})
	f.upgrade(func(v *helm.Values) { v.Gateway.Drift.InteractiveManagers = []string{"dash*"} })
	await(f, e.deployment, func(d *appsv1.Deployment) error { return same(proxy(d).Args, nil) })
}

func TestPausedGatewayGetsNoWriteButStatus(t *testing.T) {
	f := newFixture(t)
	e, other := f.running("edge"), f.running("other")
	e.annotate(controller.PausedAnnotation, "true")
	e.condition(controller.ConditionPaused, metav1.ConditionTrue, "Paused", controller.PausedAnnotation)

	f.setImage("registry.example/proxy:2")
	other.image("registry.example/proxy:2")
	other.quiet()
	e.leavesChildrenAlone(func() {
		edit(f, "kubectl-edit", e.deployment, func(d *appsv1.Deployment) { proxy(d).Args = []string{"-v"} })
		f.must(f.Delete(t.Context(), e.service))
		e.condition("Programmed", metav1.ConditionFalse, "AddressNotAssigned")
	})
	e.image("registry.example/proxy:1")

	e.annotate(controller.PausedAnnotation, "false")
	e.noCondition(controller.ConditionPaused)
	e.programmed()
	e.image("registry.example/proxy:2")
	f.must(same(proxy(live(f, e.deployment)).Args, nil))
}

func address(ip string) func(*gatewayv1.Gateway) {
	return func(g *gatewayv1.Gateway) { g.Spec.Addresses = []gatewayv1.GatewaySpecAddress{{Value: ip}} }
}

var staticIPs atomic.Uint32

// staticIP is new to the shared cluster, and from the low end of its range, which is kept for static addresses.
func staticIP() string { return fmt.Sprint("10.96.0.", 10+staticIPs.Add(1)) }

func TestStaticAddressOnALiveGatewayWaitsForConsent(t *testing.T) {
	f := newFixture(t)
	e := f.running("edge")
	before := live(f, e.service)

	ip := staticIP()
	e.change(address(ip))
	e.change(listen("more", gatewayv1.TCPProtocolType, 9000))
	e.condition("Programmed", metav1.ConditionFalse, "AddressNotUsable", "spec.clusterIP", ip, controller.RecreateServiceAnnotation+"="+string(before.UID))
	e.annotate(controller.RecreateServiceAnnotation, "true")
	e.quiet()
	kept := live(f, e.service)
	f.must(errors.Join(same(kept.UID, before.UID), same(kept.Spec.ClusterIP, before.Spec.ClusterIP), same(len(kept.Spec.Ports), 2)))

	e.annotate(controller.RecreateServiceAnnotation, string(before.UID))
	e.programmed()
	f.must(same(live(f, e.gateway).Status.Addresses[0].Value, ip))

	// The consent is used up, and dropping the request changes nothing.
	replaced := live(f, e.service)
	e.change(address(staticIP()))
	e.condition("Programmed", metav1.ConditionFalse, "AddressNotUsable")
	e.change(func(g *gatewayv1.Gateway) { g.Spec.Addresses = nil })
	e.programmed()
	f.must(errors.Join(same(live(f, e.service).UID, replaced.UID), same(e.events("DriftCorrected"), nil)))
}

func TestServiceIsNotRecreatedIfItsReplacementWouldBeRefused(t *testing.T) {
	f := newFixture(t)
	e := f.running("edge")
	before := live(f, e.service)
	e.annotate(controller.RecreateServiceAnnotation, string(before.UID))
	e.change(address("192.0.2.1"))
	e.condition("Programmed", metav1.ConditionFalse, "AddressNotUsable", "not recreated")
	f.must(same(live(f, e.service).UID, before.UID))
}

func TestLoadBalancerClassOnALiveGatewayWaitsForConsent(t *testing.T) {
	f := newStoppedFixture(t)
	setClass := func(class string) {
		f.upgrade(func(v *helm.Values) { v.Gateway.Service = gateways.ServiceSettings{LoadBalancerClass: class} })
	}
	setClass("example.com/old")
	f.start()
	e := f.running("edge")
	before := edit(f, "old-controller", e.service, func(s *corev1.Service) { s.Finalizers = []string{"example.com/cleanup"} })

	for _, class := range []string{"", "example.com/new"} {
		setClass(class)
		e.condition(controller.ConditionDegraded, metav1.ConditionTrue, "ImmutableField", `spec.loadBalancerClass`, `"example.com/old" to "`+class+`"`)
		e.quiet()
		f.must(same(live(f, e.service).Spec, before.Spec))
	}

	e.annotate(controller.RecreateServiceAnnotation, string(before.UID))
	e.condition("Programmed", metav1.ConditionFalse, "Terminating", "example.com/cleanup")
	edit(f, "old-controller", e.service, func(s *corev1.Service) { s.Finalizers = nil })
	await(f, e.service, func(s *corev1.Service) error { return same(*s.Spec.LoadBalancerClass, "example.com/new") })
	e.noCondition(controller.ConditionDegraded)
	f.must(same(e.events("DriftCorrected"), nil))
}

func TestLoadBalancerClassFromAWebhookIsNotReported(t *testing.T) {
	f := newStoppedFixture(t)
	f.upgrade(func(v *helm.Values) { v.Gateway.Service.Type = corev1.ServiceTypeLoadBalancer })
	tc.Admit(t, f.Cluster, f.team, func(s *corev1.Service) error { s.Spec.LoadBalancerClass = new("example.com/cloud"); return nil })
	f.start()
	e := f.running("edge")
	e.change(listen("more", gatewayv1.TCPProtocolType, 9000))
	await(f, e.service, func(s *corev1.Service) error { return same(len(s.Spec.Ports), 2) })
	e.quiet()
	e.noCondition(controller.ConditionDegraded)
}

func TestObjectsWithOurNameButAnotherOwnerAreUntouched(t *testing.T) {
	f := newFixture(t)
	template := f.running("template")
	for i, name := range []string{"account", "deployment", "service"} {
		e := f.plan(name)
		// The hardest case: a copy of one of ours, labels and all.
		theirs := live(f, template.children()[i])
		theirs.SetName(e.service.Name)
		theirs.SetResourceVersion("")
		theirs.SetOwnerReferences(nil)
		if service, ok := theirs.(*corev1.Service); ok {
			service.Spec.ClusterIP, service.Spec.ClusterIPs = "", nil
		}
		f.must(f.Create(t.Context(), theirs))

		e.create().condition("Programmed", metav1.ConditionFalse, "NameTaken", e.service.Name, "does not belong to this Gateway")
		e.quiet()
		if name == "account" {
			f.must(f.absent(e.deployment))
			live(f, e.service)
		}
		f.must(f.Delete(t.Context(), e.gateway))
		template.quiet()
		f.must(same(live(f, theirs).GetResourceVersion(), theirs.GetResourceVersion()))
	}
}

func TestGatewayTakesItsNameOnceItIsFree(t *testing.T) {
	f := newFixture(t)
	e := f.plan("edge")
	f.must(f.Create(t.Context(), e.account.DeepCopy()))
	e.create().condition("Programmed", metav1.ConditionFalse, "NameTaken")
	f.must(f.Delete(t.Context(), e.account))
	for _, child := range e.children() {
		await(f, child, func(c client.Object) error { return same(metav1.IsControlledBy(c, e.gateway), true) })
	}
}
