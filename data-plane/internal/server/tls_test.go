package server_test

import (
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"syscall"
	"testing"

	"github.com/gatewright/gatewright/data-plane/internal/testnet"
	"github.com/gatewright/gatewright/data-plane/routing"
)

func secure(hostname string, auth *routing.ClientAuth) routing.Listener {
	return routing.Listener{Port: tlsPort, Protocol: routing.HTTPS, Hostname: hostname, Certificates: []string{"cert"}, ClientAuth: auth}
}

func (p *proxy) handshake(config *tls.Config) error {
	config.RootCAs = ca.Roots
	return tls.Client(dial(p.t, "tcp", p.address(tlsPort)), config).HandshakeContext(p.t.Context())
}

func serveTLS(t *testing.T, config *tls.Config, handler http.HandlerFunc) string {
	backend := newBackend(t, handler)
	backend.TLS, config.NextProtos = config, []string{"h2", "http/1.1"}
	backend.StartTLS()
	return backend.Listener.Addr().String()
}

func TestARequestForAnotherListenerIsMisdirected(t *testing.T) {
	p := parallel(t)
	p.echoing("wild", "exact")
	p.route(to("wild"))
	p.listener("b", secure("b.test", nil), "exact")
	for names, want := range map[string]string{
		"a.test a.test": "wild", "a.test c.test": "wild", "b.test b.test": "exact", "a.test b.test": "421", "b.test a.test": "421", "a.test other": "404",
	} {
		serverName, host, _ := strings.Cut(names, " ")
		c := p.client("h2")
		c.TLSClientConfig.ServerName = serverName
		equal(t, names, c.get(host+"/").outcome(), want)
	}
}

func TestHandshakesPickACertificateOrAreRefused(t *testing.T) {
	p := parallel(t)
	p.apply(routing.Config{Certificates: certificates{"second": ca.Issue("d.test")}})
	p.listener("https", routing.Listener{Port: tlsPort, Protocol: routing.HTTPS, Hostname: "*.test", Certificates: []string{"cert", "second"}})
	p.listener("bare", routing.Listener{Port: tlsPort, Protocol: routing.HTTPS, Hostname: "b.test"})
	p.listener("unresolved", routing.Listener{Port: tlsPort, Protocol: routing.TLS, Hostname: "c.test", Passthrough: true}, "")
	for name, closed := range map[string]bool{"a.test": false, "d.test": false, "b.test": true, "c.test": true, "other": true} {
		err := p.handshake(&tls.Config{ServerName: name})
		if closed != (errors.Is(err, io.EOF) || errors.Is(err, syscall.ECONNRESET)) || !closed && err != nil {
			t.Errorf("%s: got %v, want closed: %t", name, err, closed)
		}
	}
	err := p.handshake(&tls.Config{ServerName: "a.test", MinVersion: tls.VersionTLS10, MaxVersion: tls.VersionTLS11})
	equal(t, "TLS 1.1", fmt.Sprint(err), "remote error: tls: protocol version not supported")
}

func TestOnePortPassesThroughTerminatesAndServesHTTPS(t *testing.T) {
	p := parallel(t)
	p.echoing("web", "terminated")
	p.route(to("web"))
	p.backend("passed", serveTLS(t, &tls.Config{Certificates: []tls.Certificate{testnet.Pair(ca.Issue("own.test"))}}, echo("passed")))
	p.listener("pass", routing.Listener{Port: tlsPort, Protocol: routing.TLS, Hostname: "own.test", Passthrough: true}, "passed")
	p.listener("end", routing.Listener{Port: tlsPort, Protocol: routing.TLS, Hostname: "b.test", Certificates: []string{"cert"}}, "terminated")
	for host, want := range map[string]string{"a.test": "web", "b.test": "terminated", "own.test": "passed"} {
		got := p.client("https").get(host + "/")
		equal(t, host, got.outcome(), want)
		equal(t, host+" was read as HTTP", got.Seen.Header.Get("X-Forwarded-Proto") == "https", want == "web")
	}
}

func TestOnlyATerminatedTLSRouteUsesItsBackendsTLS(t *testing.T) {
	p := parallel(t)
	address := serveTLS(t, &tls.Config{Certificates: []tls.Certificate{testnet.Pair(ca.Issue("inner", "a.test"))}}, func(w http.ResponseWriter, r *http.Request) {
		echo(r.TLS.ServerName)(w, r)
	})
	p.apply(backendAt("tls", routing.Backend{TLS: &routing.BackendTLS{ServerName: "inner", CACerts: ca.PEM}}, address))
	for passthrough, want := range map[bool]string{true: "a.test", false: "inner"} {
		p.listener("tls", routing.Listener{Port: tlsPort, Protocol: routing.TLS, Hostname: "a.test", Passthrough: passthrough, Certificates: []string{"cert"}}, "tls")
		equal(t, "the backend's server name", p.client("https").get("a.test/").outcome(), want)
	}
}

