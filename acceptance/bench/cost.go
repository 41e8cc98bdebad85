package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"
)

const (
	// peerSize is the number of Gateways at which the slow experiments run too.
	peerSize = 500
	// idleTime is long enough for every watch to be renewed.
	idleTime  = 35 * time.Second
	unrelated = 10000
)

// cost is what the controller took for a number of Gateways.
type cost struct {
	size                            int
	writes, reads, oneMore, restart int
	ours, plain                     provisions
	cpu                             series
	repairs                         series
	spread                          spread
	peakMiB, restartMiB             float64

	// Only at peerSize.
	idleRequests                  int
	noisyPeakMiB, noisyRestartMiB float64
}

// provisions are times in seconds, one for each round.
type provisions struct{ clock, server series }

func (t *provisions) add(clock time.Duration, server float64) {
	t.clock, t.server = append(t.clock, clock.Seconds()), append(t.server, server)
}

func measureController(ctx context.Context, o options) ([]table, error) {
	var costs []cost
	for _, size := range o.gateways {
		log.Printf("measuring the controller with %d Gateways", size)
		c := cost{size: size}
		for round := range o.fleetsOf(size) {
			like, err := c.measure(ctx, o, round)
			if err == nil {
				err = c.timePlainClient(ctx, o, round, like)
			}
			if err != nil {
				return nil, err
			}
		}
		costs = append(costs, c)
	}
	return []table{costFigures(costs), costTargets(costs)}, nil
}

// fleetsOf repeats the short runs, which noise moves most.
func (o options) fleetsOf(size int) int {
	switch {
	case size < peerSize:
		return 3 * o.fleets
	case size > peerSize:
		return 1
	}
	return o.fleets
}

// measure only provisions in the rounds after the first.
func (c *cost) measure(ctx context.Context, o options, round int) (like sample, err error) {
	f, err := newFleet(ctx, o, fmt.Sprintf("controller%d", round), c.size)
	if err != nil {
		return like, err
	}
	defer func() { err = errors.Join(err, f.stop()) }()
	if err := c.provision(ctx, f); err != nil {
		return like, err
	}
	if like, err = c.addOne(ctx, f); err != nil || round > 0 {
		return like, err
	}
	for _, step := range []func() error{
		func() (err error) { c.repairs, err = f.timeRepairs(ctx); return err },
		func() (err error) { c.spread, err = f.timeSpread(ctx); return err },
		func() error { return c.restartAndIdle(ctx, f) },
		func() error { return c.addUnrelated(ctx, f) },
	} {
		if err := step(); err != nil {
			return like, err
		}
	}
	return like, nil
}

// provision starts the clock by creating the class of the waiting Gateways.
func (c *cost) provision(ctx context.Context, f *fleet) error {
	if err := f.restart(ctx, "first"); err != nil {
		return err
	}
	if _, err := f.audit.next(); err != nil {
		return err
	}
	started, own, server := time.Now(), cpuSeconds(f.controller), serverSeconds()
	if err := f.Create(ctx, &gatewayv1.GatewayClass{
		ObjectMeta: metav1.ObjectMeta{Name: gatewrightClass}, Spec: gatewayv1.GatewayClassSpec{ControllerName: "gatewright.io/gateway-controller"},
	}); err != nil {
		return err
	}
	requests, last, err := f.until(ctx, c.size, "gateways")
	c.ours.add(last.Sub(started), serverSeconds()-server)
	c.cpu = append(c.cpu, cpuSeconds(f.controller)-own)
	sent := len(writes(requests))
	c.writes, c.reads = max(c.writes, sent), max(c.reads, len(requests)-sent)
	return err
}

func (c *cost) addOne(ctx context.Context, f *fleet) (sample, error) {
	gateway, err := f.createGateway(ctx, sampleNamespace, "onemore")
	if err != nil {
		return sample{}, err
	}
	requests, _, err := f.until(ctx, 1, "gateways")
	c.oneMore = max(c.oneMore, len(writes(requests)))
	return sample{gateway, writes(requests)}, err
}

func (c *cost) restartAndIdle(ctx context.Context, f *fleet) error {
	if err := f.restart(ctx, "second"); err != nil {
		return err
	}
	requests, _, err := f.until(ctx, 0, "")
	if c.restart = len(writes(requests)); err == nil && c.size == peerSize {
		time.Sleep(idleTime)
		requests, err = f.audit.next()
		c.idleRequests = len(requests)
	}
	if err == nil {
		c.restartMiB, err = f.notePeak()
	}
	c.peakMiB = f.peakMiB
	return err
}

// addUnrelated creates objects under the running controller's watches, and then before a new one's start.
func (c *cost) addUnrelated(ctx context.Context, f *fleet) error {
	if c.size != peerSize {
		return nil
	}
	text := strings.Repeat("x", 1024)
	err := each(unrelated, func(i int) error {
		meta := metav1.ObjectMeta{
			Namespace: f.gateways[i%c.size].Namespace, Name: "unrelated-" + strconv.Itoa(i), Annotations: map[string]string{corev1.LastAppliedConfigAnnotation: text},
		}
		return errors.Join(
			f.Create(ctx, &corev1.Secret{ObjectMeta: meta, StringData: map[string]string{"key": text}}),
			f.Create(ctx, &corev1.ConfigMap{ObjectMeta: meta, Data: map[string]string{"key": text}}),
			f.Create(ctx, &corev1.Pod{ObjectMeta: meta, Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "app", Image: "app"}}}}),
		)
	})
	if err = errors.Join(err, f.restart(ctx, "third")); err == nil {
		c.noisyRestartMiB, err = f.notePeak()
	}
	c.noisyPeakMiB = f.peakMiB
	return err
}
