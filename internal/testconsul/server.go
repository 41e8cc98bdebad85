// Package testconsul starts a real Consul for tests: the program that CONSUL_BIN
// names, as a development agent on loopback. A front before it records requests
// and can play an outage. If the agent is too old to know the config entries of
// API gateways, the front serves /v1/config from a fake.
package testconsul

import (
	"crypto/rand"
	"testing"

	"github.com/hashicorp/consul/api"

	tc "github.com/gatewright/gatewright/internal/testcluster"
)

// ServerName is in the certificate of a Server with TLS. So is 127.0.0.1.
const ServerName = "server.dc1.consul"

// Options say what a Server demands of its clients.
type Options struct {
	// ACLs denies by default, and adds the auth method AuthMethod.
	ACLs bool
	TLS  bool
}

// Server is one Consul, which ends with its test.
type Server struct {
	*Front
	// AgentAddress is the host and port of the agent itself, without the front.
	AgentAddress string
	// CACert is PEM, or empty without TLS.
	CACert string
	// Fake says that config entries are kept by the fake.
	Fake bool
	// Client may do anything. Its requests are neither recorded nor intercepted.
	Client *api.Client

	// backstage is the address that Client uses.
	backstage string
}

// Start returns once Consul takes writes.
func Start(t testing.TB, options Options) *Server {
	t.Helper()
	agent := startAgent(t, options)
	s := &Server{AgentAddress: agent.httpAddress, Fake: !agent.current}

	handler := agent.proxy()
	if s.Fake {
		handler = newEntries(func(token string) bool { return !options.ACLs || s.writesMesh(token) }).before(handler)
	}
	s.backstage = serve(t, handler, nil)
	s.Client = s.ClientWith(t, agent.managementToken)
	s.Front = &Front{next: handler}
	s.Address = serve(t, s.Front, agent.certificate)
	if options.TLS {
		s.AgentAddress, s.CACert = agent.httpsAddress, agent.certificatePEM
	}

	tc.Eventually(t, func() error {
		_, err := s.Client.KV().Put(&api.KVPair{Key: "ready"}, nil)
		return err
	})
	if options.ACLs {
		s.addAuthMethod(t)
	}
	return s
}

// ClientWith is like Client, with another token.
func (s *Server) ClientWith(t testing.TB, token string) *api.Client {
	t.Helper()
	client, err := api.NewClient(&api.Config{Address: s.backstage, Scheme: "http", Token: token})
	tc.Must(t, err)
	return client
}

// Token returns the secret of a new token that has exactly these rules.
func (s *Server) Token(t testing.TB, rules string) string {
	t.Helper()
	policy, _, err := s.Client.ACL().PolicyCreate(&api.ACLPolicy{Name: "test-" + rand.Text(), Rules: rules}, nil)
	tc.Must(t, err)
	token, _, err := s.Client.ACL().TokenCreate(&api.ACLToken{Policies: []*api.ACLTokenPolicyLink{{ID: policy.ID}}}, nil)
	tc.Must(t, err)
	return token.SecretID
}

// SetProtocol declares a service's protocol. Consul accepts an http-route only if its services speak http.
func (s *Server) SetProtocol(t testing.TB, service, protocol string) {
	t.Helper()
	_, _, err := s.Client.ConfigEntries().Set(&api.ServiceConfigEntry{Kind: api.ServiceDefaults, Name: service, Protocol: protocol}, nil)
	tc.Must(t, err)
}

// Entries lists the config entries of a kind.
func (s *Server) Entries(t testing.TB, kind string) []api.ConfigEntry {
	t.Helper()
	entries, _, err := s.Client.ConfigEntries().List(kind, nil)
	tc.Must(t, err)
	return entries
}

// Instances lists those of a service, with their nodes and checks.
func (s *Server) Instances(t testing.TB, service string) []*api.ServiceEntry {
	t.Helper()
	instances, _, err := s.Client.Health().Service(service, "", false, nil)
	tc.Must(t, err)
	return instances
}
