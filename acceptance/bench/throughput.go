package main

import (
	"context"
	"fmt"
	"log"
	"regexp"
	"strconv"
	"time"

	"github.com/gatewright/gatewright/acceptance/internal/rig"
)

// contestant is one proxy with one configuration.
type contestant struct {
	name   string
	routes int
	port   int32
	start  func(ctx context.Context, port int32, routes int) (rig.Process, error)

	rig.Process
	rates  series
	memory float64
}

func measureThroughput(ctx context.Context, r *stand) ([]table, error) {
	small, err := r.newGateway(ctx, "small", gatewrightClass, 8001)
	if err != nil {
		return nil, err
	}
	gatewright := func(g *gateway, routes int) *contestant {
		return &contestant{name: "Gatewright", routes: routes, port: g.port, start: func(ctx context.Context, _ int32, routes int) (rig.Process, error) {
			if err := r.grow(ctx, g, routes); err != nil {
				return rig.Process{}, err
			}
			return r.startProxy(ctx, g, r.proxyCore)
		}}
	}
	var (
		ours, oursLarge = gatewright(small, 1), gatewright(r.large, r.routes)
		traefik         = &contestant{name: "Traefik", routes: 1, port: 8002, start: r.startTraefikFromFile}
		traefikLarge    = &contestant{name: "Traefik", routes: r.routes, port: 8003, start: r.startTraefikFromFile}
		haproxy         = &contestant{name: "HAProxy", routes: 1, port: 8004, start: r.startHAProxy}
		haproxyLarge    = &contestant{name: "HAProxy", routes: r.routes, port: 8005, start: r.startHAProxy}
		all             = []*contestant{oursLarge, ours, traefik, traefikLarge, haproxy, haproxyLarge}
	)
	if err := r.race(ctx, all); err != nil {
		return nil, err
	}

	figures := table{{"Proxy", "Routes", "Requests a second", "Peak memory, MiB"}}
	for _, c := range []*contestant{ours, traefik, haproxy, oursLarge, traefikLarge, haproxyLarge} {
		figures = append(figures, []string{c.name, strconv.Itoa(c.routes), c.rates.format(0), fmt.Sprintf("%.0f", c.memory)})
	}
	return []table{figures, {
		targetHeading,
		atLeast("Throughput over Traefik's, 1 route", ours.rates.over(traefik.rates).median(), 1.2),
		noTarget("Throughput over HAProxy's, 1 route", ours.rates.over(haproxy.rates).median()),
		atMost("Memory over Traefik's, 1 route", ours.memory/traefik.memory, 1.0/3),
		atLeast(fmt.Sprintf("Throughput with %d routes over that with 1", r.routes), oursLarge.rates.over(ours.rates).median(), 0.9),
		atMost(fmt.Sprintf("Memory with %d routes, MiB", r.routes), oursLarge.memory, 60),
	}}, nil
}

// race loads each contestant in turn, round after round, so that all meet the same noise.
func (r *stand) race(ctx context.Context, all []*contestant) (err error) {
	for _, c := range all {
		if c.Process, err = c.start(ctx, c.port, c.routes); err != nil {
			return err
		}
		defer c.Stop()
		if err := route(c.routes-1).await(ctx, c.port, 100*time.Millisecond); err != nil {
			return err
		}
		// To warm its connections and its heap.
		if _, err := r.wrk(ctx, c.port, time.Second); err != nil {
			return err
		}
	}
	for round := range r.rounds {
		log.Printf("throughput, round %d of %d", round+1, r.rounds)
		if err := settle(ctx); err != nil {
			return err
		}
		for _, c := range all {
			rate, err := r.wrk(ctx, c.port, r.duration)
			if err != nil {
				return fmt.Errorf("%s with %d routes: %w", c.name, c.routes, err)
			}
			c.rates = append(c.rates, rate)
			if c.memory, err = peakMiB(c.Process); err != nil {
				return err
			}
		}
	}
	return nil
}

var (
	wrkRate     = regexp.MustCompile(`Requests/sec:\s+([\d.]+)`)
	wrkFailures = regexp.MustCompile(`Non-2xx|Socket errors`)
)

// wrk returns requests a second. A failed request voids the run, since errors are cheap to serve.
func (r *stand) wrk(ctx context.Context, port int32, duration time.Duration) (float64, error) {
	text, err := rig.Output(ctx, pinned(r.loadCores, "wrk", "--threads", "1", "--connections", "64", "--timeout", "10s",
		"--duration", strconv.Itoa(int(duration.Seconds())), "--header", "Host: "+route(0).host(), route(0).url(port))...)
	if err != nil {
		return 0, err
	}
	rate := wrkRate.FindStringSubmatch(text)
	if rate == nil || wrkFailures.MatchString(text) {
		return 0, fmt.Errorf("requests failed: %s", text)
	}
	return strconv.ParseFloat(rate[1], 64)
}
