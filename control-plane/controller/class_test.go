package controller_test

import (
	"errors"
	"slices"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/gatewright/gatewright/gateways"
	tc "github.com/gatewright/gatewright/internal/testcluster"
)

func inClass(name string) func(*gatewayv1.Gateway) {
	return func(g *gatewayv1.Gateway) { g.Spec.GatewayClassName = gatewayv1.ObjectName(name) }
}

// foreignChild is what another controller would make for the Gateway.
func (e *edge) foreignChild(name string) *corev1.ServiceAccount {
	e.Helper()
	child := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{
		Namespace: e.team, Name: name, Labels: map[string]string{gateways.GatewayLabel: e.gateway.Name, gateways.ManagedByLabel: gateways.DefaultManager},
		OwnerReferences: []metav1.OwnerReference{*metav1.NewControllerRef(e.gateway, schema.GroupVersion(gatewayv1.GroupVersion).WithKind("Gateway"))},
	}}
	e.must(e.Create(e.Context(), child, client.FieldOwner("other-controller")))
	return child
}

func TestAnotherControllersGatewayGetsNoWrite(t *testing.T) {
	f := newFixture(t)
	f.classAccepted(metav1.ConditionTrue, "Accepted")
	class := f.createClass(f.class+"other", "example.com/other")
	e := f.plan("edge", inClass(class.Name))
	e.writesNothing(func() {
		e.create().foreignChild("edge")
		f.setImage("registry.example/proxy:3")
		f.restart()
		e.pass()
		f.must(f.Delete(t.Context(), class))
	})
}

func TestGatewayThatMovesToAnotherControllerLosesOnlyOurObjects(t *testing.T) {
	f := newFixture(t)
	e := f.running("edge")
	theirs := e.foreignChild("edge")
	e.change(inClass(f.createClass(f.class+"other", "example.com/other").Name))
	tc.Eventually(t, func() error { return errors.Join(f.absent(e.account), f.absent(e.deployment), f.absent(e.service)) })
	e.condition("Programmed", metav1.ConditionUnknown, "Pending")
	f.must(same(live(f, e.gateway).Status.Addresses, nil))
	e.quiet()
	live(f, theirs)
}

func TestOurStatusGoesWhenTheOtherControllersClassComesAfterTheMove(t *testing.T) {
	f := newFixture(t)
	e := f.running("edge")
	e.change(inClass(f.class + "other"))
	e.condition("Accepted", metav1.ConditionFalse, "Invalid", "does not exist")
	f.createClass(f.class+"other", "example.com/other")
	e.condition("Accepted", metav1.ConditionUnknown, "Pending")
	f.must(same(live(f, e.gateway).Status.Addresses, nil))
}

func TestChildrenKeepTheirNamesBetweenOurClasses(t *testing.T) {
	f := newFixture(t)
	e := f.running("edge")
	service := live(f, e.service)
	second := f.createClass(f.class+"two", f.options.Name)
	e.change(inClass(second.Name))
	moved := await(f, e.service, func(s *corev1.Service) error { return same(s.Labels[gateways.ClassLabel], second.Name) })
	f.must(same(moved.UID, service.UID))

	e.quiet()
	f.restart()
	f.must(f.Delete(t.Context(), e.deployment))
	await(f, e.deployment, func(*appsv1.Deployment) error { return nil })
	f.must(f.absent(f.plan("edge", inClass(second.Name)).deployment))
}

func TestDeletingTheClassLeavesGatewaysRunningAndNothingHangs(t *testing.T) {
	f := newFixture(t)
	e := f.running("edge")
	e.leavesChildrenAlone(func() {
		f.must(f.Delete(t.Context(), f.gatewayClass()))
		f.must(f.absent(f.gatewayClass()))
		e.condition("Accepted", metav1.ConditionFalse, "Invalid", "GatewayClass "+f.class+" does not exist")
	})
	tc.Eventually(t, func() error { return same(len(f.logged("no GatewayClass names this controller")), 1) })

	f.stop()
	f.must(f.Delete(t.Context(), e.gateway))
	f.must(f.absent(e.gateway))
}

func TestGatewayCreatedBeforeItsClassIsPickedUp(t *testing.T) {
	f := newFixture(t)
	e := f.plan("edge", inClass(f.class+"late")).create()
	e.pass()
	f.createClass(f.class+"late", f.options.Name)
	e.condition("Accepted", metav1.ConditionTrue, "Accepted")
}

func TestOnlyWatchedNamespacesAreServed(t *testing.T) {
	f := newFixture(t)
	elsewhere := f.Namespace(t)
	f.plan("edge", func(g *gatewayv1.Gateway) { g.Namespace = elsewhere }).create()
	f.running("edge")
	f.must(same(slices.ContainsFunc(f.requests.All(), func(r tc.Request) bool { return r.Namespace == elsewhere }), false))
}
