package controller_test

import (
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/gatewright/gatewright/control-plane/controller"
	"github.com/gatewright/gatewright/helm"
	tc "github.com/gatewright/gatewright/internal/testcluster"
)

func TestWebhookThatRewritesImagesAndAddsASecretIsNotFought(t *testing.T) {
	f := newFixture(t)
	tc.Admit(t, f.Cluster, f.team, func(d *appsv1.Deployment) error {
		proxy(d).Image = strings.Replace(proxy(d).Image, "registry.example/", "cache.example/", 1)
		if pod := &d.Spec.Template.Spec; containsAll(fmt.Sprint(pod.ImagePullSecrets), "cache") != nil {
			pod.ImagePullSecrets = append(pod.ImagePullSecrets, corev1.LocalObjectReference{Name: "cache"})
		}
		return nil
	})
	e := f.running("edge")
	e.image("cache.example/proxy:1")
	e.writesNothing(f.restart)

	writes := e.writesOf(func() {
		f.setImage("registry.example/proxy:2")
		e.image("cache.example/proxy:2")
	})
	f.must(same(writes, []string{"patch deployments"}))
	e.pullSecrets(nil, []string{"cache"})
}

func TestWebhookThatStampsEveryWriteIsNotFought(t *testing.T) {
	f := newFixture(t)
	var stamps atomic.Int32
	tc.Admit(t, f.Cluster, f.team, func(d *appsv1.Deployment) error {
		metav1.SetMetaDataAnnotation(&d.Spec.Template.ObjectMeta, "example.com/stamp", fmt.Sprint(stamps.Add(1)))
		return nil
	})
	e := f.running("edge")
	e.writesNothing(f.restart)
	f.must(same(stamps.Load(), 1))
}

func TestWebhookThatOverridesASharedFieldIsNotFought(t *testing.T) {
	f := newFixture(t)
	tc.Admit(t, f.Cluster, f.team, func(d *appsv1.Deployment) error {
		d.Spec.Replicas = new(max(*d.Spec.Replicas, 3))
		return nil
	})
	f.upgrade(func(v *helm.Values) { v.Gateway.Replicas = new(int32(2)) })
	e := f.running("edge")
	e.replicas(3)
	e.writesNothing(f.restart)

	// The webhook's value is tolerated, not every value.
	e.scale("kubectl", 9)
	e.replicas(3)
}

func TestOthersMetadataOnTheServiceStays(t *testing.T) {
	f := newFixture(t)
	e := f.running("edge")
	e.writesNothing(func() {
		edit(f, "kubectl-edit", e.service, func(s *corev1.Service) {
			s.Annotations["example.com/dns"], s.Labels["example.com/team"] = "edge.example.com", "a"
			s.Finalizers = []string{"example.com/load-balancer"}
		})
	})
	e.change(listen("https", gatewayv1.HTTPProtocolType, 8080))
	service := await(f, e.service, func(s *corev1.Service) error { return same(len(s.Spec.Ports), 2) })
	f.must(same([]string{service.Annotations["example.com/dns"], service.Labels["example.com/team"], service.Finalizers[0]},
		[]string{"edge.example.com", "a", "example.com/load-balancer"}))
	e.quiet()
}

func TestTrafficPolicyAndNodePortsSurviveANewListener(t *testing.T) {
	f := newStoppedFixture(t)
	f.upgrade(func(v *helm.Values) { v.Gateway.Service.Type = corev1.ServiceTypeLoadBalancer })
	f.start()
	e := f.running("edge", listen("dns", gatewayv1.TCPProtocolType, 53))
	var before *corev1.Service
	e.writesNothing(func() {
		before = edit(f, "load-balancer-controller", e.service, func(s *corev1.Service) {
			s.Spec.ExternalTrafficPolicy = corev1.ServiceExternalTrafficPolicyLocal
		})
	})
	e.change(listen("dns-udp", gatewayv1.UDPProtocolType, 53))
	after := await(f, e.service, func(s *corev1.Service) error { return same(len(s.Spec.Ports), 3) })
	f.must(same(after.Spec.ExternalTrafficPolicy, corev1.ServiceExternalTrafficPolicyLocal))
	f.must(same([]corev1.ServicePort{after.Spec.Ports[0], after.Spec.Ports[2]}, before.Spec.Ports))
	f.must(same(after.Spec.Ports[1].Name, "udp-53"))
}

// scale goes through the subresource, as kubectl scale and autoscalers do.
func (e *edge) scale(manager string, replicas int32) {
	e.Helper()
	scale := &autoscalingv1.Scale{ObjectMeta: e.deployment.ObjectMeta, Spec: autoscalingv1.ScaleSpec{Replicas: replicas}}
	e.must(e.SubResource("scale").Update(e.Context(), e.deployment.DeepCopy(), client.WithSubResourceBody(scale), client.FieldOwner(manager)))
}

