package faults

import (
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

func TestNamespaceIsDeleted(t *testing.T) {
	eachSeed(t, func(w *world) {
		controller := w.begin()
		team := w.addTeam("team")
		edge := w.addGateway(team, "edge")
		w.addRoute(team, w.steady)
		w.converge()

		// A Gateway is half made when the namespace starts to refuse new objects.
		reached, deleted := make(chan struct{}), make(chan struct{})
		controller.gate.inject(where("/unfinished-", afterWrite(1+w.random.IntN(2), func() { close(reached); <-deleted })))
		w.addGateway(team, "unfinished")
		w.await("a write", func() error { return expect(closed(reached), "none has come") })
		resume, started := w.pauseCollectors(), time.Now()
		w.deleteTeam(team)
		w.await("the namespace to refuse new objects", func() error {
			err := cluster.Create(w.ctx, &corev1.ConfigMap{ObjectMeta: named(team.name, "probe")}, client.DryRunAll)
			return expect(apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause), "it answers %v", err)
		})
		w.deleteService(edge)
		require.NoError(w, cluster.Delete(w.ctx, &corev1.Secret{ObjectMeta: named(team.name, pullSecret)}))
		close(deleted)
		w.await("refused writes", func() error { return expect(controller.gate.forbidden.Load() >= 3, "too few have come") })
		resume()

		w.changeRoute(w.steady.anchor)
		w.awaitGone(&corev1.Namespace{ObjectMeta: named("", team.name)})
		w.settle()
		// Seven objects that back off stay under half of this. A hot loop has the namespace controller's 5 s of grace to pass it.
		refused := controller.gate.forbidden.Load()
		require.Less(w, float64(refused), 150+2*time.Since(started).Seconds())
		w.Logf("%d writes were refused", refused)

		// Nothing that is remembered of the old namespace harms a new one of its name.
		w.play(w.scenario()[:1])
		w.settle()
	})
}

func TestGatewayIsRecreatedUnderItsName(t *testing.T) {
	eachSeed(t, func(w *world) {
		controller := w.begin()
		edge := w.addGateway(w.addTeam("team"), "edge")
		w.converge()
		recreate := func() { w.recreate(edge, metav1.DeletePropagationBackground) }
		ways := []step{
			recreate,
			func() { w.recreate(edge, metav1.DeletePropagationForeground) },
			func() { recreate(); recreate(); recreate() },
			// The controller sees one Gateway change its UID.
			func() { w.unseen(controller, recreate) },
			func() { controller.end(syscall.SIGTERM); recreate(); controller.start(w) },
		}
		shuffle(w.random, ways)
		for _, way := range ways {
			way()
			w.converge()
		}
		w.settle()
	})
}
