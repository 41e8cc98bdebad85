package drift_test

import (
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/yaml"

	"github.com/gatewright/gatewright/control-plane/drift"
	tc "github.com/gatewright/gatewright/internal/testcluster"
)

func TestTheStrategyChangesWhateverWasDefaulted(t *testing.T) {
	f := newFixture(t)
	want := f.deployment()
	f.converge(want, drift.Created)
	recreate := appsv1.DeploymentStrategy{Type: "Recreate"}
	partly := appsv1.DeploymentStrategy{Type: "RollingUpdate", RollingUpdate: &appsv1.RollingUpdateDeployment{MaxSurge: new(intstr.FromInt32(2))}}
	for _, want.Spec.Strategy = range []appsv1.DeploymentStrategy{recreate, partly, recreate, {Type: "RollingUpdate"}, recreate} {
		f.converge(want, drift.Updated)
		equal(t, tc.Live(t, f.Cluster, want).Spec.Strategy.Type, want.Spec.Strategy.Type)
	}
	tc.Edit(t, f.Cluster, "operator", want, func(d *appsv1.Deployment) { d.Spec.Strategy = partly })
	f.converge(want, drift.Corrected)
	equal(t, tc.Live(t, f.Cluster, want).Spec.Strategy, recreate)
}

func TestABudgetsSwappedBoundIsPutBack(t *testing.T) {
	f := newFixture(t)
	one := new(intstr.FromInt32(1))
	want := &policyv1.PodDisruptionBudget{ObjectMeta: f.meta(), Spec: policyv1.PodDisruptionBudgetSpec{MinAvailable: one}}
	f.converge(want, drift.Created)
	want.Spec = policyv1.PodDisruptionBudgetSpec{MaxUnavailable: new(intstr.FromInt32(0))}
	f.converge(want, drift.Updated)
	tc.Edit(t, f.Cluster, "operator", want, func(b *policyv1.PodDisruptionBudget) { b.Spec = policyv1.PodDisruptionBudgetSpec{MinAvailable: one} })
	f.converge(want, drift.Corrected)
	equal(t, tc.Live(t, f.Cluster, want).Spec, want.Spec)
}

func TestAServiceFollowsItsSettingsAndKeepsWhatCannotChange(t *testing.T) {
	f := newFixture(t)
	// The API server hands out its lowest node ports last, so other tests leave these free.
	const local = "type: LoadBalancer, externalTrafficPolicy: Local, "
	action := drift.Created
	for _, step := range []struct {
		spec, unmet           string
		families              int
		nodePort, healthCheck int32
	}{
		{`type: ClusterIP`, "", 1, 0, 0},
		{`ipFamilies: [IPv4], ipFamilyPolicy: PreferDualStack`, "", 2, 0, 0},
		{`ipFamilies: [IPv4], ipFamilyPolicy: PreferDualStack, internalTrafficPolicy: Local`, "", 2, 0, 0},
		{`ipFamilies: [IPv4], ipFamilyPolicy: SingleStack`, "", 1, 0, 0},
		{`ipFamilies: [IPv6, IPv4], ipFamilyPolicy: RequireDualStack`, "spec.ipFamilies", 1, 0, 0},
		{`ipFamilies: [IPv4, IPv6], ipFamilyPolicy: RequireDualStack`, "", 2, 0, 0},
		{`ipFamilyPolicy: SingleStack`, "", 1, 0, 0},
		{local + `healthCheckNodePort: 30001, ports: [{name: a, port: 80, nodePort: 30010}], loadBalancerSourceRanges: [10.0.0.0/8]`, "", 1, 30010, 30001},
		{local + `healthCheckNodePort: 30002, ports: [{name: a, port: 80, nodePort: 30011}]`, "spec.healthCheckNodePort", 1, 30011, 30001},
		{local + `allocateLoadBalancerNodePorts: true`, "", 1, 30011, 30001},
		{`type: NodePort`, "", 1, 30011, 0},
		{`type: ClusterIP`, "", 1, 0, 0},
	} {
		t.Log(step.spec)
		want := &corev1.Service{ObjectMeta: f.meta()}
		want.Spec.Ports = []corev1.ServicePort{{Name: "a", Port: 80}}
		tc.Must(t, yaml.UnmarshalStrict([]byte("{"+step.spec+"}"), &want.Spec))
		unmet := ""
		for _, field := range f.converge(want, action).Unmet {
			unmet += field.Field
		}
		equal(t, unmet, step.unmet)
		live := tc.Live(t, f.Cluster, want).Spec
		equal(t, len(live.ClusterIPs), step.families)
		equal(t, []int32{live.Ports[0].NodePort, live.HealthCheckNodePort}, []int32{step.nodePort, step.healthCheck})
		action = drift.Updated
	}
}
