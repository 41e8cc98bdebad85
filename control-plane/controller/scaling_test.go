package controller_test

import (
	"errors"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"
	"sigs.k8s.io/yaml"

	"github.com/gatewright/gatewright/control-plane/controller"
	"github.com/gatewright/gatewright/gateways"
	"github.com/gatewright/gatewright/helm"
	tc "github.com/gatewright/gatewright/internal/testcluster"
)

const bothOn = `{autoscaling: {enabled: true, maxReplicas: 9}, podDisruptionBudget: {enabled: true, minAvailable: 1}}`

func (f *fixture) settings(text string) (settings gateways.Settings) {
	f.Helper()
	f.must(yaml.UnmarshalStrict([]byte(text), &settings))
	return settings
}

// set upgrades to values with these settings merged in.
func (f *fixture) set(text string) {
	f.Helper()
	f.upgrade(func(v *helm.Values) { v.Gateway = gateways.Merge(v.Gateway, f.settings(text)) })
}

func (e *edge) autoscaler() *autoscalingv2.HorizontalPodAutoscaler {
	return &autoscalingv2.HorizontalPodAutoscaler{ObjectMeta: e.deployment.ObjectMeta}
}

func (e *edge) budget() *policyv1.PodDisruptionBudget {
	return &policyv1.PodDisruptionBudget{ObjectMeta: e.deployment.ObjectMeta}
}

// usersAutoscaler creates one that aims at the Gateway's Deployment.
func (e *edge) usersAutoscaler(name string) *autoscalingv2.HorizontalPodAutoscaler {
	e.Helper()
	autoscaler := e.autoscaler()
	autoscaler.Name, autoscaler.Spec.MaxReplicas = name, 4
	autoscaler.Spec.ScaleTargetRef = autoscalingv2.CrossVersionObjectReference{APIVersion: "apps/v1", Kind: "Deployment", Name: e.deployment.Name}
	e.must(e.Create(e.Context(), autoscaler))
	return autoscaler
}

func (f *fixture) awaitPresent(objects ...client.Object) {
	f.Helper()
	for _, object := range objects {
		await(f, object, func(client.Object) error { return nil })
	}
}

func (f *fixture) awaitAbsent(objects ...client.Object) {
	f.Helper()
	for _, object := range objects {
		tc.Eventually(f, func() error { return f.absent(object) })
	}
}

func TestOwnReplicasLeaveTheClassesSecretAndBudgetAlone(t *testing.T) {
	f := newFixture(t)
	f.configureClass(f.settings(`{imagePullSecrets: [reg-a], podDisruptionBudget: {maxUnavailable: 1}}`))
	e := f.running("edge")
	e.pullSecrets([]string{"reg-a"}, []string{"reg-a"})
	f.awaitPresent(e.budget())
	e.quiet()
	want, account, budget := live(f, e.deployment).Spec, live(f, e.account), live(f, e.budget())

	want.Replicas = new(int32(3))
	e.configure(gateways.Settings{Replicas: want.Replicas})
	await(f, e.deployment, func(d *appsv1.Deployment) error { return same(d.Spec, want) })
	e.quiet()
	f.must(errors.Join(same(live(f, e.account), account), same(live(f, e.budget()), budget)))
}

func TestOurAutoscalerAndBudgetGoWhenTurnedOffOrMovedAndAUsersStays(t *testing.T) {
	f := newFixture(t)
	f.set(bothOn)
	e := f.running("edge")
	f.awaitPresent(e.autoscaler(), e.budget())
	f.set(`{autoscaling: {enabled: false}, podDisruptionBudget: {enabled: false}}`)
	f.awaitAbsent(e.autoscaler(), e.budget())

	// It even has our name.
	users := e.usersAutoscaler(e.deployment.Name)
	moved := f.running("moved")
	f.set(bothOn)
	f.awaitPresent(e.budget(), moved.autoscaler(), moved.budget())
	other := f.createClass(f.class+"-other", "example.com/other")
	for _, e := range []*edge{e, moved} {
		e.change(func(g *gatewayv1.Gateway) { g.Spec.GatewayClassName = gatewayv1.ObjectName(other.Name) })
		f.awaitAbsent(append(e.children(), e.budget())...)
		e.quiet()
	}
	f.awaitAbsent(moved.autoscaler())
	f.must(same(live(f, users).ResourceVersion, users.ResourceVersion))
}

