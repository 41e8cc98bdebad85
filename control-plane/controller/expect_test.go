package controller_test

import (
	"fmt"
	"net/http"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	eventsv1 "k8s.io/api/events/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/rand"
	"sigs.k8s.io/controller-runtime/pkg/client"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"
	"sigs.k8s.io/yaml"

	"github.com/gatewright/gatewright/gateways"
	"github.com/gatewright/gatewright/helm"
	tc "github.com/gatewright/gatewright/internal/testcluster"
)

var port80 = intstr.FromInt32(80)

func live[T client.Object](f *fixture, like T) T {
	f.Helper()
	return tc.Live(f, f.Cluster, like)
}

func edit[T client.Object](f *fixture, manager string, like T, change func(T)) T {
	f.Helper()
	return tc.Edit(f, f.Cluster, manager, like, change)
}

// await waits until the object exists and passes check.
func await[T client.Object](f *fixture, like T, check func(T) error) (object T) {
	f.Helper()
	tc.Eventually(f, func() (err error) {
		if object, err = tc.Read(f, f.Cluster, like); err != nil {
			return err
		}
		return check(object)
	})
	return object
}

func (f *fixture) absent(like client.Object) error {
	if _, err := tc.Read(f, f.Cluster, like); !apierrors.IsNotFound(err) {
		return fmt.Errorf("%T %s should not exist, but reading it gave the error %v", like, like.GetName(), err) //nolint:errorlint // It may be nil.
	}
	return nil
}

// same treats nil and empty lists and maps alike, as the API server does.
func same[T any](got, want T) error {
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		return fmt.Errorf("-want +got:\n%s", diff)
	}
	return nil
}

// condition waits for a condition of the Gateway's current generation whose message holds all the texts.
func (e *edge) condition(kind string, status metav1.ConditionStatus, reason string, texts ...string) {
	e.Helper()
	await(e.fixture, e.gateway, func(g *gatewayv1.Gateway) error {
		return hasCondition(g.Status.Conditions, g.Generation, kind, status, reason, texts...)
	})
}

func hasCondition(list []metav1.Condition, generation int64, kind string, status metav1.ConditionStatus, reason string, texts ...string) error {
	c := meta.FindStatusCondition(list, kind)
	if c == nil || c.Status != status || c.Reason != reason || c.ObservedGeneration != generation {
		return fmt.Errorf("want %s=%s for %s at generation %d, got %+v", kind, status, reason, generation, list)
	}
	return containsAll(c.Message, texts...)
}

func (e *edge) programmed() {
	e.Helper()
	e.condition("Programmed", metav1.ConditionTrue, "Programmed")
}

func (e *edge) noCondition(kind string) {
	e.Helper()
	await(e.fixture, e.gateway, func(g *gatewayv1.Gateway) error {
		return same(meta.FindStatusCondition(g.Status.Conditions, kind), nil)
	})
}

// pass makes the controller reconcile the Gateway, and returns once it has.
func (e *edge) pass() {
	e.Helper()
	tc.Eventually(e, func() error {
		version := edit(e.fixture, "test", e.gateway, func(g *gatewayv1.Gateway) {
			metav1.SetMetaDataAnnotation(&g.ObjectMeta, "test/poke", rand.String(8))
		}).ResourceVersion
		var seen bool
		// A status write can replace our version before the controller has read it.
		tc.Eventually(e, func() error {
			seen = len(e.logged(`"reconciled"`, fmt.Sprintf(`"resourceVersion"=%q`, version))) > 0
			return same(seen || live(e.fixture, e.gateway).ResourceVersion != version, true)
		})
		return same(seen, true)
	})
}

// quiet waits for three passes in a row, over a current cache, that send no
// write. It fails if more than a few do write.
func (e *edge) quiet() {
	e.Helper()
	writes := len(e.requests.Writes())
	for calm, busy := 0, 0; calm < 3; {
		if calm == 0 {
			e.catchUp()
		}
		e.pass()
		calm++
		if now := len(e.requests.Writes()); now != writes {
			writes, calm, busy = now, 0, busy+1
		}
		if busy == 10 {
			e.Fatal("the controller keeps writing")
		}
	}
}

