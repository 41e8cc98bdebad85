package drift_test

import (
	"errors"
	"fmt"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/gatewright/gatewright/control-plane/drift"
	tc "github.com/gatewright/gatewright/internal/testcluster"
)

// fight lets rival strike after each correction, and returns each wait in seconds.
func (f *fixture) fight(rounds int, rival func(round int)) (waits []float64) {
	f.Helper()
	for round := range rounds {
		rival(round)
		result := f.try(f.deployment())
		wait := time.Duration(0)
		if result.Action == drift.Unchanged {
			wait = result.RetryAfter
			f.clock.Step(wait)
			result = f.try(f.deployment())
		}
		equal(f, result.Action, drift.Corrected)
		waits = append(waits, wait.Seconds())
	}
	return waits
}

func (f *fixture) setImage(int) {
	f.editPod("rival", func(p *corev1.PodSpec) { p.Containers[0].Image = "theirs:1" })
}

func TestWaitsGrowInAFightAndEndWithIt(t *testing.T) {
	f := newFixture(t)
	f.converge(f.deployment(), drift.Created)
	equal(t, f.fight(16, f.setImage), []float64{0, 0, 0, 0, 0, 1, 2, 4, 8, 16, 32, 64, 128, 256, 300, 300})

	calm := f.try(f.deployment())
	equal(t, calm.Fight.String(), "rival changed spec.template.spec.containers[name=main].image")
	f.clock.Step(calm.RetryAfter)
	equal(t, f.try(f.deployment()).Fight, nil)

	f.clock.Step(2 * time.Hour)
	equal(t, f.fight(5, f.setImage), []float64{0, 0, 0, 0, 0})
}

func TestFightDelaysNeitherOtherDriftNorAChange(t *testing.T) {
	f := newFixture(t)
	want := f.deployment()
	f.converge(want, drift.Created)
	f.fight(8, f.setImage)
	f.setImage(0)
	equal(t, f.try(want).Action, drift.Unchanged)
	f.editPod("kubectl-edit", addSidecar)
	equal(t, f.try(want).Action, drift.Corrected)

	f.setImage(0)
	want.Spec.Template.Spec.Containers[0].Image = "main:2"
	equal(t, f.try(want).Action, drift.Updated)
}

func TestRivalsThatDeleteOrNeverRepeatAreSlowedToo(t *testing.T) {
	f := newFixture(t)
	f.converge(f.deployment(), drift.Created)
	equal(t, f.fight(7, func(int) { tc.Must(t, f.Delete(t.Context(), f.deployment())) })[5:], []float64{1, 2})
	waits := f.fight(24, func(round int) {
		f.editPod("kubectl-set", func(p *corev1.PodSpec) { p.Volumes = append(p.Volumes, corev1.Volume{Name: fmt.Sprint("v", round)}) })
	})
	equal(t, waits[22:], []float64{0, 1})
}

func TestRefusedWriteIsNotRepeatedUntilItsWaitIsOverOrTheWishChanges(t *testing.T) {
	f := newFixture(t)
	lift := tc.Admit(t, f.Cluster, f.owner.Namespace, func(*appsv1.Deployment) error { return errors.New("no") })
	want := f.deployment()
	refusal := f.try(want).Err
	again := f.try(want)
	equal(t, refusal != nil && errors.Is(again.Err, refusal), true)
	equal(t, len(f.requests.Writes()), 1)

	f.clock.Step(again.RetryAfter)
	f.try(want)
	equal(t, f.try(want).RetryAfter, 2*again.RetryAfter)
	lift()
	want.Spec.Template.Spec.Containers[0].Image = "main:2"
	f.converge(want, drift.Created)
}

// Two installations that serve one owner see each other's writes as their own old ones.
func TestSecondKeeperOfTheSameNameIsARival(t *testing.T) {
	f := newFixture(t)
	twin := &fixture{T: t, Cluster: f.Cluster, owner: f.owner, clock: f.clock}
	twin.restart(f.Config)
	other := f.deployment()
	other.Spec.Template.Spec.Containers[0].Image = "main:2"
	var last drift.Result
	for range 20 {
		last = f.try(f.deployment())
		tc.Must(t, last.Err)
		tc.Must(t, twin.try(other).Err)
	}
	equal(t, len(f.requests.Writes()), 6)
	equal(t, last.Fight.String(), "another keeper changed metadata.annotations[example.com/hash]")
}
