// Package wakeup tells a loop that there is work, without ever blocking the teller.
package wakeup

import (
	"context"
	"time"
)

// Signal wakes one waiter. Several sends count as one.
type Signal chan struct{}

// New returns a Signal that has not been sent.
func New() Signal { return make(Signal, 1) }

// Send never blocks.
func (s Signal) Send() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// Clear drops a send that the work about to start will cover.
func (s Signal) Clear() {
	select {
	case <-s:
	default:
	}
}

// Wait returns on a send, or when ctx ends.
func (s Signal) Wait(ctx context.Context) {
	select {
	case <-s:
	case <-ctx.Done():
	}
}

// WaitAtMost is Wait with a time limit.
func (s Signal) WaitAtMost(ctx context.Context, limit time.Duration) {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	s.Wait(ctx)
}
