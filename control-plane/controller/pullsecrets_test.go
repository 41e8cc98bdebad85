package controller_test

import (
	"errors"
	"fmt"
	"slices"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/gatewright/gatewright/control-plane/api/v1alpha1"
	"github.com/gatewright/gatewright/gateways"
	tc "github.com/gatewright/gatewright/internal/testcluster"
)

func TestPullSecretsFollowTheValues(t *testing.T) {
	f := newFixture(t)
	e := f.running("edge")
	for _, list := range [][]string{{"reg-a"}, {"reg-b"}, {"reg-b", "reg-c"}, nil} {
		f.setPullSecrets(list...)
		e.pullSecrets(list, list)
	}
	e.quiet()
	f.must(same(e.events("DriftCorrected"), nil))
}

func TestPullSecretsAddUpAcrossLayers(t *testing.T) {
	f := newFixture(t)
	f.setPullSecrets("global")
	e := f.running("edge")
	class := f.configureClass(gateways.Settings{ImagePullSecrets: secrets("class")})
	own := e.configure(gateways.Settings{ImagePullSecrets: secrets("own", "global")})
	pod := func(want ...string) {
		await(f, e.deployment, func(d *appsv1.Deployment) error { return same(names(d.Spec.Template.Spec.ImagePullSecrets), want) })
	}
	pod("global", "class", "own")
	edit(f, "platform", class, func(c *v1alpha1.GatewayConfig) { c.Spec.ImagePullSecrets = secrets("swapped") })
	pod("global", "swapped", "own")
	edit(f, "author", own, func(c *v1alpha1.GatewayConfig) { c.Spec.ImagePullSecrets = nil })
	e.pullSecrets([]string{"global", "swapped"}, []string{"global", "swapped"})
}

// generate does once what OpenShift does whenever its entry is missing, and says whether it was.
func (e *edge) generate(name string) (generated bool) {
	e.Helper()
	edit(e.fixture, "openshift-controller-manager", e.account, func(a *corev1.ServiceAccount) {
		if generated = !slices.Contains(names(a.ImagePullSecrets), name); generated {
			a.ImagePullSecrets = append(a.ImagePullSecrets, corev1.LocalObjectReference{Name: name})
			a.Secrets = append(a.Secrets, corev1.ObjectReference{Name: name})
		}
	})
	return generated
}

func TestOpenShiftsGeneratedEntrySurvivesEveryWrite(t *testing.T) {
	f := newFixture(t)
	f.setPullSecrets("reg-a")
	e := f.running("edge")
	e.generate("dockercfg")
	e.pullSecrets([]string{"reg-a", "dockercfg"}, []string{"reg-a", "dockercfg"})

	// Admission sees every version, where polling could miss one.
	tc.Admit(t, f.Cluster, f.team, func(a *corev1.ServiceAccount) error {
		if !slices.Contains(names(a.ImagePullSecrets), "dockercfg") || len(a.Secrets) != 1 {
			t.Errorf("a write dropped the generated entry: %v, %v", a.ImagePullSecrets, a.Secrets)
		}
		return nil
	})
	lift := tc.Admit(t, f.Cluster, f.team, func(*appsv1.Deployment) error { return errors.New("not now") })
	f.setPullSecrets("reg-b")
	e.condition("Programmed", metav1.ConditionFalse, "WriteRefused", "not now")
	e.pullSecrets([]string{"dockercfg", "reg-b"}, []string{"reg-a", "dockercfg"})
	lift()
	e.pullSecrets([]string{"dockercfg", "reg-b"}, []string{"reg-b", "dockercfg"})

	// With no names of ours, pods inherit the account's list by themselves.
	f.setPullSecrets()
	e.pullSecrets([]string{"dockercfg"}, nil)
	e.quiet()
	e.writesNothing(f.restart)
	f.must(same(e.generate("dockercfg"), false))
	f.must(same(e.events("DriftCorrected"), nil))
}

func TestPullSecretThatSomeoneElseAddedFirstIsNeverRemoved(t *testing.T) {
	f := newFixture(t)
	e := f.running("edge")
	e.writesNothing(func() { e.generate("shared") })
	f.setPullSecrets("shared")
	e.pullSecrets([]string{"shared"}, []string{"shared"})
	f.setPullSecrets()
	e.pullSecrets([]string{"shared"}, nil)
}

func TestForgedRecordOfOurPullSecretsDeletesNothing(t *testing.T) {
	for i, forged := range []string{"", "reg-a,dockercfg"} {
		t.Run(fmt.Sprint(i), func(t *testing.T) {
			f := newFixture(t)
			f.setPullSecrets("reg-a")
			e := f.running("edge")
			e.generate("dockercfg")
			edit(f, "script", e.account, func(a *corev1.ServiceAccount) { a.Annotations["gatewright.io/pull-secrets"] = forged })
			await(f, e.account, func(a *corev1.ServiceAccount) error {
				return same(a.Annotations["gatewright.io/pull-secrets"], "reg-a")
			})
			f.setPullSecrets()
			e.pullSecrets([]string{"dockercfg"}, nil)
		})
	}
}
