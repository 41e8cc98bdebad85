package controller_test

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/gatewright/gatewright/helm"
)

func TestNewGatewayTakesOneWriteForEachChildPlusStatus(t *testing.T) {
	t.Run("custom", func(t *testing.T) { newStoppedFixture(t).countWritesOfANewGateway() })
	t.Run("builtin", func(t *testing.T) { newStoppedFixture(t).withStream().countWritesOfANewGateway() })
}

func (f *fixture) countWritesOfANewGateway() {
	f.setPullSecrets("reg-a")
	f.start()
	first := f.running("first")

	e := f.plan("edge")
	writes := first.writesOf(func() {
		e.create().condition("Programmed", metav1.ConditionFalse, "Pending")
		e.quiet()
	})
	f.must(same(writes, []string{"patch serviceaccounts", "patch deployments", "patch services", "update gateways/status"}))
}

func TestSettledGatewayTakesNoRequest(t *testing.T) {
	f := newFixture(t)
	e := f.running("edge")
	before := len(f.requests.All())
	e.quiet()
	for _, request := range f.requests.All()[before:] {
		if request.Verb != "watch" && request.Resource != "events" {
			t.Errorf("a settled Gateway cost: %v", request)
		}
	}
}

func TestRestartsAndUnchangedValuesWriteNothing(t *testing.T) {
	f := newFixture(t)
	f.setPullSecrets("reg-a")
	e := f.running("edge")
	e.pullSecrets([]string{"reg-a"}, []string{"reg-a"})
	e.quiet()
	for range 5 {
		e.writesNothing(f.restart)
	}
	e.writesNothing(func() { f.upgrade(func(*helm.Values) {}) })
	e.writesNothing(func() { f.writeValues("# only a comment is new\n" + toYAML(f, f.values)) })
}

func TestListenerChangesTouchOnlyTheService(t *testing.T) {
	f := newFixture(t)
	e := f.running("edge")
	writes := e.writesOf(func() { e.change(listen("dns", gatewayv1.UDPProtocolType, 53)) })
	f.must(same(childWrites(writes), []string{"patch services"}))

	e.leavesChildrenAlone(func() {
		e.change(func(g *gatewayv1.Gateway) {
			g.Spec.Listeners[0], g.Spec.Listeners[1] = g.Spec.Listeners[1], g.Spec.Listeners[0]
			g.Spec.Listeners[0].Name = "renamed"
		})
	})
}
