package faults

import (
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
)

// Each process gets one write, so every write of the scenario is some process's last.
func TestControllerKilledAfterEveryWrite(t *testing.T) {
	eachSeed(t, func(w *world) {
		controller := w.begin(noElection)
		controller.gate.inject(afterWrites(func() int { return 1 }, controller.kill))
		stages := w.scenario()
		w.play(stages)
		w.settle()
		w.Logf("killed %d times", controller.kills.Load())
		require.Greater(w, int(controller.kills.Load()), 2*len(stages))
	})
}

// Here a process also dies with what it remembers of its earlier writes.
func TestControllerKilledAfterSomeWrites(t *testing.T) {
	eachSeed(t, func(w *world) {
		controller, random := w.begin(noElection), w.fork()
		controller.gate.inject(afterWrites(func() int { return 2 + random.IntN(7) }, controller.kill))
		w.play(w.scenario())
		w.settle()
		w.Logf("killed %d times", controller.kills.Load())
		require.Positive(w, controller.kills.Load())
	})
}

// firstWrites is fewer than the scenario's first stage needs.
const firstWrites = 6

func TestStandbyTakesOverFromAKilledLeaderAndAStoppedOne(t *testing.T) {
	eachSeed(t, func(w *world) {
		first, second := w.begin(), w.addReplica()
		w.converge()
		require.Empty(w, second.gate.written(), "the standby wrote")

		stages := w.scenario()
		first.gate.inject(afterWrite(1+w.random.IntN(firstWrites), func() { first.end(syscall.SIGKILL) }))
		w.play(stages[:3])
		require.Equal(w, []*replica{second}, w.running())

		written := len(first.gate.written())
		first.start(w)
		w.play(stages[3:4])
		require.Len(w, first.gate.written(), written, "the old leader wrote as a standby")

		run(stages[4])
		second.end(syscall.SIGTERM)
		w.converge()
		w.play(stages[5:])
		w.settle()
	})
}

// With no Lease to lose, the one process must come through.
func TestAPIServerKilledAndRestarted(t *testing.T) {
	eachSeed(t, func(w *world) {
		stages := w.scenario()
		w.restartAPIServerDuring(w.begin(noElection), stages[0])
		w.play(stages[1:])
		w.settle()
	})
}

func TestAPIServerKilledUnderALeader(t *testing.T) {
	eachSeed(t, func(w *world) {
		controller := w.begin()
		// A long outage costs it the Lease.
		controller.mayGiveUp.Store(true)
		w.restartAPIServerDuring(controller, w.scenario()[0])
		w.settle()
		w.Logf("the controller gave up %d times", controller.giveUp.Load())
	})
}

func (w *world) restartAPIServerDuring(controller *replica, stage []step) {
	reached, killed := make(chan struct{}), make(chan struct{})
	controller.gate.inject(afterWrite(1+w.random.IntN(firstWrites), func() { close(reached); <-killed }))
	run(stage)
	w.await("the fatal write", func() error { return expect(closed(reached), "it has not come") })

	restart := w.killAPIServer()
	controller.gate.close()
	close(killed)
	w.awaitTraffic()
	restart()
	// The controller's watches have yet to come back, and so miss these.
	w.changeRoute(w.steady.anchor)
	w.rotateCertificate(w.steady.team)
	w.rotateCredential()
	controller.gate.open(w)
	w.converge()
}