func TestAutoscalerKeepsItsCountUntilItIsDeleted(t *testing.T) {
	f := newFixture(t)
	f.upgrade(func(v *helm.Values) { v.Gateway.Replicas = new(int32(2)) })
	e := f.running("edge")
	e.replicas(2)
	autoscaler := &autoscalingv2.HorizontalPodAutoscaler{
		ObjectMeta: metav1.ObjectMeta{Namespace: f.team, Name: "mine"},
		Spec: autoscalingv2.HorizontalPodAutoscalerSpec{
			MaxReplicas:    9,
			ScaleTargetRef: autoscalingv2.CrossVersionObjectReference{APIVersion: "apps/v1", Kind: "Deployment", Name: e.deployment.Name},
		},
	}
	e.writesNothing(func() {
		f.must(f.Create(t.Context(), autoscaler))
		e.scale("kube-controller-manager", 7)
	})
	e.writesNothing(f.restart)

	lift := tc.Admit(t, f.Cluster, f.team, func(d *appsv1.Deployment) error {
		if *d.Spec.Replicas != 7 {
			t.Errorf("a write set %d replicas", *d.Spec.Replicas)
		}
		return nil
	})
	e.change(func(g *gatewayv1.Gateway) {
		g.Spec.Infrastructure = &gatewayv1.GatewayInfrastructure{Labels: map[gatewayv1.LabelKey]gatewayv1.LabelValue{"team": "a"}}
	})
	await(f, e.deployment, func(d *appsv1.Deployment) error { return same(d.Labels["team"], "a") })
	f.upgrade(func(v *helm.Values) { v.Gateway.Replicas = new(int32(3)) })
	f.setImage("registry.example/proxy:2")
	e.image("registry.example/proxy:2")
	e.quiet()

	lift()
	f.must(f.Delete(t.Context(), autoscaler))
	e.replicas(3)
}

func TestReplicasAreLeftAloneWhenNoneAreConfigured(t *testing.T) {
	f := newFixture(t)
	f.upgrade(func(v *helm.Values) { v.Gateway.Replicas = new(int32(3)) })
	e := f.running("edge")
	e.replicas(3)

	f.upgrade(func(v *helm.Values) { v.Gateway.Replicas = nil })
	f.setImage("registry.example/proxy:2")
	e.image("registry.example/proxy:2")
	e.replicas(3)
	e.writesNothing(func() {
		edit(f, "kubectl-edit", e.deployment, func(d *appsv1.Deployment) { d.Spec.Replicas = new(int32(5)) })
	})
}

func TestRolloutRestartAndPauseAreKept(t *testing.T) {
	f := newFixture(t)
	e := f.running("edge")
	var restarted *appsv1.Deployment
	e.writesNothing(func() {
		restarted = edit(f, "kubectl-rollout", e.deployment, func(d *appsv1.Deployment) {
			metav1.SetMetaDataAnnotation(&d.Spec.Template.ObjectMeta, "kubectl.kubernetes.io/restartedAt", "now")
			d.Spec.Paused = true
		})
	})
	f.upgrade(func(v *helm.Values) { v.Gateway.Replicas = new(int32(4)) })
	e.replicas(4)
	f.must(same(live(f, e.deployment).Spec.Template, restarted.Spec.Template))
	f.must(same(live(f, e.deployment).Spec.Paused, true))
}

func TestRivalControllerSlowsCorrectionsAndIsNamedUntilItStops(t *testing.T) {
	f := newFixture(t)
	e := f.running("edge")
	var corrected []time.Time
	for range 8 {
		edit(f, "image-updater", e.deployment, func(d *appsv1.Deployment) { proxy(d).Image = "rival.example/proxy:9" })
		e.image("registry.example/proxy:1")
		corrected = append(corrected, time.Now())
	}
	// A lower bound, which a slow machine cannot break: the waits are 1, 2 and 4 s.
	if spread := corrected[7].Sub(corrected[0]); spread < 4*time.Second {
		t.Errorf("eight corrections took only %s", spread)
	}
	// The rival goes on until it is named, since a stall would count as the end of the fight.
	tc.Eventually(t, func() error {
		edit(f, "image-updater", e.deployment, func(d *appsv1.Deployment) { proxy(d).Image = "rival.example/proxy:9" })
		g := live(f, e.gateway)
		return hasCondition(g.Status.Conditions, g.Generation, controller.ConditionContested, metav1.ConditionTrue, "RivalWriter",
			"image-updater", "spec.template.spec.containers[name=proxy].image", "drift.ignore")
	})
	f.must(same(meta.IsStatusConditionTrue(live(f, e.gateway).Status.Conditions, "Programmed"), true))

	e.image("registry.example/proxy:1")
	e.noCondition(controller.ConditionContested)
	e.quiet()
}
