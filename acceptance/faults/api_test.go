package faults

import (
	"errors"
	"net/http"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"
)

func TestAShareOfRequestsFails(t *testing.T) {
	eachSeed(t, func(w *world) {
		controller, lottery := w.begin(noElection), w.newLottery(0.3)
		controller.gate.inject(lottery.fault)
		w.play(w.scenario())
		for slices.ContainsFunc(lotteryFailures(), func(f failure) bool { return lottery.tally()[f.name] == 0 }) {
			w.changeGateway(w.steady)
			w.converge()
		}
		w.settle()
		w.Logf("failed: %v", lottery.tally())
	})
}

// The lottery seldom hits the one write that nothing else would repeat.
func TestEveryWriteConflictsOnce(t *testing.T) {
	eachSeed(t, func(w *world) {
		conflict := failures[slices.IndexFunc(failures, func(f failure) bool { return f.code == http.StatusConflict })]
		w.begin(noElection).gate.inject(failEachWriteOnce(conflict))
		w.play(w.scenario())
		w.settle()
	})
}

// Children, copies and routes have a writer each, so the three deadlines run out side by side.
func TestWritesGetNoAnswer(t *testing.T) {
	eachSeed(t, func(w *world) {
		var pending sync.Map
		for _, resource := range []string{"deployments", "secrets", "httproutes"} {
			pending.Store(resource, stalls[w.random.IntN(len(stalls))])
		}
		w.begin(noElection).gate.inject(failFirstWrites(&pending))
		w.play(w.scenario()[:1])
		w.await("the route's write to be given up, and counted", func() error {
			all, err := w.scrapeReplicas()
			return errors.Join(err, expect(all.sum("gatewright_route_status_errors_total") > 0, "it is not"))
		})
		w.settle()
		for resource := range pending.Range {
			w.Errorf("no write to %s was held", resource)
		}
	})
}

func TestControllerStartsWhileRequestsFail(t *testing.T) {
	eachSeed(t, func(w *world) {
		controller, lottery := w.begin(noElection), w.newLottery(0.1)
		controller.gate.inject(lottery.fault)
		// A start may fail, but not every one.
		controller.mayGiveUp.Store(true)
		controller.kill()
		w.play(w.scenario()[:1])
		w.settle()
		w.Logf("failed: %v; the controller gave up %d times", lottery.tally(), controller.giveUp.Load())
	})
}

func TestWatchesExpire(t *testing.T) {
	eachSeed(t, func(w *world) {
		install := w.removeCRD("grpcroutes." + gatewayv1.GroupName)
		controller := w.begin()
		stages := w.scenario()
		w.play(stages[:2])

		// Its listener does not exist, so it gets a status and changes nothing else.
		parent := w.steady.reference()
		parent.SectionName = new(gatewayv1.SectionName("absent"))
		late := &gatewayv1.GRPCRoute{ObjectMeta: named(w.steady.team.name, "late")}
		late.Spec.ParentRefs = []gatewayv1.ParentReference{parent}
		w.unseen(controller, slices.Concat(stages[2], stages[3], stages[4], []step{install, func() {
			w.await("the new kind", func() error { return cluster.Create(w.ctx, late) })
		}})...)
		w.converge()
		w.await("the status of a kind that was installed unseen", func() error {
			if err := w.read(late); err != nil {
				return err
			}
			return expect(len(late.Status.Parents) == 1, "it has none")
		})
		require.NoError(w, cluster.Delete(w.ctx, late))

		w.unseen(controller, slices.Concat(stages[5:]...)...)
		w.settle()
		require.Subset(w, controller.gate.watches.gone(), []string{
			"gateways", "httproutes", "deployments", "services", "endpointslices", "secrets", "customresourcedefinitions",
		})
	})
}

func (w *world) removeCRD(name string) (install step) {
	crd := &unstructured.Unstructured{}
	crd.SetAPIVersion("apiextensions.k8s.io/v1")
	crd.SetKind("CustomResourceDefinition")
	crd.SetName(name)
	require.NoError(w, w.read(crd))
	saved := crd.DeepCopy()
	saved.SetResourceVersion("")
	install = func() { require.NoError(w, client.IgnoreAlreadyExists(cluster.Create(w.ctx, saved.DeepCopy()))) }
	require.NoError(w, cluster.Delete(w.ctx, crd, client.PropagationPolicy(metav1.DeletePropagationBackground)))
	w.Cleanup(install)
	w.awaitGone(crd)
	return install
}
