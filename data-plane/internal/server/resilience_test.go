package server_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gatewright/gatewright/data-plane/internal/testnet"
	"github.com/gatewright/gatewright/data-plane/routing"
	"github.com/gatewright/gatewright/data-plane/routing/stream"
)

// traffic sends requests on every protocol, with and without keep-alive, and fails the test if one fails.
type traffic struct {
	t        *testing.T
	answered []atomic.Int64
	stop     func()
}

func (p *proxy) traffic(t *testing.T, methods ...string) *traffic {
	var workers sync.WaitGroup
	ctx, cancel := context.WithCancel(t.Context())
	load := &traffic{t: t, answered: make([]atomic.Int64, 2*len(protocols)), stop: func() { cancel(); workers.Wait() }}
	for i := range load.answered {
		c := p.client(protocols[i/2])
		c.DisableKeepAlives = i%2 == 1
		workers.Go(func() {
			for n := 0; ctx.Err() == nil; n++ {
				method := methods[n%len(methods)]
				body := map[string]string{http.MethodPost: "body"}[method]
				if got, err := c.try(c.request(method, "a.test/", strings.NewReader(body))); err != nil || got.Status != 200 || got.Seen.Body != body {
					t.Errorf("%s %s: %d %s %v", protocols[i/2], method, got.Status, got.Text, err)
				}
				load.answered[i].Add(1)
			}
		})
	}
	return load
}

// flow waits until each client has finished the request that it has in flight, and another.
func (load *traffic) flow() {
	until := make([]int64, len(load.answered))
	for i := range until {
		until[i] = load.answered[i].Load() + 2
	}
	for i := range until {
		testnet.Eventually(load.t, "traffic flows", func() bool { return load.answered[i].Load() >= until[i] })
	}
}

// longLived opens a WebSocket, a gRPC stream and a TCP connection.
func (p *proxy) longLived() (echo func(), hangUp func()) {
	p.grpcRoute(to("grpc", "/echo"))
	p.backend("tcp", tcpEcho(p.t))
	p.listener("tcp", routing.Listener{Port: rawPort, Protocol: routing.TCP}, "tcp")
	ws, first := p.webSocket(0)
	call, second := p.grpcStream("/echo/Method")
	conn := dial(p.t, "tcp", p.address(rawPort))
	echo = func() {
		p.t.Helper()
		ws.echoes(p.t, "WebSocket")
		call.echoes(p.t, "gRPC")
		talkOn(conn).echoes(p.t, "TCP")
	}
	echo()
	return echo, func() { _, _, _ = first.Close(), second.Close(), conn.Close() }
}

func TestNothingFailsWhileTheConfigurationChanges(t *testing.T) {
	p := parallel(t)
	addresses := []string{serve(t, echo("a")), serve(t, echo("b"))}
	replace := func(n int) {
		now, before := fmt.Sprint("v", n), fmt.Sprint("v", n-1)
		change := backendAt(now, routing.Backend{H2C: n%2 == 0}, addresses[0])
		change.Routes = routes{now: newRoute(routing.HTTPRoute, now, to(now)), before: nil}
		change.Backends[before], change.Endpoints[before] = nil, nil
		p.apply(change)
	}
	replace(0)
	stillOpen, _ := p.longLived()
	load := p.traffic(t, http.MethodGet, http.MethodPost)
	defer load.stop()
	for n := 1; n <= 4; n++ {
		for _, change := range []func(){
			func() { replace(n) },
			func() {
				p.apply(routing.Config{Endpoints: map[string]*routing.Endpoints{fmt.Sprint("v", n): {Addresses: addresses[1:]}}})
			},
			func() { p.apply(routing.Config{Certificates: certificates{"cert": ca.Issue("a.test")}}) },
			func() { check(t, p.Apply(stream.Update{Whole: true, Config: p.config})) },
			func() {
				p.apply(routing.Config{Routes: routes{"ws": nil, "grpc": nil, "tcp": nil}, Backends: map[string]*routing.Backend{"grpc": nil}})
			},
		} {
			change()
			load.flow()
			stillOpen()
		}
	}
	conn, err := p.client("https").RoundTrip(p.client("https").request(http.MethodGet, "a.test/", nil))
	check(t, err)
	defer conn.Body.Close()
	equal(t, "the last certificate", conn.TLS.PeerCertificates[0].Raw, testnet.Pair(p.config.Certificates["cert"]).Leaf.Raw)
}

func TestNothingFailsWhileBackendsRoll(t *testing.T) {
	// A backend that dies between its headers and its body must fail the request, so these send no body.
	brief := func(http.ResponseWriter, *http.Request) {}
	for _, h2c := range []bool{false, true} {
		t.Run(fmt.Sprint("h2c=", h2c), func(t *testing.T) {
			p := parallel(t)
			p.route(to("web"))
			old := newBackend(t, brief)
			old.Start()
			p.apply(backendAt("web", routing.Backend{H2C: h2c}, old.Listener.Addr().String()))
			load := p.traffic(t, http.MethodGet)
			defer load.stop()
			for range 5 {
				next := newBackend(t, brief)
				next.Start()
				p.apply(backendAt("web", routing.Backend{H2C: h2c}, old.Listener.Addr().String(), next.Listener.Addr().String()))
				load.flow()
				// The pod is gone before the proxy hears of it.
				check(t, old.Config.Close())
				load.flow()
				old = next
			}
		})
	}
}

