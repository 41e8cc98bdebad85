package acceptance

import (
	"context"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/gatewright/gatewright/acceptance/harness"
)

func TestWithoutAControllerProxiesKeepServingAndANewOneIsNotReady(t *testing.T) {
	values := harness.Builtin().AsValues()
	cluster.Upgrade(t, values)
	s := newSite(t, cluster.NewTeam(t), harness.ChartClass)
	s.team.Backend("green")
	traffic := s.startTraffic()
	before := s.gateway.AwaitRollout(nil)

	cluster.Upgrade(t, values.WithControllers(0))

	s.team.Kubectl("scale", "deployment", before.Deployment.Name, "--replicas", "2")
	s.team.AwaitBackend("green")
	s.routeTo("green")
	waiting := s.gateway.Await("a second pod that runs, and says that it is not ready", func(ct *assert.CollectT, state harness.State) {
		require.Len(ct, state.PodNames(), 2)
		added := state.Pods[1-slices.Index(state.PodNames(), before.Pods[0].Name)]
		assert.True(ct, slices.ContainsFunc(s.team.Events(ct, added.Name, "Unhealthy"), func(event corev1.Event) bool {
			return strings.Contains(event.Message, "statuscode: 503")
		}))
	})
	for _, pod := range waiting.Pods {
		assert.Equal(t, pod.Name == before.Pods[0].Name, harness.Ready(pod), "the readiness of %s", pod.Name)
	}
	traffic.Await("http", "pod blue-")

	cluster.Upgrade(t, values)

	traffic.Await("http", "pod green-")
	assert.Equal(t, waiting.PodNames(), s.gateway.AwaitRollout(nil).PodNames())
	traffic.AssertUnbroken()
}

func TestAStandbyControllerConfiguresProxiesAndTakesOver(t *testing.T) {
	cluster.Upgrade(t, harness.Builtin().AsValues().WithControllers(2))
	leader := cluster.Leader(t)
	// Without this label the leader goes on leading, but its Service sends it no proxy.
	cluster.Kubectl(t, "label", "pod", leader.Name, "--namespace", harness.Mesh, "app.kubernetes.io/name-")
	t.Cleanup(func() {
		assert.NoError(t, client.IgnoreNotFound(cluster.Delete(context.WithoutCancel(t.Context()), leader)))
	})
	mesh := cluster.MeshTeam(t)
	harness.Await(t, "the leader to leave the Service", func(ct *assert.CollectT) {
		pods := mesh.Endpoints(ct)
		assert.NotEmpty(ct, pods)
		assert.NotContains(ct, pods, leader.Name)
	})

	s := newSite(t, cluster.NewTeam(t), harness.ChartClass)
	s.team.Backend("green")
	s.team.AwaitBackend("green")
	traffic := s.startTraffic()
	s.routeTo("green")
	traffic.Await("http", "pod green-")
	require.Equal(t, leader.Name, cluster.Leader(t).Name, "a standby must have served all that")

	require.NoError(t, cluster.Delete(t.Context(), leader))

	s.routeTo("blue")
	traffic.Await("http", "pod blue-")
	s.team.Gateway("later", harness.ChartClass).AwaitRollout(nil)
	assert.NotEqual(t, leader.Name, cluster.Leader(t).Name)
	traffic.AssertUnbroken()
}
