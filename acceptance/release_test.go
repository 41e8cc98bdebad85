package acceptance

import (
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/gatewright/gatewright/acceptance/harness"
)

func TestThreeGatewaysFollowAnUpgradeAnEditADroppedReferenceAndARollback(t *testing.T) {
	// The first install brings the GatewayConfig CRD.
	cluster.Upgrade(t, harness.Working(harness.ServerV1).AsValues())
	a, b := cluster.NewTeam(t), cluster.NewTeam(t)
	a.Login(harness.PullSecret)
	b.Login(harness.PullSecret)
	requestMemory := func(amount string) {
		a.Config("platform", harness.Settings{Resources: corev1.ResourceRequirements{
			Requests: corev1.ResourceList{corev1.ResourceMemory: resource.MustParse(amount)},
		}})
	}
	withParameters := func(image string) harness.Values {
		values := harness.Working(image).AsValues()
		values.Gatewright.GatewayClass.ParametersRef = harness.ConfigRef{Namespace: a.Namespace, Name: "platform"}
		return values
	}
	requestMemory("16Mi")
	cluster.Upgrade(t, withParameters(harness.ServerV1))
	start := cluster.Revision(t)
	gateways := []harness.Gateway{
		a.Gateway("edge", harness.ChartClass), a.Gateway("inner", harness.ChartClass), b.Gateway("edge", harness.ChartClass),
	}
	allRun := func(step, image, memory string) {
		t.Log(step)
		for _, gateway := range gateways {
			state := gateway.AwaitRollout(func(ct *assert.CollectT, s harness.State) {
				container := s.Pods[0].Spec.Containers[0]
				assert.Equal(ct, image, container.Image)
				assert.Equal(ct, memory, container.Resources.Requests.Memory().String())
			})
			gateway.AwaitAnswer(80, "in pod "+state.Pods[0].Name)
		}
	}
	allRun("as installed", harness.ServerV1, "16Mi")

	cluster.Upgrade(t, withParameters(harness.ServerV2))
	allRun("after the image upgrade", harness.ServerV2, "16Mi")

	requestMemory("24Mi")
	allRun("after the parameter edit", harness.ServerV2, "24Mi")

	cluster.Upgrade(t, harness.Working(harness.ServerV2).AsValues())
	allRun("without the reference", harness.ServerV2, "0")

	cluster.Rollback(t, start)
	allRun("after the rollback", harness.ServerV1, "24Mi")
}

func TestAnUnchangedUpgradeWritesNothing(t *testing.T) {
	values := harness.Working(harness.ServerV1).AsValues()
	cluster.Upgrade(t, values)
	controller := cluster.Controller(t)
	team := cluster.NewTeam(t)
	team.Login(harness.PullSecret)
	webhook := team.StartWebhook()
	webhook.Record()
	team.Gateway("edge", harness.ChartClass).AwaitRollout(nil)

	webhook.AssertQuiet(t, func() { cluster.Upgrade(t, values) })

	cluster.AssertSameController(t, controller)
}

func TestPodsKeepServingAfterUninstallAndNoDeletionHangs(t *testing.T) {
	cluster.Upgrade(t, harness.Working(harness.ServerV1).AsValues())
	team := cluster.NewTeam(t)
	team.Login(harness.PullSecret)
	// Helm deletes the chart's class while the controller still runs; the team's own class outlives both.
	class := team.Class(harness.Settings{})
	gateways := []harness.Gateway{team.Gateway("edge", harness.ChartClass), team.Gateway("own", class)}
	pods := map[string]string{}
	for _, gateway := range gateways {
		pods[gateway.Name] = gateway.AwaitRollout(nil).Pods[0].Name
	}

	cluster.Uninstall(t)

	for _, gateway := range gateways {
		gateway.Await("the same pod", func(ct *assert.CollectT, s harness.State) {
			s.AssertRolledOut(ct)
			assert.Equal(ct, []string{pods[gateway.Name]}, s.PodNames())
		})
		gateway.AwaitAnswer(80, "in pod "+pods[gateway.Name])
	}
	team.Kubectl("delete", "gateways", "--all", "--timeout=1m")
	harness.Await(t, "the Gateways' objects to go with them", func(ct *assert.CollectT) {
		left, err := cluster.Run(t.Context(), "kubectl", "get", "deployments,services,serviceaccounts,pods",
			"--namespace", team.Namespace, "--selector", "gatewright.io/managed-by", "--output", "name")
		assert.NoError(ct, err)
		assert.Empty(ct, left)
	})
	cluster.Kubectl(t, "delete", "gatewayclass", class, harness.ChartClass, "--ignore-not-found", "--timeout=1m")
	cluster.Kubectl(t, "delete", "namespace", team.Namespace, "--timeout=2m")
}
