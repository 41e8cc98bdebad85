package faults

import (
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"path"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/stretchr/testify/require"
	"k8s.io/client-go/rest"
)

// A fault stands between a request and the API server. Its error cuts the request off.
type fault func(r *http.Request, server http.RoundTripper) (*http.Response, error)

// gate is one replica's way to the API server. It adds no credential, so the chart's RBAC holds.
type gate struct {
	address  string
	upstream http.RoundTripper
	server   *http.Server
	watches  watches
	// forbidden counts the writes that the API server itself refused with 403.
	forbidden atomic.Int32

	mu     sync.Mutex
	fault  fault
	writes []string
	// exposed counts the writes that a fault has in hand.
	exposed sync.WaitGroup
}

func (w *world) newGate(address string) *gate {
	upstream, err := rest.TransportFor(rest.AnonymousClientConfig(cluster.Config))
	require.NoError(w, err)
	g := &gate{address: address, upstream: upstream}
	g.open(w)
	w.Cleanup(g.close)
	return g
}

func (g *gate) open(w *world) {
	target, err := url.Parse(cluster.Config.Host)
	require.NoError(w, err)
	listener, err := new(net.ListenConfig).Listen(w.ctx, "tcp", g.address)
	require.NoError(w, err)
	silent := log.New(io.Discard, "", 0)
	g.server = &http.Server{ErrorLog: silent, Handler: &httputil.ReverseProxy{
		Rewrite:   func(r *httputil.ProxyRequest) { r.SetURL(target) },
		Transport: g, FlushInterval: -1, ErrorLog: silent,
		ErrorHandler: func(http.ResponseWriter, *http.Request, error) { panic(http.ErrAbortHandler) },
	}}
	go g.server.ServeTLS(listener, folder.Path("apiserver.crt"), folder.Path("apiserver.key")) //nolint:errcheck // It serves until it is closed.
}

// close drops the connections and refuses new ones, as a dead API server does.
func (g *gate) close() { _ = g.server.Close() }

// inject replaces the fault.
func (g *gate) inject(f fault) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.fault = f
}

// heal ends the fault, and returns once it can strike no more writes.
func (g *gate) heal() {
	g.inject(nil)
	g.exposed.Wait()
}

// written lists the writes that were tried.
func (g *gate) written() []string {
	g.mu.Lock()
	defer g.mu.Unlock()
	return slices.Clone(g.writes)
}

func (g *gate) RoundTrip(r *http.Request) (*http.Response, error) {
	g.mu.Lock()
	fault := g.fault
	if isWrite(r) {
		g.writes = append(g.writes, r.Method+" "+r.URL.Path)
		if fault != nil {
			g.exposed.Add(1)
			defer g.exposed.Done()
		}
	}
	g.mu.Unlock()
	server := roundTripper(func(r *http.Request) (*http.Response, error) {
		response, err := g.watches.pass(r, g.upstream)
		if err == nil && response.StatusCode == http.StatusForbidden && isWrite(r) {
			g.forbidden.Add(1)
		}
		return response, err
	})
	if fault == nil {
		return server(r)
	}
	return fault(r, server)
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

// isWrite leaves out Leases, Events and the reviews, which store nothing.
func isWrite(r *http.Request) bool {
	aside := []string{"leases", "events", "tokenreviews", "selfsubjectaccessreviews"}
	return r.Method != http.MethodGet && !slices.Contains(aside, path.Base(r.URL.Path)) && !slices.Contains(aside, path.Base(path.Dir(r.URL.Path)))
}

func isWatch(r *http.Request) bool { return r.URL.Query().Get("watch") == "true" }
