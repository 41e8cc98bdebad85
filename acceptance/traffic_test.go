package acceptance

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/gatewright/gatewright/acceptance/harness"
)

const grpcPort = 9000

// site is a Gateway with HTTP on port 80 and HTTPS on 443, both routed to the backend "blue".
type site struct {
	t       *testing.T
	team    *harness.Team
	gateway harness.Gateway
	// host is the name of the Gateway's Service.
	host string
}

func newSite(t *testing.T, team *harness.Team, class string, options ...harness.GatewayOption) site {
	t.Helper()
	team.Backend("blue")
	team.Certificate("site", "first.test")
	gateway := team.Gateway("edge", class, append(options, harness.WithHTTPS("site"))...)
	s := site{t: t, team: team, gateway: gateway, host: gateway.Name + "-" + class}
	s.routeTo("blue")
	return s
}

func sharedSite(t *testing.T, options ...harness.GatewayOption) site {
	t.Helper()
	cluster.Share(t)
	team := cluster.NewTeam(t)
	return newSite(t, team, team.Class(harness.Builtin()), options...)
}

func (s site) routeTo(backend string) {
	s.t.Helper()
	s.gateway.HTTPRoute("site", "/", backend, 80, 443)
}

// startTraffic sends requests that take long enough for some to be in flight at any change.
func (s site) startTraffic() harness.Traffic {
	s.t.Helper()
	traffic := s.team.TrafficClient()
	// One proxy's first answer makes failures count, and another may hear of the endpoint later.
	s.team.AwaitBackend("blue")
	traffic.Send("http://"+s.host+"/?work=50ms", "https://"+s.host+"/?work=50ms")
	traffic.Await("http", "pod blue-")
	return traffic
}

func TestAGatewayWithNoRoutesIsProgrammedAndServesItsFirstFromTheSamePod(t *testing.T) {
	cluster.Share(t)
	team := cluster.NewTeam(t)
	team.Backend("blue")
	gateway := team.Gateway("edge", team.Class(harness.Builtin()))

	empty := gateway.AwaitRollout(nil)

	gateway.HTTPRoute("site", "/", "blue", 80)
	gateway.AwaitAnswer(80, "pod blue-")
	assert.Equal(t, empty.PodNames(), gateway.AwaitRollout(nil).PodNames())
}

func TestNoRequestOrStreamFailsWhileRoutesEndpointsCertificatesAndListenersChange(t *testing.T) {
	s := sharedSite(t, harness.WithListener(grpcPort))
	s.team.Backend("green")
	s.gateway.GRPCRoute("calls", "blue", grpcPort)
	s.team.AwaitBackend("green")
	traffic := s.startTraffic()
	traffic.Send("ws://"+s.host, fmt.Sprintf("grpc://%s:%d", s.host, grpcPort))
	before := s.gateway.AwaitRollout(nil)

	t.Log("other routes come and go, one of them broken")
	s.gateway.HTTPRoute("broken", "/broken", "missing", 80, 443)
	s.gateway.HTTPRoute("other", "/other", "green", 80, 443)
	traffic.Await("", "")
	s.team.Kubectl("delete", "httproute", "other")

	t.Log("the routes move to another backend, and the streams stay with one that no route names")
	s.gateway.GRPCRoute("calls", "green", grpcPort)
	s.routeTo("green")
	traffic.Await("http", "pod green-")

	t.Log("an endpoint comes, and one goes")
	for _, replicas := range []string{"2", "1"} {
		s.team.Kubectl("scale", "deployment", "green", "--replicas", replicas)
		for _, pod := range s.team.AwaitBackend("green") {
			traffic.Await("http", pod)
		}
	}

	t.Log("the certificate is replaced")
	traffic.Await("https", "first.test")
	s.team.Certificate("site", "second.test")
	traffic.Await("https on new connections", "second.test")

	t.Log("a listener is added")
	s.team.Kubectl("patch", "gateway", s.gateway.Name, "--type=json", "--patch",
		`[{"op": "add", "path": "/spec/listeners/-", "value": {"name": "port-81", "port": 81, "protocol": "HTTP"}}]`)
	s.gateway.HTTPRoute("added", "/", "green", 81)
	s.gateway.AwaitAnswer(81, "pod green-")

	traffic.AssertUnbroken()
	assert.Equal(t, before.PodNames(), s.gateway.AwaitRollout(nil).PodNames(), "a change replaced the proxy")
}

// This runs alone: kube-proxy has only the proxy's drain delay to drop the old pod,
// and parallel tests would keep it busy.
func TestNoRequestFailsWhileProxyPodsRoll(t *testing.T) {
	cluster.Upgrade(t, harness.Builtin().AsValues())
	s := newSite(t, cluster.NewTeam(t), harness.ChartClass)
	traffic := s.startTraffic()
	before := s.gateway.AwaitRollout(nil)

	s.team.Kubectl("rollout", "restart", "deployment", before.Deployment.Name)

	s.gateway.AwaitRollout(func(ct *assert.CollectT, state harness.State) {
		assert.NotEqual(ct, before.PodNames(), state.PodNames())
	})
	traffic.AssertUnbroken()
}

// The backend has no preStop hook: it refuses connections before the proxy hears that it is going.
func TestNoRequestFailsWhileBackendPodsRoll(t *testing.T) {
	s := sharedSite(t)
	s.team.Kubectl("scale", "deployment", "blue", "--replicas", "2")
	traffic := s.startTraffic()
	before := s.team.AwaitBackend("blue")
	for _, pod := range before {
		traffic.Await("http", pod)
	}

	s.team.Kubectl("rollout", "restart", "deployment", "blue")

	for _, pod := range s.team.AwaitBackend("blue") {
		assert.NotContains(t, before, pod)
		traffic.Await("http", pod)
	}
	traffic.AssertUnbroken()
}