func TestARefusedRequestGoesToAnotherEndpointWithItsBody(t *testing.T) {
	p := parallel(t)
	p.route(to("web"))
	body := strings.Repeat("x", 1<<20)
	for _, h2c := range []bool{false, true} {
		p.apply(backendAt("web", routing.Backend{H2C: h2c}, p.refusing(0), p.refusing(1), serve(t, echo("good"))))
		for _, protocol := range protocols {
			equal(t, protocol, p.client(protocol).post("a.test/", body).Seen.Body == body, true)
		}
	}
}

func TestOnlySafeRequestsAreRepeatedAndOnlyOnce(t *testing.T) {
	p := parallel(t)
	var tries atomic.Int32
	dying := func(http.ResponseWriter, *http.Request) { tries.Add(1); panic(http.ErrAbortHandler) }
	p.backend("web", serve(t, dying), serve(t, dying), serve(t, dying))
	p.route(to("web"))
	for method, want := range map[string]int32{"POST": 1, "DELETE": 1, "GET": 2} {
		equal(t, method, p.send(method+" /").Status, http.StatusBadGateway)
		equal(t, method+" tries", tries.Swap(0), want)
	}
}

func TestAnotherTryUsesEndpointsThatCameMeanwhile(t *testing.T) {
	p := parallel(t)
	replacement := backendAt("web", routing.Backend{}, serve(t, echo("new")))
	p.backend("web", serve(t, func(http.ResponseWriter, *http.Request) {
		_ = p.Apply(stream.Update{Config: replacement})
		panic(http.ErrAbortHandler)
	}))
	p.route(to("web"))
	equal(t, "answer", p.send("GET /").outcome(), "new")
}

func TestARepeatedRequestHasItsWholeBodyOrIsNotSent(t *testing.T) {
	p := parallel(t)
	var die atomic.Bool
	once := func(w http.ResponseWriter, r *http.Request) {
		if die.Swap(false) {
			see("", r)
			panic(http.ErrAbortHandler)
		}
		echo("second")(w, r)
	}
	p.route(to("web"))
	for _, h2c := range []bool{false, true} {
		for size, want := range map[int]string{64 << 10: "second 65536", 64<<10 + 1: "502 0"} {
			p.apply(backendAt("web", routing.Backend{H2C: h2c}, serve(t, once), serve(t, once)))
			die.Store(true)
			c := p.client("http/1.1")
			got := c.do(c.request(http.MethodGet, "a.test/", strings.NewReader(strings.Repeat("x", size))))
			equal(t, fmt.Sprint("h2c: ", h2c), fmt.Sprint(got.outcome(), " ", len(got.Seen.Body)), want)
		}
	}
}

func TestAnEndpointThatKeepsFailingIsAvoidedUnlessItIsTheLast(t *testing.T) {
	p := parallel(t)
	failing := serve(t, func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusServiceUnavailable) })
	p.backend("web", failing, serve(t, echo("good")))
	p.route(to("web"))
	c, counts := p.client("http/1.1"), map[string]int{}
	for range 20 {
		counts[c.get("a.test/").outcome()]++
	}
	equal(t, "answers", counts, map[string]int{"503": 3, "good": 17})
	p.backend("web", failing)
	got := c.get("a.test/")
	equal(t, "the backend's own answer", fmt.Sprint(got.Status, got.Text), "503")
}

func TestNothingFailsWhileTheProxyDrains(t *testing.T) {
	p := parallel(t)
	p.echoing("web")
	p.route(to("web"))
	load := p.traffic(t, http.MethodGet, http.MethodPost)
	defer load.stop()
	load.flow()
	go p.Drain(time.Hour, 0)
	testnet.Eventually(t, "it is not ready", func() bool { return p.admin("/readyz").Code == 503 })
	for range 5 {
		load.flow()
	}
	conn := dial(t, "tcp", p.address(httpPort))
	fmt.Fprint(conn, "GET / HTTP/1.1\r\nHost: a.test\r\n\r\n")
	equal(t, "asks to close", strings.Contains(string(testnet.Must(io.ReadAll(conn))), "Connection: close"), true)
}

func TestDrainingWaitsForWhatIsOpen(t *testing.T) {
	p := parallel(t)
	stillOpen, hangUp := p.longLived()
	idle := dial(t, "tcp", p.address(httpPort))
	fmt.Fprint(idle, "GET / HTTP/1.1\r\nHost: a.test\r\n\r\n")
	testnet.Must(idle.Read(make([]byte, 1)))
	drained := make(chan struct{})
	go func() { p.Drain(0, time.Hour); close(drained) }()
	equal(t, "an idle connection is closed", closes(idle), true)
	listen(t, p.address(httpPort))
	stillOpen()
	hangUp()
	<-drained
}

func TestDrainingEndsAtItsTimeout(t *testing.T) {
	p := parallel(t)
	say, _ := p.webSocket(0)
	p.Drain(0, 10*time.Millisecond)
	if _, err := say("hello"); err == nil {
		t.Error("the WebSocket is still open")
	}
}
