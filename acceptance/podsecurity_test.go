package acceptance

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gatewright/gatewright/acceptance/harness"
)

func TestRestrictedPodsServeOnPorts80And443(t *testing.T) {
	cluster.Share(t)
	team := cluster.NewTeam(t)
	team.Login(harness.PullSecret)
	for _, namespace := range []string{harness.Mesh, team.Namespace} {
		harness.Await(t, namespace+" to refuse a pod with no security context", func(ct *assert.CollectT) {
			_, err := cluster.Run(t.Context(), "kubectl", "run", "lax", "--image", harness.ServerV1, "--namespace", namespace, "--dry-run=server")
			assert.ErrorContains(ct, err, `violates PodSecurity "restricted`)
		})
	}

	gateway := team.Gateway("edge", team.Class(harness.Working(harness.ServerV1).WithInit()), harness.WithListener(443))

	state := gateway.AwaitRollout(nil)
	gateway.AwaitAnswer(80, "on port 80 as user 65532")
	gateway.AwaitAnswer(443, "on port 443 as user 65532")
	require.Len(t, state.Gateway.Status.Addresses, 1)
	assert.Equal(t, state.Service.Spec.ClusterIP, state.Gateway.Status.Addresses[0].Value)
}

func TestDefaultValuesRouteOnPorts80And443UnderRestrictedPodSecurity(t *testing.T) {
	cluster.Upgrade(t, harness.Values{})
	s := newSite(t, cluster.NewTeam(t), harness.ChartClass)

	traffic := s.startTraffic()

	traffic.AssertUnbroken()
	s.gateway.Await("a ready pod", func(ct *assert.CollectT, state harness.State) {
		state.AssertRolledOut(ct)
		// The default Service is a LoadBalancer, and the cluster has none to give.
		state.AssertCondition(ct, "Programmed", false, "AddressNotAssigned")
	})
}
