package acceptance

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"

	"github.com/gatewright/gatewright/acceptance/harness"
)

func TestAWebhookThatRewritesImagesStartsNoFight(t *testing.T) {
	for _, resource := range []string{"pods", "deployments"} {
		t.Run("on "+resource, func(t *testing.T) {
			cluster.Upgrade(t, harness.Working(harness.ServerV1).AsValues())
			team := cluster.NewTeam(t)
			team.Login(harness.PullSecret)
			team.Secret(harness.MirrorSecret, corev1.SecretTypeDockerConfigJson, harness.CredentialFor(harness.Mirror))
			webhook := team.StartWebhook()
			webhook.Mirror(resource)
			webhook.Record()
			gateway := team.Gateway("edge", harness.ChartClass)
			runs := func(image string) harness.Check {
				return func(ct *assert.CollectT, s harness.State) {
					assert.Equal(ct, strings.Replace(image, harness.Registry, harness.Mirror, 1), s.Pods[0].Spec.Containers[0].Image)
					assert.Equal(ct, harness.Secrets(harness.PullSecret, harness.MirrorSecret), s.Pods[0].Spec.ImagePullSecrets)
				}
			}
			first := gateway.AwaitRollout(runs(harness.ServerV1))

			webhook.AssertQuiet(t, func() { cluster.RestartController(t) })
			restarted := gateway.AwaitRollout(runs(harness.ServerV1))
			assert.Equal(t, first.PodNames(), restarted.PodNames(), "a pod was replaced over the rewrite")
			assert.Len(t, restarted.ReplicaSets, 1)

			cluster.Upgrade(t, harness.Working(harness.ServerV2).AsValues())
			gateway.AwaitRollout(runs(harness.ServerV2))
			gateway.AwaitAnswer(80, "stand-in v2")
			webhook.AssertQuiet(t, func() { team.Kubectl("annotate", "gateway", gateway.Name, "example.com/touched=yes") })
			assert.Equal(t, "2", revision(gateway.AwaitRollout(nil)), "the new tag must roll out once")
			assert.Empty(t, team.Events(t, gateway.Name, "DriftCorrected"))
		})
	}
}

func TestARestartThenAChangeOfReplicasRollsOutOnce(t *testing.T) {
	cluster.Share(t)
	team := cluster.NewTeam(t)
	team.Login(harness.PullSecret)
	settings := harness.Working(harness.ServerV1)
	class := team.Class(settings)
	gateway := team.Gateway("edge", class)
	first := gateway.AwaitRollout(nil)

	team.Kubectl("rollout", "restart", "deployment", first.Deployment.Name)
	restarted := gateway.AwaitRollout(func(ct *assert.CollectT, s harness.State) {
		assert.NotEqual(ct, first.PodNames(), s.PodNames())
	})
	settings.Replicas = 2
	team.Config(class, settings)

	scaled := gateway.AwaitRollout(func(ct *assert.CollectT, s harness.State) { assert.Len(ct, s.PodNames(), 2) })
	assert.Contains(t, scaled.PodNames(), restarted.Pods[0].Name, "scaling replaced the restarted pod")
	assert.Equal(t, "2", revision(scaled))
	assert.Empty(t, team.Events(t, gateway.Name, "DriftCorrected"))
}

// revision counts a Deployment's rollouts. Unlike the number of ReplicaSets,
// it also rises on a return to an earlier template.
func revision(s harness.State) string {
	return s.Deployment.Annotations["deployment.kubernetes.io/revision"]
}
