package controller_test

import (
	"fmt"
	"net/http"
	"path"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/gatewright/gatewright/helm"
	tc "github.com/gatewright/gatewright/internal/testcluster"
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

func TestANewGatewayAndARepairDoNotWaitBehindASpreadingChange(t *testing.T) {
	const fleet = 12
	f := newStoppedFixture(t)
	// The manager names the queue's metrics.
	f.options.Workers, f.options.Manager = 1, f.mesh
	// The pass that is held must not run out of time.
	f.options.Timeout = 3 * tc.Patience
	var gate sync.RWMutex
	var lastPatch atomic.Value
	f.config = tc.Intercept(f.config, func(request *http.Request, next http.RoundTripper) (*http.Response, error) {
		if request.Method == http.MethodPatch {
			lastPatch.Store(path.Base(request.URL.Path))
			gate.RLock()
			defer gate.RUnlock()
		}
		return next.RoundTrip(request)
	})
	queued := func(priority string, want float64) {
		tc.Eventually(t, func() error { return same(metric(f, "workqueue_depth", f.mesh+"-gateway", priority), want) })
	}
	f.start()
	var old []*edge
	for i := range fleet {
		old = append(old, f.plan(fmt.Sprint("old", i)).create())
	}
	for _, e := range old {
		e.condition("Programmed", metav1.ConditionFalse, "Pending")
	}
	old[0].quiet()
	queued("0", 0)
	queued("-100", 0)

	before := len(f.requests.Writes())
	lastPatch.Store("")
	gate.Lock()
	open := sync.OnceFunc(gate.Unlock)
	defer open()
	f.setPullSecrets("reg-a")
	tc.Eventually(t, func() error { return same(lastPatch.Load() != "", true) })
	// The Gateway that the worker is held in may be queued again.
	tc.Eventually(t, func() error { return same(metric(f, "workqueue_depth", f.mesh+"-gateway", "-100") >= fleet-1, true) })
	fresh := f.plan("fresh").create()
	queued("0", 1)
	damaged := old[slices.IndexFunc(old, func(e *edge) bool { return e.account.Name != lastPatch.Load() })]
	f.must(f.Delete(t.Context(), damaged.service))
	queued("0", 2)
	open()

	for _, e := range append(old, fresh) {
		e.pullSecrets([]string{"reg-a"}, []string{"reg-a"})
	}
	var order []string
	for _, write := range f.requests.Writes()[before:] {
		if write.Resource == "serviceaccounts" {
			order = append(order, write.Name)
		}
	}
	// The first is the one that the worker was held in.
	f.must(same(order[1:3], []string{fresh.account.Name, damaged.account.Name}))
}
