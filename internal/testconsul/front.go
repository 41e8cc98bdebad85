package testconsul

import (
	"context"
	"crypto/tls"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
)

// Front stands between the code under test and Consul.
type Front struct {
	// Address is the host and port to give to the code under test.
	Address string

	next http.Handler

	mu        sync.Mutex
	requests  []string
	waiting   map[*http.Request]context.CancelFunc
	intercept Interceptor
}

// Interceptor may answer a request in Consul's place, and says whether it did.
type Interceptor func(http.ResponseWriter, *http.Request) bool

// Down closes every connection unanswered.
func Down(http.ResponseWriter, *http.Request) bool { panic(http.ErrAbortHandler) }

// Silent answers nothing, until the client gives up.
func Silent(_ http.ResponseWriter, r *http.Request) bool {
	// The server notices a closed connection only once the body is read.
	_, _ = io.Copy(io.Discard, r.Body)
	<-r.Context().Done()
	panic(http.ErrAbortHandler)
}

// Refuse answers the requests that start so, such as "PUT /v1/config", with an error.
func Refuse(prefix string, code int, body string) Interceptor {
	return func(w http.ResponseWriter, r *http.Request) bool {
		refused := strings.HasPrefix(describe(r), prefix)
		if refused {
			http.Error(w, body, code)
		}
		return refused
	}
}

// Intercept shows all further requests to an Interceptor, or to none if it is nil.
// It breaks off the blocking queries that are waiting.
func (f *Front) Intercept(intercept Interceptor) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.intercept = intercept
	for _, cancel := range f.waiting {
		cancel()
	}
}

// Requests lists all so far, as "GET /v1/catalog/nodes".
func (f *Front) Requests() []string {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Clone(f.requests)
}

// Writes lists the Requests that are not reads.
func (f *Front) Writes() []string {
	return slices.DeleteFunc(f.Requests(), func(request string) bool { return strings.HasPrefix(request, http.MethodGet) })
}

// Waiting counts the blocking queries that are open.
func (f *Front) Waiting() int {
	f.mu.Lock()
	defer f.mu.Unlock()
	return len(f.waiting)
}

func (f *Front) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	r = r.WithContext(ctx)

	f.mu.Lock()
	f.requests = append(f.requests, describe(r))
	intercept := f.intercept
	if r.URL.Query().Has("index") {
		if f.waiting == nil {
			f.waiting = map[*http.Request]context.CancelFunc{}
		}
		f.waiting[r] = cancel
	}
	f.mu.Unlock()
	defer func() {
		f.mu.Lock()
		defer f.mu.Unlock()
		delete(f.waiting, r)
	}()

	if intercept == nil || !intercept(w, r) {
		f.next.ServeHTTP(w, r)
	}
}

func describe(r *http.Request) string { return r.Method + " " + r.URL.Path }

// serve returns the address of a server on loopback, whose requests end with the test.
func serve(t testing.TB, handler http.Handler, certificate *tls.Certificate) string {
	server := httptest.NewUnstartedServer(handler)
	server.Config.BaseContext = func(net.Listener) context.Context { return t.Context() }
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	if certificate == nil {
		server.Start()
	} else {
		server.TLS = &tls.Config{Certificates: []tls.Certificate{*certificate}}
		server.StartTLS()
	}
	t.Cleanup(server.Close)
	return server.Listener.Addr().String()
}
