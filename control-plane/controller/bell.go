package controller

import (
	"context"
	"errors"
	"sync/atomic"

	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

type queue = workqueue.TypedRateLimitingInterface[reconcile.Request]

// bell is a source of requests that come from no watch. On a standby it is
// silent, which loses nothing: a new leader starts with a pass over everything.
type bell struct {
	// synced holds the reconciler's first pass back until it is closed.
	synced <-chan struct{}
	queue  atomic.Pointer[queue]
	ctx    context.Context
}

func (b *bell) Start(ctx context.Context, q queue) error {
	b.ctx = ctx
	b.queue.Store(&q)
	return nil
}

func (b *bell) WaitForSync(ctx context.Context) error {
	return waitFor(ctx, b.synced)
}

// lifetime ends with the reconciler. It is for use within a pass, and after.
func (b *bell) lifetime() context.Context { return b.ctx }

func (b *bell) String() string { return "the controller's own events" }

func (b *bell) ring(affected requests) {
	if q := b.queue.Load(); q != nil {
		enqueue(*q, affected)
	}
}

// enqueue lets a change that spreads to many objects give way to the work on any one.
func enqueue(q queue, affected requests) {
	if ranked, ok := q.(priorityqueue.PriorityQueue[reconcile.Request]); ok && len(affected) > 1 {
		ranked.AddWithOpts(priorityqueue.AddOpts{Priority: new(handler.LowPriority)}, affected...)
		return
	}
	for _, request := range affected {
		q.Add(request)
	}
}

// waitFor takes a cancellation for a shutdown, which is no failure.
func waitFor(ctx context.Context, done <-chan struct{}) error {
	select {
	case <-done:
	case <-ctx.Done():
		if err := ctx.Err(); !errors.Is(err, context.Canceled) {
			return err
		}
	}
	return nil
}
