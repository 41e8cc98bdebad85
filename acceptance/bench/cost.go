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

func measureController(ctx context.Context, o options) ([]table, error) {
	like, err := takeSample(ctx, o)
	if err != nil {
		return nil, err
	}
	var costs []cost
	for _, size := range o.gateways {
		log.Printf("measuring the controller with %d Gateways", size)
		c := cost{size: size}
		for round := range o.fleetsOf(size) {
			if err := c.measure(ctx, o, round, like); err != nil {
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
func (c *cost) measure(ctx context.Context, o options, round int, like sample) (err error) {
	f, err := newFleet(ctx, o, fmt.Sprintf("controller%d", round), c.size)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, f.stop()) }()
	if err := c.provision(ctx, o, f, round, like); err != nil || round > 0 {
		return err
	}
	for _, step := range []func() error{
		func() error { one, err := f.addOne(ctx); c.oneMore = len(one.writes); return err },
		func() (err error) { c.repairs, err = f.timeRepairs(ctx); return err },
		func() (err error) { c.spread, err = f.timeSpread(ctx); return err },
		func() error { return c.restartAndIdle(ctx, f) },
		func() error { return c.addUnrelated(ctx, f) },
	} {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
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
	if err = errors.Join(err, settle(ctx)); err == nil {
		c.noisyPeakMiB, err = f.notePeak()
	}
	if err = errors.Join(err, f.restart(ctx, "third")); err == nil {
		c.noisyRestartMiB, err = f.notePeak()
	}
	return err
}
