package faults

import (
	"errors"
	"time"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// converge waits until the cluster and the proxies match the model. New Gateways then get traffic.
func (w *world) converge() {
	w.Helper()
	w.await("the cluster to match the model", w.check)
	for _, g := range w.gateways {
		if g.stop == nil {
			g.stop = w.startTraffic(g)
		}
	}
}

// settle converges and ends the faults. The controller must then look at every Gateway
// again without a write. A retry may trail the last fault, so it gets a few tries.
func (w *world) settle() {
	w.Helper()
	w.converge()
	for _, r := range w.replicas {
		r.gate.heal()
	}
	var writes []string
	for range 5 {
		if writes = w.writesOfAnotherLook(); len(writes) == 0 {
			break
		}
	}
	require.Empty(w, writes, "the controller keeps writing")
	w.converge()
	w.awaitTraffic()
}

func (w *world) writesOfAnotherLook() (writes []string) {
	before := map[*replica]int{}
	for _, r := range w.replicas {
		before[r] = len(r.gate.written())
	}
	const passes = "controller_runtime_reconcile_total"
	var start metrics
	w.await("metrics", func() (err error) { start, err = w.scrapeReplicas(); return err })
	touch := func(object client.Object) {
		w.patch(object, "user", types.MergePatchType, `{"metadata":{"annotations":{"example.com/touched":"%d"}}}`, w.next())
	}
	for _, g := range w.gateways {
		touch(g.anchor.object())
		touch(g.object())
	}
	w.await("the controller to go idle", func() error {
		now, err := w.scrapeReplicas()
		return errors.Join(err,
			expect(now.sum(passes) >= start.sum(passes)+float64(len(w.gateways)), "it has not looked at each Gateway"),
			expect(now.sum("workqueue_depth")+now.sum("controller_runtime_active_workers") == 0, "it is at work"))
	})
	// No event marks an absence. A loop through the API server would show well within this.
	pause(w.ctx, 300*time.Millisecond)
	for r, count := range before {
		writes = append(writes, r.gate.written()[count:]...)
	}
	return writes
}