// writesOf returns what the controller writes from the start of act until it is quiet.
func (e *edge) writesOf(act func()) []string {
	e.Helper()
	before := len(e.requests.Writes())
	act()
	e.quiet()
	var writes []string
	for _, write := range e.requests.Writes()[before:] {
		if !repeated(write) {
			writes = append(writes, write.Verb+" "+write.Resource)
		}
	}
	return writes
}

// repeated tells a write that was sent again, and refused, because a watch had yet to show the first.
// The Gateway's reconciler must send none; the loops beside it may.
func repeated(write tc.Request) bool {
	return write.Status == http.StatusConflict && write.Verb != "patch" &&
		slices.Contains([]string{"secrets", "gatewayclasses/status", "httproutes/status"}, write.Resource)
}

// writesNothing fails if act makes the controller write.
func (e *edge) writesNothing(act func()) {
	e.Helper()
	e.must(same(e.writesOf(act), nil))
}

// leavesChildrenAlone fails if act makes the controller write anything but status.
func (e *edge) leavesChildrenAlone(act func()) {
	e.Helper()
	e.must(same(childWrites(e.writesOf(act)), nil))
}

func childWrites(writes []string) []string {
	return slices.DeleteFunc(writes, func(write string) bool { return containsAll(write, "/status") == nil })
}

// events returns the notes of the Gateway's Events that have this reason.
func (e *edge) events(reason string) []string {
	e.Helper()
	var list eventsv1.EventList
	e.must(e.List(e.Context(), &list, client.InNamespace(e.team)))
	var notes []string
	for _, event := range list.Items {
		if event.Regarding.Name == e.gateway.Name && event.Reason == reason {
			notes = append(notes, event.Note)
		}
	}
	return notes
}

// pullSecrets waits for the lists of the ServiceAccount and the pod template.
func (e *edge) pullSecrets(account, pod []string) {
	e.Helper()
	await(e.fixture, e.account, func(a *corev1.ServiceAccount) error { return same(names(a.ImagePullSecrets), account) })
	await(e.fixture, e.deployment, func(d *appsv1.Deployment) error { return same(names(d.Spec.Template.Spec.ImagePullSecrets), pod) })
}

func (e *edge) image(want string) {
	e.Helper()
	await(e.fixture, e.deployment, func(d *appsv1.Deployment) error { return same(proxy(d).Image, want) })
}

func (e *edge) replicas(want int32) {
	e.Helper()
	await(e.fixture, e.deployment, func(d *appsv1.Deployment) error { return same(*d.Spec.Replicas, want) })
}

func (f *fixture) setPullSecrets(list ...string) {
	f.Helper()
	f.upgrade(func(v *helm.Values) { v.Global.ImagePullSecrets = secrets(list...) })
}

func (f *fixture) setImage(image string) {
	f.Helper()
	f.upgrade(func(v *helm.Values) { v.Gateway.Custom.Containers[0].Image = image })
}

func proxy(d *appsv1.Deployment) *corev1.Container { return &d.Spec.Template.Spec.Containers[0] }

func secrets(list ...string) []gateways.PullSecret {
	var refs []gateways.PullSecret
	for _, name := range list {
		refs = append(refs, gateways.PullSecret{Name: name})
	}
	return refs
}

func names(refs []corev1.LocalObjectReference) []string {
	var list []string
	for _, ref := range refs {
		list = append(list, ref.Name)
	}
	return list
}

func listen(name string, protocol gatewayv1.ProtocolType, port int32) func(*gatewayv1.Gateway) {
	return func(g *gatewayv1.Gateway) {
		g.Spec.Listeners = append(g.Spec.Listeners, gatewayv1.Listener{Name: gatewayv1.SectionName(name), Protocol: protocol, Port: port})
	}
}

func toYAML(t testing.TB, values helm.Values) string {
	t.Helper()
	text, err := yaml.Marshal(values)
	tc.Must(t, err)
	return string(text)
}
