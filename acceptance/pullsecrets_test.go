package acceptance

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/gatewright/gatewright/acceptance/harness"
)

// refusal is how containerd words a 401, which differs between its versions. A pull that
// fails for any other reason, such as TLS on a plain port, must not pass for one.
const refusal = `401 Unauthorized|no basic auth credentials`

// firstPull is a Gateway, and the container whose image its pod pulls first.
type firstPull struct {
	gateway   harness.Gateway
	container string
}

func TestPullSecretsInGlobalValuesReachExistingGateways(t *testing.T) {
	set := func(names ...string) {
		values := harness.Server(harness.ServerV1).AsValues()
		values.Global.ImagePullSecrets = harness.Secrets(names...)
		cluster.Upgrade(t, values)
		assert.Equal(t, values.Global.ImagePullSecrets, cluster.Controller(t).Spec.ImagePullSecrets, "the controller's own pod")
	}
	set()
	team := cluster.NewTeam(t)
	addSwapRemove(t, team, set,
		firstPull{team.Gateway("main", harness.ChartClass), "proxy"},
		firstPull{team.Gateway("init", team.Class(harness.Settings{}.WithInit())), "setup"})
}

// The global list is also in the controller's own pod spec, so Helm rolls the controller
// when it changes. This list is not, which shows that no restart is needed.
func TestPullSecretsInGatewayValuesNeedNoControllerRestart(t *testing.T) {
	set := func(names ...string) {
		cluster.Upgrade(t, harness.Server(harness.ServerV1).WithSecrets(names...).AsValues())
	}
	set()
	controller := cluster.Controller(t)
	team := cluster.NewTeam(t)
	addSwapRemove(t, team, set, firstPull{team.Gateway("edge", harness.ChartClass), "proxy"})
	cluster.AssertSameController(t, controller)
}

func TestPullSecretsInAGatewaysConfigNeedNoControllerRestart(t *testing.T) {
	cluster.Share(t)
	controller := cluster.Controller(t)
	team := cluster.NewTeam(t)
	set := func(names ...string) { team.Config("own", harness.Settings{}.WithSecrets(names...)) }
	set()
	addSwapRemove(t, team, set,
		firstPull{team.Gateway("main", harness.ChartClass, harness.WithConfig("own")), "proxy"},
		firstPull{team.Gateway("init", team.Class(harness.Settings{}.WithInit()), harness.WithConfig("own")), "setup"})
	cluster.AssertSameController(t, controller)
}

func TestPullSecretsInAClassConfigNeedNoControllerRestart(t *testing.T) {
	cluster.Share(t)
	controller := cluster.Controller(t)
	team := cluster.NewTeam(t)
	class := team.Class(harness.Settings{})
	set := func(names ...string) { team.Config(class, harness.Settings{}.WithSecrets(names...)) }
	addSwapRemove(t, team, set, firstPull{team.Gateway("edge", class), "proxy"})
	cluster.AssertSameController(t, controller)
}

func TestTheBuiltinProxyIsPulledFromThePrivateRegistry(t *testing.T) {
	values := harness.Builtin().AsValues()
	values.Global = harness.Global{
		ImageRegistry: harness.Registry, ImagePullPolicy: corev1.PullAlways, ImagePullSecrets: harness.Secrets("mesh-login"),
	}
	values.Gatewright.Image.Tag = harness.PrivateTag
	cluster.MeshTeam(t).Login("mesh-login")
	cluster.Upgrade(t, values)
	team := cluster.NewTeam(t)
	site := newSite(t, team, harness.ChartClass)
	site.gateway.Await("the registry's refusal", func(ct *assert.CollectT, s harness.State) {
		assertRefused(ct, team, s, "proxy")
		s.AssertCondition(ct, "Programmed", false, "PullSecretMissing")
	})

	team.Login("mesh-login")

	pod := site.gateway.AwaitRollout(nil).Pods[0]
	const image = harness.Registry + "/gatewright/gatewright:" + harness.PrivateTag
	assert.Equal(t, image, pod.Spec.Containers[0].Image)
	assert.Equal(t, image, cluster.Controller(t).Spec.Containers[0].Image)
	site.gateway.AwaitAnswer(80, "pod blue-")
}

// addSwapRemove takes Gateways that have no pull secret through each change of the list.
func addSwapRemove(t *testing.T, team *harness.Team, set func(names ...string), pulls ...firstPull) {
	team.Login("reg-a")
	team.Login("reg-b")

	t.Log("with no secret, the registry refuses the pull")
	for _, pull := range pulls {
		pull.gateway.Await("the registry's refusal", func(ct *assert.CollectT, s harness.State) {
			s.AssertSecrets(ct)
			assertRefused(ct, team, s, pull.container)
			assert.Regexp(ct, refusal, s.AssertCondition(ct, "Programmed", false, "PullCredentialMissing"))
		})
	}

	for _, secret := range []string{"reg-a", "reg-b"} {
		t.Logf("with %s alone, a new pod pulls and serves", secret)
		set(secret)
		for _, pull := range pulls {
			state := pull.gateway.AwaitRollout(func(ct *assert.CollectT, s harness.State) {
				s.AssertSecrets(ct, secret)
				assert.Equal(ct, harness.Secrets(secret), s.Pods[0].Spec.ImagePullSecrets)
			})
			pull.gateway.AwaitAnswer(80, "in pod "+state.Pods[0].Name)
		}
	}

	t.Log("with the secret removed, the next pod is refused and the last one keeps serving")
	set()
	for _, pull := range pulls {
		pull.gateway.Await("the registry's refusal", func(ct *assert.CollectT, s harness.State) {
			s.AssertSecrets(ct)
			assertRefused(ct, team, s, pull.container)
			s.AssertCondition(ct, "Programmed", true, "Programmed")
			assert.Regexp(ct, refusal, s.AssertCondition(ct, harness.Degraded, true, "PullCredentialMissing"))
		})
		pull.gateway.AwaitAnswer(80, "stand-in v1")
	}
}

// assertRefused takes the kubelet's word, not the controller's, that a pod cannot pull a container's image.
func assertRefused(ct *assert.CollectT, team *harness.Team, s harness.State, container string) {
	stuck := slices.IndexFunc(s.Pods, func(pod corev1.Pod) bool {
		return slices.ContainsFunc(slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses), func(status corev1.ContainerStatus) bool {
			waiting := status.State.Waiting
			return status.Name == container && waiting != nil && (waiting.Reason == "ErrImagePull" || waiting.Reason == "ImagePullBackOff")
		})
	})
	require.NotEqual(ct, -1, stuck, "no pod is stuck on the image of container %s", container)
	var said string
	for _, event := range team.Events(ct, s.Pods[stuck].Name, "Failed") {
		said += event.Message + "\n"
	}
	assert.Regexp(ct, refusal, said)
}
