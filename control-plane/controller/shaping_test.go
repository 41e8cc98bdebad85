package controller_test

import (
	"errors"
	"fmt"
	"maps"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/gatewright/gatewright/helm"
	tc "github.com/gatewright/gatewright/internal/testcluster"
)

func TestEveryValidNameGetsItsOwnAutoscalerAndBudgetAndKeepsThem(t *testing.T) {
	f := newStoppedFixture(t)
	f.set(bothOn)
	f.start()
	long := strings.Repeat("a", 252)
	var e *edge
	for _, name := range []string{long[:63], long + "x", long + "y", "a.b", "1edge"} {
		e = f.running(name)
		f.awaitPresent(e.autoscaler(), e.budget())
		deployment := live(f, e.deployment)
		f.must(errors.Join(
			same(live(f, e.autoscaler()).Spec.ScaleTargetRef.Name, deployment.Name),
			same(live(f, e.budget()).Spec.Selector, deployment.Spec.Selector),
			same(live(f, e.budget()).OwnerReferences[0].Name, name),
		))
	}
	e.writesNothing(f.restart)
}

func TestTheServiceHasOnePortForEachNumberAndProtocolUnderAnOverlay(t *testing.T) {
	f := newFixture(t)
	e := f.running("edge", listen(strings.Repeat("n", 60), "TCP", 53), listen("udp", "UDP", 53), func(g *gatewayv1.Gateway) {
		for _, host := range []string{"a", "b"} {
			g.Spec.Listeners = append(g.Spec.Listeners, gatewayv1.Listener{
				Name: gatewayv1.SectionName(host), Protocol: "HTTPS", Port: 443, Hostname: new(gatewayv1.Hostname(host + ".example")),
			})
		}
	})
	// Through the CRD, which must prune nothing of a patch.
	f.configureClass(f.settings(`overlays: [{kind: Service, patch: {spec: {ports: [{port: 53, protocol: UDP, targetPort: 5353}]}}}]`))
	await(f, e.service, func(s *corev1.Service) error {
		var ports []string
		for _, port := range s.Spec.Ports {
			ports = append(ports, fmt.Sprintf("%d/%s to %d", port.Port, port.Protocol, port.TargetPort.IntVal))
		}
		return same(ports, []string{"53/TCP to 53", "53/UDP to 5353", "80/TCP to 80", "443/TCP to 443"})
	})
	e.quiet()
}

func TestServiceAnnotationsAreThereFromTheStartAndRestartNoPod(t *testing.T) {
	f := newStoppedFixture(t)
	annotations := map[string]string{"service.beta.kubernetes.io/aws-load-balancer-scheme": "internal"}
	for i := range 19 {
		annotations[fmt.Sprintf("example.com/option-%d", i)] = "on"
	}
	f.upgrade(func(v *helm.Values) {
		v.Gateway.Service.Type, v.Gateway.Service.Annotations = corev1.ServiceTypeLoadBalancer, maps.Clone(annotations)
	})
	tc.Admit(t, f.Cluster, f.team, func(s *corev1.Service) error {
		for key := range annotations {
			// The webhook is tried out on an object that is not ours.
			if len(s.OwnerReferences) > 0 && s.Annotations[key] == "" {
				t.Errorf("a version of the Service lacks %s", key)
			}
		}
		return nil
	})
	f.start()
	e := f.running("edge")
	before := live(f, e.deployment)
	f.set(`service: {annotations: {example.com/option-3: "off"}}`)
	await(f, e.service, func(s *corev1.Service) error { return same(s.Annotations["example.com/option-3"], "off") })
	e.quiet()
	f.must(errors.Join(same(live(f, e.deployment), before), same(before.Spec.Template.Annotations, nil)))
}

func TestSchedulingSettingsComeAndGo(t *testing.T) {
	f := newFixture(t)
	e := f.running("edge")
	before := live(f, e.deployment).Spec
	f.configureClass(f.settings(`{strategy: {type: Recreate}, nodeSelector: {pool: edge}, tolerations: [{operator: Exists}], priorityClassName: high,
		affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: rack}]}},
		topologySpreadConstraints: [{maxSkew: 1, topologyKey: zone, whenUnsatisfiable: DoNotSchedule}],
		overlays: [{kind: Deployment, patch: {spec: {template: {spec: {hostNetwork: true, containers: [{name: proxy, readinessProbe: null}]}}}}}]}`))
	await(f, e.deployment, func(d *appsv1.Deployment) error {
		return errors.Join(same(d.Spec.Strategy.Type, "Recreate"), same(d.Spec.Template.Spec.HostNetwork, true), same(proxy(d).ReadinessProbe, nil))
	})
	e.quiet()
	e.writesNothing(f.restart)
	edit(f, "platform", f.gatewayClass(), func(class *gatewayv1.GatewayClass) { class.Spec.ParametersRef = nil })
	await(f, e.deployment, func(d *appsv1.Deployment) error { return same(d.Spec, before) })
}

func TestAFieldThatThePlatformDoesNotAllowIsNamedInStatus(t *testing.T) {
	f := newFixture(t)
	e := f.running("edge")
	e.leavesChildrenAlone(func() {
		e.configure(f.settings(`service: {type: NodePort}`))
		e.invalid("spec.service.type", "allowedOverrides")
	})
	f.configureClass(f.settings(`allowedOverrides: [service.type]`))
	await(f, e.service, func(s *corev1.Service) error { return same(s.Spec.Type, corev1.ServiceTypeNodePort) })
	e.quiet()
	e.leavesChildrenAlone(func() {
		e.configure(f.settings(`{allowedOverrides: [image], image: "other:1"}`))
		e.invalid("spec.allowedOverrides", "spec.image")
	})
}
