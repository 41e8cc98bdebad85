package drift_test

import (
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	testclock "k8s.io/utils/clock/testing"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/gatewright/gatewright/control-plane/drift"
	tc "github.com/gatewright/gatewright/internal/testcluster"
)

func TestMain(m *testing.M) { tc.Main(m) }

// fixture keeps objects for a ConfigMap, one pass at a time.
type fixture struct {
	*testing.T
	*tc.Cluster
	owner    *corev1.ConfigMap
	keeper   *drift.Keeper
	policy   drift.Policy
	clock    *testclock.FakeClock
	requests tc.Requests
}

func newFixture(t *testing.T) *fixture {
	t.Helper()
	t.Parallel()
	f := &fixture{T: t, Cluster: tc.Shared(t), clock: testclock.NewFakeClock(time.Now())}
	f.owner = &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: f.Namespace(t), Name: "owner"}}
	tc.Must(t, f.Create(t.Context(), f.owner))
	f.restart(f.Config)
	return f
}

// restart makes a Keeper that remembers nothing.
func (f *fixture) restart(config *rest.Config) {
	f.Helper()
	writer, err := client.New(f.requests.Record(config), client.Options{Scheme: f.Scheme(), Mapper: f.RESTMapper()})
	tc.Must(f, err)
	f.keeper, err = drift.New(drift.Options{Client: writer, Cache: f.Client, Manager: "keeper", Prefix: "example.com/", Clock: f.clock})
	tc.Must(f, err)
}

func (f *fixture) try(want client.Object) drift.Result {
	results, _ := f.keeper.Converge(f.Context(), f.owner, []client.Object{want}, f.policy)
	return results[0]
}

// converge expects this action, and that a new Keeper would then send nothing.
func (f *fixture) converge(want client.Object, action drift.Action) drift.Result {
	f.Helper()
	result := f.try(want)
	tc.Must(f, result.Err)
	equal(f, result.Action, action)
	keeper, before := f.keeper, len(f.requests.All())
	f.restart(f.Config)
	tc.Must(f, f.try(want).Err)
	equal(f, f.requests.All()[before:], nil)
	f.keeper = keeper
	return result
}

func (f *fixture) meta() metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: f.owner.Namespace, Name: "child"}
}

func (f *fixture) deployment() *appsv1.Deployment {
	labels := map[string]string{"app": "child"}
	return &appsv1.Deployment{ObjectMeta: f.meta(), Spec: appsv1.DeploymentSpec{
		Selector: &metav1.LabelSelector{MatchLabels: labels},
		Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: labels}, Spec: corev1.PodSpec{
			InitContainers: []corev1.Container{{Name: "first", Image: "init:1"}, {Name: "second", Image: "init:1"}},
			Containers:     []corev1.Container{{Name: "main", Image: "main:1", Ports: []corev1.ContainerPort{{Name: "web", ContainerPort: 80}}}},
			Volumes:        []corev1.Volume{{Name: "data", VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}}},
		}},
	}}
}

func (f *fixture) editPod(manager string, change func(*corev1.PodSpec)) {
	f.Helper()
	tc.Edit(f, f.Cluster, manager, f.deployment(), func(d *appsv1.Deployment) { change(&d.Spec.Template.Spec) })
}

func (f *fixture) pod() corev1.PodSpec {
	f.Helper()
	return tc.Live(f, f.Cluster, f.deployment()).Spec.Template.Spec
}

func equal[T any](t testing.TB, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		t.Fatalf("-want +got:\n%s", diff)
	}
}
