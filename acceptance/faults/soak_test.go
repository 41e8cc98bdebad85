package faults

import (
	"fmt"
	"io"
	"net"
	"slices"
	"testing"
	"time"

	"github.com/prometheus/common/model"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const (
	mebibyte = 1 << 20
	// minRounds gives each quarter a median, however slow the machine.
	minRounds = 12
)

// gauges must stay flat: each may grow by a share of itself, plus some slack in its unit.
var gauges = []struct {
	name         string
	metric       model.LabelValue
	unit         float64
	share, slack float64
}{
	{"goroutines", "go_goroutines", 1, 0, 10},
	{"open files", "process_open_fds", 1, 0, 5},
	// The collector's target follows the live heap, without the sawtooth of the heap itself.
	{"heap target, MiB", "go_memstats_next_gc_bytes", mebibyte, 0, 1},
	{"resident, MiB", "process_resident_memory_bytes", mebibyte, 0.1, 4},
}

func TestSoakLeavesGoroutinesAndMemoryFlat(t *testing.T) {
	eachSeed(t, func(w *world) {
		controller := w.begin()
		programs := map[string]string{"controller": controller.metrics, "proxy": w.kubelet.podOf(w.steady.uid).admin()}
		readings := map[string][]metrics{}
		rounds := 0
		for start := time.Now(); time.Since(start) < *soak || rounds < minRounds; rounds++ {
			w.churn()
			// Every round ends in the same state, so its readings compare.
			for program, address := range programs {
				reading, err := w.scrape(address)
				require.NoError(w, err)
				readings[program] = append(readings[program], reading)
			}
		}
		w.settle()
		w.Logf("%d rounds; the median of each quarter, of which the first warms up:", rounds)
		for _, program := range []string{"controller", "proxy"} {
			for _, gauge := range gauges {
				var medians [4]float64
				for i := range medians {
					medians[i] = median(readings[program][i*rounds/4:(i+1)*rounds/4], gauge.metric) / gauge.unit
				}
				w.Logf("%-10s  %-16s  %6.1f", program, gauge.name, medians)
				assert.Positive(w, medians[1], "the %s has no %s", program, gauge.metric)
				assert.LessOrEqual(w, medians[3], medians[1]*(1+gauge.share)+gauge.slack, "the %s grows: %s", program, gauge.name)
			}
		}
	})
}

// churn uses new names throughout, so that whatever is kept by name piles up.
func (w *world) churn() {
	team := w.addTeam(fmt.Sprint("team-", w.next()))
	var gateways []*gateway
	for range 3 {
		gateways = append(gateways, w.addGateway(team, fmt.Sprint("edge-", w.next())))
	}
	var routes []*route
	for range 20 {
		routes = append(routes, w.addRoute(team, w.steady))
	}
	w.converge()

	abandoned := w.abandonRequests(routes)
	steps := []step{
		func() { w.changeGateway(w.steady) },
		func() { w.changeGateway(gateways[0]) },
		func() { w.tamper(gateways[1]) },
		func() { w.deleteGateway(gateways[2]) },
		func() { w.moveEndpoint(team); w.moveEndpoint(w.steady.team) },
		func() { w.rotateCertificate(w.steady.team) },
	}
	for _, r := range routes[:5] {
		steps = append(steps, func() { w.changeRoute(r) })
	}
	shuffle(w.random, steps)
	w.play([][]step{steps})

	for _, connection := range abandoned {
		require.NoError(w, connection.Close())
	}
	for _, r := range routes {
		w.deleteRoute(r)
	}
	w.deleteGateway(gateways[0])
	w.deleteGateway(gateways[1])
	w.converge()
	w.deleteTeam(team)
	w.routes = only(w.routes, func(r *route) bool { return !r.deleted })
}

// abandonRequests leaves connections to the steady proxy at each point of a request.
func (w *world) abandonRequests(routes []*route) (connections []net.Conn) {
	for _, r := range routes {
		request := "POST / HTTP/1.1\r\nHost: " + r.host() + "\r\nContent-Length: 20\r\n\r\n01234567890123456789"
		for port, text := range map[int]string{httpPort: request[:w.random.IntN(len(request)+1)], httpsPort: ""} {
			connection, err := new(net.Dialer).DialContext(w.ctx, "tcp", net.JoinHostPort(w.kubelet.podOf(w.steady.uid).ip, fmt.Sprint(port)))
			require.NoError(w, err)
			_, err = io.WriteString(connection, text)
			require.NoError(w, err)
			connections = append(connections, connection)
		}
	}
	return connections
}

func median(readings []metrics, name model.LabelValue) float64 {
	var values []float64
	for _, reading := range readings {
		values = append(values, reading.sum(name))
	}
	slices.Sort(values)
	return values[len(values)/2]
}
