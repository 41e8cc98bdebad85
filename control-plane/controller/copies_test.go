package controller_test

import (
	"errors"
	"fmt"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/gatewright/gatewright/control-plane/controller"
	"github.com/gatewright/gatewright/gateways"
	"github.com/gatewright/gatewright/helm"
	tc "github.com/gatewright/gatewright/internal/testcluster"
)

// newCopyingFixture copies reg-a, whose password is "one", into the team's namespace.
func newCopyingFixture(t *testing.T) *fixture {
	t.Helper()
	f := newStoppedFixture(t).withCopies()
	f.start()
	return f
}

func (f *fixture) withCopies() *fixture {
	f.Helper()
	f.withStream()
	f.user.Grant(f, slices.Concat(controller.Permissions(f.options), controller.CopyPermissions(f.options, "reg-a", "reg-b")))
	f.putCredential(f.mesh, "reg-a", "one")
	f.allowCopies(f.team, "yes")
	f.upgrade(func(v *helm.Values) {
		v.Global.ImagePullSecrets = secrets("reg-a")
		v.PullSecretCopies.NamespaceSelector = &metav1.LabelSelector{MatchLabels: map[string]string{"copies": "yes"}}
	})
	return f
}

func (f *fixture) allowCopies(namespace, answer string) {
	f.Helper()
	edit(f, "platform", &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: namespace}}, func(n *corev1.Namespace) { n.Labels["copies"] = answer })
}

func credential(password string) string {
	return fmt.Sprintf(`{"auths":{"registry.example":{"username":"robot","password":%q}}}`, password)
}

func (f *fixture) putCredential(namespace, name, password string) {
	f.Helper()
	f.Put(f, namespace, fmt.Sprintf(`{apiVersion: v1, kind: Secret, type: kubernetes.io/dockerconfigjson,
  metadata: {name: %s, annotations: {note: private}}, stringData: {.dockerconfigjson: %q, also: private}}`, name, credential(password)))
}

func secretIn(namespace, name string) *corev1.Secret {
	return &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}}
}

// copied waits for a copy that holds the credential and nothing else of its source.
func (f *fixture) copied(name, password string) *corev1.Secret {
	f.Helper()
	return await(f, secretIn(f.team, name), func(s *corev1.Secret) error {
		return errors.Join(
			same(s.Data, map[string][]byte{corev1.DockerConfigJsonKey: []byte(credential(password))}),
			same(s.Annotations, map[string]string{"gatewright.io/copy-of": f.mesh + "/" + name}),
			same(s.Labels["gatewright.io/copied-by"], "gatewright"),
		)
	})
}

func (f *fixture) notCopied(name string) {
	f.Helper()
	tc.Eventually(f, func() error { return f.absent(secretIn(f.team, name)) })
}

func TestACopyFollowsRotationAndGoesWithItsLastUser(t *testing.T) {
	f := newStoppedFixture(t)
	teamB := f.Namespace(t)
	f.options.Namespaces = append(f.options.Namespaces, teamB)
	f.withCopies().start()
	b := f.running("edge", func(g *gatewayv1.Gateway) { g.Namespace = teamB })
	b.stuckPod("ErrImagePull", "401 Unauthorized")
	b.condition(controller.ConditionDegraded, metav1.ConditionTrue, "PullSecretMissing", "reg-a", teamB, "pullSecretCopies.namespaceSelector")
	first, second := f.running("first"), f.running("second")
	owners := func(want int) {
		await(f, secretIn(f.team, "reg-a"), func(s *corev1.Secret) error { return same(len(s.OwnerReferences), want) })
	}
	owners(2)

	f.must(same(second.writesOf(func() { f.putCredential(f.mesh, "reg-a", "two"); f.copied("reg-a", "two") }), []string{"update secrets"}))
	second.writesNothing(f.restart)
	f.must(f.Delete(t.Context(), first.gateway))
	owners(1)
	f.must(f.Delete(t.Context(), second.gateway))
	f.notCopied("reg-a")
	f.must(f.absent(secretIn(teamB, "reg-a")))
}

func TestACopyGoesWhenItIsNoLongerAllowedOrNamed(t *testing.T) {
	f := newCopyingFixture(t)
	e := f.running("edge")
	selector := f.values.PullSecretCopies.NamespaceSelector
	selects := func(s *metav1.LabelSelector) func() {
		return func() { f.upgrade(func(v *helm.Values) { v.PullSecretCopies.NamespaceSelector = s }) }
	}
	for _, step := range [][2]func(){
		{func() { f.allowCopies(f.team, "no") }, selects(&metav1.LabelSelector{})},
		{selects(nil), selects(&metav1.LabelSelector{})},
		{func() { f.stop(); selects(selector)(); f.start() }, func() { f.allowCopies(f.team, "yes") }},
		{func() { e.change(inClass(f.createClass(f.class+"other", "example.com/other").Name)) }, func() { e.change(inClass(f.class)) }},
	} {
		f.copied("reg-a", "one")
		step[0]()
		f.notCopied("reg-a")
		step[1]()
	}
	f.putCredential(f.mesh, "reg-b", "other")
	f.upgrade(func(v *helm.Values) { v.Global.ImagePullSecrets, v.Gateway.ImagePullSecrets = nil, secrets("reg-b") })
	f.copied("reg-b", "other")
	f.notCopied("reg-a")
}