func TestOurAutoscalerYieldsToAUsers(t *testing.T) {
	f := newFixture(t)
	f.set(bothOn)
	e := f.running("edge")
	f.awaitPresent(e.autoscaler())
	users := e.usersAutoscaler("mine")
	f.awaitAbsent(e.autoscaler())
	e.condition(controller.ConditionDegraded, metav1.ConditionTrue, controller.ReasonOtherAutoscaler, "mine")
	e.programmed()
	e.quiet()
	e.writesNothing(f.restart)
	f.must(f.Delete(t.Context(), users))
	f.awaitPresent(e.autoscaler())
	e.noCondition(controller.ConditionDegraded)
}

func TestTurningAutoscalingOnAndOffKeepsThePods(t *testing.T) {
	f := newFixture(t)
	e := f.running("edge")
	e.scale("kubectl", 7)
	f.set(`autoscaling: {minReplicas: 2, maxReplicas: 9}`)
	f.awaitPresent(e.autoscaler())
	e.quiet()
	f.must(same(*live(f, e.deployment).Spec.Replicas, 7))
	e.writesNothing(func() { e.scale("kube-controller-manager", 5) })

	f.set(`autoscaling: {enabled: false}`)
	f.awaitAbsent(e.autoscaler())
	e.quiet()
	f.must(same(*live(f, e.deployment).Spec.Replicas, 5))

	f.set(`{replicas: 3, autoscaling: {enabled: true}}`)
	f.awaitPresent(e.autoscaler())
	e.quiet()
	f.must(same(*live(f, e.deployment).Spec.Replicas, 5))
	f.set(`autoscaling: {enabled: false}`)
	e.replicas(3)
}

func TestAutoscalerAndBudgetAreRepairedUnlessIgnored(t *testing.T) {
	f := newFixture(t)
	f.set(bothOn)
	f.set(`{autoscaling: {behavior: {scaleUp: {selectPolicy: Min}}}, drift: {ignore: [
		{kind: HorizontalPodAutoscaler, path: spec.minReplicas}, {kind: PodDisruptionBudget, path: spec.unhealthyPodEvictionPolicy}]}}`)
	e := f.running("edge")
	autoscaler := await(f, e.autoscaler(), func(a *autoscalingv2.HorizontalPodAutoscaler) error { return same(a.Spec.Behavior != nil, true) })
	budget := await(f, e.budget(), func(*policyv1.PodDisruptionBudget) error { return nil })
	repaired := func(says ...string) {
		t.Helper()
		tc.Eventually(t, func() error { return containsAll(strings.Join(e.events("DriftCorrected"), "\n"), says...) })
		e.quiet()
		f.must(errors.Join(same(live(f, autoscaler).Spec, autoscaler.Spec), same(live(f, budget).Spec, budget.Spec)))
	}
	edit(f, "kubectl-edit", autoscaler, func(a *autoscalingv2.HorizontalPodAutoscaler) { a.Spec.MaxReplicas = 99 })
	edit(f, "kubectl-edit", budget, func(b *policyv1.PodDisruptionBudget) {
		b.Spec.MinAvailable, b.Spec.MaxUnavailable = nil, new(intstr.FromString("100%"))
	})
	repaired("kubectl-edit changed spec.maxReplicas", "kubectl-edit changed spec.maxUnavailable")
	f.must(errors.Join(f.Delete(t.Context(), e.autoscaler()), f.Delete(t.Context(), e.budget())))
	repaired("HorizontalPodAutoscaler "+budget.Name+": an unknown writer deleted", "PodDisruptionBudget "+budget.Name+": an unknown writer deleted")

	e.writesNothing(func() {
		edit(f, "kubectl-edit", autoscaler, func(a *autoscalingv2.HorizontalPodAutoscaler) { a.Spec.MinReplicas = new(int32(4)) })
		edit(f, "kubectl-edit", budget, func(b *policyv1.PodDisruptionBudget) { b.Spec.UnhealthyPodEvictionPolicy = new(policyv1.AlwaysAllow) })
		f.restart()
	})
}
