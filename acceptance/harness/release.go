package harness

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const (
	// Mesh names the Helm release and its namespace.
	Mesh = "mesh"
	// ChartClass is the GatewayClass that the chart creates by default.
	ChartClass = "gatewright"
)

var controllerLabels = client.MatchingLabels{"app.kubernetes.io/name": "gatewright"}

// Upgrade installs or upgrades the release so that it has exactly these values.
func (c *Cluster) Upgrade(t *testing.T, values Values) {
	t.Helper()
	text, err := json.Marshal(values)
	require.NoError(t, err)
	file := filepath.Join(t.TempDir(), "values.json")
	require.NoError(t, os.WriteFile(file, text, 0o600))
	c.upgrade(t, "--values", file)
	c.Controllers(t, ptr.Deref(values.Gatewright.Controller.Replicas, 1))
}

// UpgradeWith is Upgrade with Helm's own flags for the values.
func (c *Cluster) UpgradeWith(t *testing.T, flags ...string) {
	t.Helper()
	c.upgrade(t, flags...)
	c.Controller(t)
}

// MeshTeam is the release's namespace, which outlasts every test.
func (c *Cluster) MeshTeam(t *testing.T) *Team {
	t.Helper()
	require.NoError(t, client.IgnoreAlreadyExists(c.Create(t.Context(), restrictedNamespace(Mesh))))
	return &Team{Namespace: Mesh, t: t, cluster: c}
}

func (c *Cluster) upgrade(t *testing.T, flags ...string) {
	t.Helper()
	c.MeshTeam(t)
	output := c.helm(t, slices.Concat([]string{"upgrade", "--install", Mesh, os.Getenv("MESH_CHART"), "--reset-values"}, flags)...)
	assert.NotContains(t, output, "would violate PodSecurity")
}

// Share marks a test as parallel, and gives it a release with no pull secret that serves ServerV1.
// The test may not change the release or restart the controller.
func (c *Cluster) Share(t *testing.T) {
	t.Helper()
	t.Parallel()
	c.releaseMutex.Lock()
	defer c.releaseMutex.Unlock()
	if !c.shared {
		c.Upgrade(t, Server(ServerV1).AsValues())
		c.shared = true
	}
}

// Revision is the release's current revision.
func (c *Cluster) Revision(t *testing.T) int {
	t.Helper()
	output, err := c.Run(t.Context(), "helm", "get", "metadata", Mesh, "--namespace", Mesh, "--output", "json")
	require.NoError(t, err)
	var metadata struct{ Revision int }
	require.NoError(t, json.Unmarshal([]byte(output), &metadata), output)
	return metadata.Revision
}

// Rollback returns the release to an earlier revision.
func (c *Cluster) Rollback(t *testing.T, revision int) {
	t.Helper()
	c.helm(t, "rollback", Mesh, strconv.Itoa(revision))
}

// Uninstall removes the release, and waits until the controller has stopped.
func (c *Cluster) Uninstall(t *testing.T) {
	t.Helper()
	c.helm(t, "uninstall", Mesh)
	c.Controllers(t, 0)
}

func (c *Cluster) helm(t *testing.T, args ...string) string {
	t.Helper()
	c.shared = false
	output, err := c.Run(t.Context(), "helm", append(args, "--namespace", Mesh, "--wait", "--timeout", patience.String())...)
	if err != nil {
		c.logKubectl(t, "describe", "pods", "--namespace", Mesh)
		c.logController(t)
	}
	require.NoError(t, err)
	return output
}

// Controller waits until the controller is one ready pod, and returns it.
func (c *Cluster) Controller(t *testing.T) corev1.Pod {
	t.Helper()
	return c.Controllers(t, 1)[0]
}

// Controllers waits until the controller has just that many pods, all current and ready, and returns them.
func (c *Cluster) Controllers(t *testing.T, count int) []corev1.Pod {
	t.Helper()
	var pods corev1.PodList
	Await(t, fmt.Sprintf("%d ready controller pods", count), func(ct *assert.CollectT) {
		// Helm's wait reads a cache, which may still show the last rollout. After an uninstall there is no Deployment.
		var deployments appsv1.DeploymentList
		require.NoError(ct, c.List(t.Context(), &deployments, client.InNamespace(Mesh), controllerLabels))
		require.NoError(ct, c.List(t.Context(), &pods, client.InNamespace(Mesh), controllerLabels))
		for _, deployment := range deployments.Items {
			State{Deployment: deployment, Pods: pods.Items}.AssertRolledOut(ct)
		}
		require.Len(ct, podNames(pods.Items), count)
		for _, pod := range pods.Items {
			assert.True(ct, Ready(pod), "%s is not ready", pod.Name)
		}
	})
	return pods.Items
}

// Leader waits until one of the controller's pods holds the Lease, and returns it.
func (c *Cluster) Leader(t *testing.T) *corev1.Pod {
	t.Helper()
	var pod corev1.Pod
	Await(t, "a leader", func(ct *assert.CollectT) {
		var leases coordinationv1.LeaseList
		require.NoError(ct, c.List(t.Context(), &leases, client.InNamespace(Mesh)))
		require.Len(ct, leases.Items, 1)
		name, _, _ := strings.Cut(ptr.Deref(leases.Items[0].Spec.HolderIdentity, ""), "_")
		require.NoError(ct, c.Get(t.Context(), client.ObjectKey{Namespace: Mesh, Name: name}, &pod))
		assert.True(ct, Ready(pod), "%s is not ready", name)
	})
	return &pod
}

// AssertSameController fails if the controller was replaced or restarted since it was before.
func (c *Cluster) AssertSameController(t *testing.T, before corev1.Pod) {
	t.Helper()
	now := c.Controller(t)
	assert.Equal(t, before.Name, now.Name, "the controller's pod was replaced")
	assert.Equal(t, before.Status.ContainerStatuses[0].ContainerID, now.Status.ContainerStatuses[0].ContainerID, "the controller restarted")
}

// RestartController replaces the controller's pod.
func (c *Cluster) RestartController(t *testing.T) {
	t.Helper()
	old := c.Controller(t)
	require.NoError(t, c.Delete(t.Context(), &old))
	require.NotEqual(t, old.Name, c.Controller(t).Name)
}

// ControllerLog is everything that the running controller has logged.
func (c *Cluster) ControllerLog(t *testing.T) string {
	t.Helper()
	return c.Kubectl(t, "logs", "--namespace", Mesh, c.Controller(t).Name)
}

func (c *Cluster) logController(t *testing.T) {
	c.logKubectl(t, "logs", "--namespace", Mesh, "--tail=40", "--selector", "app.kubernetes.io/name=gatewright")
}

// Settle returns when the controller has worked through what was in its queue: it waits for a
// new Gateway to serve. Tests call it, and do not sleep, before they say that nothing happened.
func (c *Cluster) Settle(t *testing.T) {
	t.Helper()
	team := c.NewTeam(t)
	team.Login(PullSecret)
	team.Config("own", Settings{}.WithSecrets(PullSecret))
	team.Gateway("marker", ChartClass, WithConfig("own")).AwaitRollout(nil)
}
