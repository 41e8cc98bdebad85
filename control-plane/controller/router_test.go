package controller_test

import (
	"errors"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/gatewright/gatewright/data-plane/routing"
	"github.com/gatewright/gatewright/gateways"
	"github.com/gatewright/gatewright/helm"
	tc "github.com/gatewright/gatewright/internal/testcluster"
)

func TestAGatewayCannotChooseAnotherWayOfRoutingThanItsClasses(t *testing.T) {
	f := newRoutingFixture(t)
	f.upgrade(func(v *helm.Values) { v.Gateway.AllowedOverrides = []string{"dataplane"} })
	e := f.running("edge")
	e.configure(gateways.Settings{Dataplane: "custom"})
	e.invalid("builtin class cannot choose custom")

	f.upgrade(func(v *helm.Values) { v.Gateway.Dataplane = "custom" })
	e.configure(gateways.Settings{Dataplane: "builtin"})
	e.invalid("custom class cannot choose builtin")
}

func TestProxiesGetEndpointsWhileTheirClassIsMissing(t *testing.T) {
	f := newRoutingFixture(t)
	e := f.running("edge")
	p := e.proxy()
	f.must(f.Delete(t.Context(), f.gatewayClass()))
	f.Put(t, f.team, backend+httpRoute)
	p.serves(hasEndpoints("10.1.0.1:8080"))

	e.change(inClass("typo"))
	f.restart()
	f.Put(t, f.team, strings.ReplaceAll(backend, "10.1.0.1", "10.1.0.2")+httpRoute)
	p.serves(hasEndpoints("10.1.0.2:8080"))
}

func TestASecretThatCannotBeReadIsNotAskedForWithEachChange(t *testing.T) {
	f := newStoppedFixture(t).withStream()
	var reads atomic.Int32
	var failing atomic.Bool
	f.config = tc.Intercept(f.config, func(request *http.Request, next http.RoundTripper) (*http.Response, error) {
		if strings.HasSuffix(request.URL.Path, "/secrets/cert") && failing.Load() {
			reads.Add(1)
			return nil, errors.New("the key service is down")
		}
		return next.RoundTrip(request)
	})
	f.start()
	p := f.running("edge", withHTTPS).proxy()
	p.serves(func(routing.Config) error { return nil })
	failing.Store(true)
	key := f.putCertificate("cert")
	tc.Eventually(t, func() error { return same(reads.Load() > 0, true) })

	// Some change must pass with no read at all: only a retry's timer brings one.
	last := byte('0')
	tc.Eventually(t, func() error {
		last = '1' + (last-'0')%9
		before, address := reads.Load(), "10.1.1."+string(last)
		f.Put(t, f.team, strings.ReplaceAll(backend, "10.1.0.1", address)+httpRoute)
		p.serves(hasEndpoints(address + ":8080"))
		return same(reads.Load(), before)
	})
	failing.Store(false)
	p.serves(hasKey(key))
}

func TestCopiesPassOverNamespacesThatAreNotWatched(t *testing.T) {
	f := newFixture(t)
	f.Namespace(t)
	f.running("edge")
	f.must(same(f.logged("unknown namespace"), nil))
}
