package telemetry

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/gatewright/gatewright/data-plane/routing"
)

// RouteName identifies a route.
type RouteName struct {
	Kind            routing.RouteKind
	Namespace, Name string
}

// Route counts one route's traffic by backend. It has no series until it has traffic.
//
// These series bypass the Prometheus registry, which builds all of a scrape in
// memory: for thousands of routes that would be more than the proxy otherwise holds.
type Route struct {
	RouteName
	users int // Guarded by Metrics.mu.

	mu     sync.Mutex
	series []series
}

type series struct {
	backend string
	// classes counts responses from 1xx to 5xx.
	classes           [5]uint64
	busy              time.Duration
	connected, failed uint64
}

// Acquire returns a route's counters, which last until each Acquire has had its Release.
func (m *Metrics) Acquire(name RouteName) *Route {
	m.mu.Lock()
	defer m.mu.Unlock()
	route := m.routes[name]
	if route == nil {
		route = &Route{RouteName: name}
		m.routes[name] = route
	}
	route.users++
	return route
}

// Release undoes an Acquire.
func (m *Metrics) Release(route *Route) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if route.users--; route.users == 0 {
		delete(m.routes, route.RouteName)
	}
}

// Keep drops the series of all other backends.
func (r *Route) Keep(backends []string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.series = slices.DeleteFunc(r.series, func(s series) bool { return s.backend != "" && !slices.Contains(backends, s.backend) })
}

// Request counts a response. The backend is empty if there was none.
func (r *Route) Request(backend string, status int, took time.Duration) {
	r.mu.Lock()
	defer r.mu.Unlock()
	s := r.of(backend)
	s.classes[min(max(status/100, 1), len(s.classes))-1]++
	s.busy += took
}

// Connection counts a TLS or TCP connection, or a UDP session.
func (r *Route) Connection(backend string, connected bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if connected {
		r.of(backend).connected++
	} else {
		r.of(backend).failed++
	}
}

func (r *Route) of(backend string) *series {
	for i := range r.series {
		if r.series[i].backend == backend {
			return &r.series[i]
		}
	}
	r.series = append(r.series, series{backend: backend})
	return &r.series[len(r.series)-1]
}

// sample writes one value of a series, unless it is zero. More is further labels.
type sample func(more string, value float64)

var routeFamilies = []struct {
	name, help string
	samples    func(*series, sample)
}{
	{"requests_total", "HTTP and gRPC requests, by the class of their status.", func(s *series, write sample) {
		for i, code := range [...]string{`,code="1xx"`, `,code="2xx"`, `,code="3xx"`, `,code="4xx"`, `,code="5xx"`} {
			write(code, float64(s.classes[i]))
		}
	}},
	{"request_seconds_total", "Time spent on HTTP and gRPC requests.", func(s *series, write sample) {
		write("", s.busy.Seconds())
	}},
	{"connections_total", "TLS and TCP connections and UDP sessions, by whether they reached a backend.", func(s *series, write sample) {
		write(`,result="connected"`, float64(s.connected))
		write(`,result="failed"`, float64(s.failed))
	}},
}

func (m *Metrics) writeRoutes(out io.Writer) {
	m.mu.Lock()
	routes := slices.Collect(maps.Values(m.routes))
	m.mu.Unlock()
	var copied []series
	for _, family := range routeFamilies {
		fmt.Fprintf(out, "# HELP %[1]s%[2]s %[3]s\n# TYPE %[1]s%[2]s counter\n", prefix, family.name, family.help)
		for _, route := range routes {
			// A slow scraper must not hold a lock that requests need.
			route.mu.Lock()
			copied = append(copied[:0], route.series...)
			route.mu.Unlock()
			for i := range copied {
				family.samples(&copied[i], func(more string, value float64) {
					if value != 0 {
						// Go and Prometheus quote Kubernetes names alike.
						fmt.Fprintf(out, "%s%s{route_kind=%q,route_namespace=%q,route=%q,backend=%q%s} %v\n",
							prefix, family.name, route.Kind, route.Namespace, route.Name, copied[i].backend, more, value)
					}
				})
			}
		}
	}
}