func TestATamperedCopyIsRepaired(t *testing.T) {
	f := newCopyingFixture(t)
	e := f.running("edge")
	for _, tamper := range []func(*corev1.Secret){
		func(s *corev1.Secret) { s.Data[corev1.DockerConfigJsonKey] = []byte(credential("forged")) },
		func(s *corev1.Secret) { s.Labels = nil },
		func(s *corev1.Secret) { s.Annotations["gatewright.io/copy-of"] = "elsewhere/reg-a" },
		func(s *corev1.Secret) { s.Data["extra"], s.Immutable = []byte("x"), new(true) },
	} {
		edit(f, "kubectl-edit", f.copied("reg-a", "one"), tamper)
	}
	f.must(f.Delete(t.Context(), f.copied("reg-a", "one")))
	f.copied("reg-a", "one")
	const note = "Restored Secret reg-a: kubectl-edit changed data"
	tc.Eventually(t, func() error { return same(e.events(controller.EventDriftCorrected), []string{note, note}) })
	f.must(same(f.logged("robot"), nil))
}

func TestARivalSlowsTheRepairsOfACopy(t *testing.T) {
	f := newCopyingFixture(t)
	e := f.running("edge")
	tc.Eventually(t, func() error {
		edit(f, "reflector", await(f, secretIn(f.team, "reg-a"), exists), func(s *corev1.Secret) { s.Data["extra"] = []byte("x") })
		g := live(f, e.gateway)
		return hasCondition(g.Status.Conditions, g.Generation, controller.ConditionDegraded, metav1.ConditionTrue, controller.ReasonNotCopied, "another writer")
	})
	f.copied("reg-a", "one")
	e.noCondition(controller.ConditionDegraded)
}

func exists(*corev1.Secret) error { return nil }

func TestOnlyRegistryCredentialsThatTheValuesNameAreCopied(t *testing.T) {
	f := newCopyingFixture(t)
	f.putCredential(f.mesh, "for-the-class", "x")
	f.putCredential(f.mesh, "for-the-gateway", "x")
	f.Put(t, f.mesh, `{apiVersion: v1, kind: Secret, metadata: {name: reg-b}, stringData: {.dockerconfigjson: "{}"}}`)
	f.setPullSecrets("reg-a", "reg-b")
	f.configureClass(gateways.Settings{ImagePullSecrets: secrets("for-the-class")})
	e := f.running("edge")
	e.configure(gateways.Settings{ImagePullSecrets: secrets("for-the-gateway")})
	e.condition(controller.ConditionDegraded, metav1.ConditionTrue, controller.ReasonNotCopied, "reg-b", "not a registry credential")
	f.putCredential(f.mesh, "reg-a", "two")
	f.copied("reg-a", "two")
	for _, name := range []string{"reg-b", "for-the-class", "for-the-gateway"} {
		f.must(f.absent(secretIn(f.team, name)))
	}
}

func TestSomeoneElsesSecretIsNeitherOverwrittenNorRemoved(t *testing.T) {
	f := newCopyingFixture(t)
	// As if made from another namespace's copy, with kubectl get and apply.
	f.putCredential(f.team, "reg-a", "theirs")
	theirs := edit(f, "kubectl-client-side-apply", secretIn(f.team, "reg-a"), func(s *corev1.Secret) {
		s.Labels, s.Annotations = map[string]string{"gatewright.io/copied-by": "gatewright"}, map[string]string{"gatewright.io/copy-of": f.mesh + "/reg-a"}
	})
	f.putCredential(f.mesh, "reg-b", "other")
	f.setPullSecrets("reg-a", "reg-b")
	f.running("edge")
	f.copied("reg-b", "other")
	f.allowCopies(f.team, "no")
	f.notCopied("reg-b")
	f.must(same(live(f, theirs).ResourceVersion, theirs.ResourceVersion))

	f.putCredential(f.team, "reg-b", "theirs")
	f.must(f.Delete(t.Context(), theirs))
	f.allowCopies(f.team, "yes")
	f.copied("reg-a", "one")
	f.must(f.Delete(t.Context(), secretIn(f.team, "reg-b")))
	f.copied("reg-b", "other")
}

func TestCopiesOutliveTheirSourceTheValuesAndTheClass(t *testing.T) {
	f := newCopyingFixture(t)
	e := f.running("edge")
	before := f.copied("reg-a", "one")
	f.must(f.Delete(t.Context(), secretIn(f.mesh, "reg-a")))
	e.condition(controller.ConditionDegraded, metav1.ConditionTrue, controller.ReasonNotCopied, "missing from namespace "+f.mesh, "The last copy stays")
	f.restart()
	f.writeValues("")
	e.invalid("incomplete")
	f.must(f.Delete(t.Context(), f.gatewayClass()))
	f.upgrade(func(*helm.Values) {})

	f.putCredential(f.mesh, "reg-a", "two")
	f.must(same(f.copied("reg-a", "two").UID, before.UID))
}

func TestARefusedCopyIsNamedInStatusAndRetried(t *testing.T) {
	f := newCopyingFixture(t)
	lift := tc.Admit(t, f.Cluster, f.team, func(*corev1.Secret) error { return errors.New("no secrets today") })
	// Not running, which would wait for the retries to pause.
	e := f.plan("edge").create()
	e.condition(controller.ConditionDegraded, metav1.ConditionTrue, controller.ReasonNotCopied, "reg-a", "no secrets today")
	lift()
	f.copied("reg-a", "one")
	e.noCondition(controller.ConditionDegraded)
}