func (p *proxy) presenting(issuer *testnet.CA) client {
	c := p.client("h2")
	if issuer != nil {
		pair := testnet.Pair(issuer.Issue("client"))
		c.TLSClientConfig.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &pair, nil }
	}
	return c
}

func TestClientCertificatesAreVerified(t *testing.T) {
	p := parallel(t)
	p.echoing("one")
	p.route(to("one"))
	for auth, want := range map[routing.ClientAuth][]bool{
		{CACerts: ca.PEM}: {true, false, false}, {CACerts: ca.PEM, Optional: true}: {true, true, true}, {}: {false, false, false},
	} {
		p.listener("https", secure("*.test", &auth))
		var admitted []bool
		for _, issuer := range []*testnet.CA{ca, testnet.NewCA(), nil} {
			c := p.presenting(issuer)
			_, err := c.try(c.request(http.MethodGet, "a.test/", nil))
			admitted = append(admitted, err == nil)
		}
		equal(t, "admitted with a trusted, a foreign and no certificate", admitted, want)
	}
}

func TestOpenConnectionsAreHeldToANewClientPolicy(t *testing.T) {
	p := parallel(t)
	p.echoing("one")
	p.route(to("one"))
	other := testnet.NewCA()
	p.listener("https", secure("*.test", &routing.ClientAuth{CACerts: ca.PEM + other.PEM}))
	kept, revoked := p.presenting(ca), p.presenting(other)
	equal(t, "before", kept.get("a.test/").outcome()+revoked.get("a.test/").outcome(), "oneone")
	p.listener("https", secure("*.test", &routing.ClientAuth{CACerts: ca.PEM}))
	equal(t, "after", kept.get("a.test/").outcome()+revoked.get("a.test/").outcome(), "one421")
}

func TestBackendsAreVerifiedByChainAndName(t *testing.T) {
	p := parallel(t)
	config := &tls.Config{Certificates: []tls.Certificate{testnet.Pair(ca.Issue("inner", "spiffe://x/y"))}, ClientAuth: tls.RequestClientCert}
	address := serveTLS(t, config, func(w http.ResponseWriter, r *http.Request) {
		name := r.TLS.ServerName
		for _, certificate := range r.TLS.PeerCertificates {
			name += " from " + certificate.Subject.CommonName
		}
		echo(name+" "+r.Proto)(w, r)
	})
	p.route(to("tls"))
	p.apply(routing.Config{Certificates: certificates{"client": ca.Issue("first")}})
	foreign := testnet.NewCA().PEM
	for i, c := range []struct {
		spec routing.BackendTLS
		want string
	}{
		{routing.BackendTLS{ServerName: "inner", CACerts: ca.PEM}, "inner HTTP/1.1"},
		{routing.BackendTLS{ServerName: "other", CACerts: ca.PEM}, "502"},
		{routing.BackendTLS{ServerName: "inner", CACerts: foreign}, "502"},
		{routing.BackendTLS{ServerName: "inner", SystemRoots: true}, "502"},
		{routing.BackendTLS{ServerName: "other", CACerts: ca.PEM, DNSNames: []string{"no", "inner"}}, "other HTTP/1.1"},
		{routing.BackendTLS{ServerName: "other", CACerts: ca.PEM, DNSNames: []string{"no"}, URIs: []string{"spiffe://x/y"}}, "other HTTP/1.1"},
		{routing.BackendTLS{ServerName: "inner", CACerts: ca.PEM, URIs: []string{"spiffe://x/z"}}, "502"},
		{routing.BackendTLS{ServerName: "inner", CACerts: foreign, DNSNames: []string{"inner"}}, "502"},
	} {
		p.apply(backendAt("tls", routing.Backend{TLS: &c.spec}, address))
		equal(t, fmt.Sprint("case ", i), p.send("GET /").outcome(), c.want)
	}
	p.apply(backendAt("tls", routing.Backend{H2C: true, TLS: &routing.BackendTLS{ServerName: "inner", CACerts: ca.PEM, ClientCertificate: "client"}}, address))
	equal(t, "client certificate", p.send("GET /").outcome(), "inner from first HTTP/2.0")
	p.apply(routing.Config{Certificates: certificates{"client": ca.Issue("second")}})
	equal(t, "renewed", p.send("GET /").outcome(), "inner from second HTTP/2.0")
}
