package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"
)

// provisions are times in seconds, one for each round.
type provisions struct{ clock, server series }

func (t *provisions) add(clock time.Duration, server float64) {
	t.clock, t.server = append(t.clock, clock.Seconds()), append(t.server, server)
}

// provision times the controller on f, in turns with the plain client on a fleet of its own.
func (c *cost) provision(ctx context.Context, o options, f *fleet, round int, like sample) (err error) {
	other, err := newFleet(ctx, o, fmt.Sprintf("plain%d", round), c.size)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, other.stop()) }()
	plain, err := other.plainRunner(ctx, like)
	if err != nil {
		return err
	}
	if err := f.restart(ctx, "first"); err != nil {
		return err
	}
	if _, err := f.audit.next(); err != nil {
		return err
	}
	tally, created := f.audit.tally("gateways"), make(chan error, 1)
	ours := &runner{
		folder: f.Folder,
		start:  func() { go func() { created <- f.createClass(ctx) }() },
		progress: func() (int, time.Time, error) {
			err := tally.gather()
			select {
			case failure := <-created:
				err = errors.Join(err, failure)
			default:
			}
			return len(tally.written), tally.last, err
		},
	}

	own, server, plainServer := cpuSeconds(f.controller), serverSeconds(f.Folder), serverSeconds(other.Folder)
	if err := takeTurns(ctx, c.size, ours, plain); err != nil {
		return err
	}
	finished := tally.last
	if err := errors.Join(settle(ctx), tally.gather()); err != nil {
		return err
	}
	if tally.last != finished {
		return errors.New("the controller wrote again after the last Gateway's status, so its time is not known")
	}
	c.ours.add(ours.ran, serverSeconds(f.Folder)-server)
	c.plain.add(plain.ran, serverSeconds(other.Folder)-plainServer)
	c.cpu = append(c.cpu, cpuSeconds(f.controller)-own)
	log.Printf("the controller took %.2f s, and the plain client %.2f s", ours.ran.Seconds(), plain.ran.Seconds())
	sent := len(writes(tally.requests))
	c.writes, c.reads = max(c.writes, sent), max(c.reads, len(tally.requests)-sent)
	return nil
}

// createClass hands all the waiting Gateways to the controller at once.
func (f *fleet) createClass(ctx context.Context) error {
	return f.Create(ctx, &gatewayv1.GatewayClass{
		ObjectMeta: metav1.ObjectMeta{Name: gatewrightClass}, Spec: gatewayv1.GatewayClassSpec{ControllerName: "gatewright.io/gateway-controller"},
	})
}
