package httpproxy

import (
	"context"
	"errors"
	"net/http"

	"github.com/gatewright/gatewright/data-plane/internal/upstream"
	"github.com/gatewright/gatewright/data-plane/routing"
)

var errOverloaded = errors.New("it answered 502, 503 or 504")

// RoundTrip sends a request to the backend's endpoints until one takes it.
func (x *exchange) RoundTrip(out *http.Request) (*http.Response, error) {
	backend, ctx := x.decision.Backend, out.Context()
	if backend.Broken() {
		return nil, upstream.ErrBrokenTLS
	}
	http2 := x.usesHTTP2(backend, out)
	err, repeated := upstream.ErrNoEndpoints, false
	for endpoint := range backend.Tries() {
		if x.endpoint != "" {
			x.handler.Metrics.Retries.Inc()
			// The transport may still be reading the request of the last try.
			out = out.Clone(ctx)
		}
		if x.body != nil && !x.body.attach(out) {
			break
		}
		x.endpoint = endpoint.Address
		var response *http.Response
		if response, err = backend.Send(out, endpoint, http2); err == nil { //nolint:bodyclose // ReverseProxy closes it.
			if response.StatusCode >= http.StatusBadGateway && response.StatusCode <= http.StatusGatewayTimeout {
				backend.Failed(endpoint, errOverloaded)
			} else {
				endpoint.Succeeded()
			}
			return response, nil
		}
		if cause := context.Cause(ctx); cause != nil {
			if errors.Is(cause, errTimeout) {
				backend.Failed(endpoint, cause)
			}
			return nil, cause
		}
		if x.body != nil && x.body.broken() {
			return nil, clientError{errBody}
		}
		backend.Failed(endpoint, err)
		if !neverArrived(err) {
			// Only once: the request itself may be what kills the endpoint.
			if repeated || !isSafe(out.Method) {
				break
			}
			repeated = true
		}
	}
	return nil, err
}

// usesHTTP2 is false for an upgrade, which only HTTP/1.1 has.
func (x *exchange) usesHTTP2(backend *upstream.Backend, out *http.Request) bool {
	return (backend.H2C || x.decision.Route.Kind == routing.GRPCRoute) && len(out.Header["Upgrade"]) == 0
}

// neverArrived reports whether the backend cannot have seen the request.
func neverArrived(err error) bool {
	_, unsent := errors.AsType[upstream.ConnectError](err)
	// net/http does not export this one, and itself retries it only for some methods.
	return unsent || err.Error() == "http: server closed idle connection"
}

func isSafe(method string) bool {
	return method == http.MethodGet || method == http.MethodHead || method == http.MethodOptions
}
