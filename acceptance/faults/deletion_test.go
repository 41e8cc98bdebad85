package faults

import (
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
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
		controller.gate.inject(afterWrite(1+w.random.IntN(2), func() { close(reached); <-deleted }))
		w.addGateway(team, "unfinished")
		w.await("a write", func() error { return expect(closed(reached), "none has come") })
		w.deleteService(edge)
		require.NoError(w, cluster.Delete(w.ctx, &corev1.Secret{ObjectMeta: named(team.name, pullSecret)}))
		w.deleteTeam(team)
		close(deleted)

		w.changeRoute(w.steady.anchor)
		w.awaitGone(&corev1.Namespace{ObjectMeta: named("", team.name)})
		w.settle()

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
