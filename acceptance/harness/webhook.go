package harness

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/client-go/util/cert"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// MirrorSecret is the pull secret that the webhook adds.
const MirrorSecret = "mirror-login"

const webhookName = "webhook"

// Webhook is a pod that runs acceptance/cmd/webhook for one team's namespace.
type Webhook struct {
	team        *Team
	home        string
	certificate []byte
}

// StartWebhook starts the server in a namespace of its own. No request reaches it yet.
func (tm *Team) StartWebhook() *Webhook {
	t, c := tm.t, tm.cluster
	t.Helper()
	home := c.NewTeam(t)
	home.Login(PullSecret)
	certificate, key, err := cert.GenerateSelfSignedCertKey(webhookName+"."+home.Namespace+".svc", nil, nil)
	require.NoError(t, err)

	deployment := sampleDeployment(home, webhookName, Registry+"/standin/webhook:v1")
	pod := &deployment.Spec.Template
	pod.Spec.ImagePullSecrets = Secrets(PullSecret)
	pod.Spec.Containers[0].Env = []corev1.EnvVar{
		{Name: "TLS_CERTIFICATE", Value: string(certificate)}, {Name: "TLS_KEY", Value: string(key)},
		{Name: "MIRROR_HOST", Value: Mirror}, {Name: "MIRROR_SECRET", Value: MirrorSecret},
	}
	require.NoError(t, c.Create(t.Context(), deployment))
	require.NoError(t, c.Create(t.Context(), &corev1.Service{ObjectMeta: home.Meta(webhookName), Spec: corev1.ServiceSpec{
		Selector: pod.Labels,
		Ports:    []corev1.ServicePort{{Port: 443, TargetPort: intstr.FromInt32(8443)}},
	}}))
	return &Webhook{team: tm, home: home.Namespace, certificate: certificate}
}

// Mirror has the webhook rewrite the team's "pods" or "deployments", and waits until it does.
func (w *Webhook) Mirror(resource string) {
	t, c := w.team.t, w.team.cluster
	t.Helper()
	c.createForTest(t, &admissionv1.MutatingWebhookConfiguration{
		ObjectMeta: metav1.ObjectMeta{Name: w.home + "-" + resource},
		Webhooks: []admissionv1.MutatingWebhook{{
			Name: "mirror.acceptance.test", ClientConfig: w.at("/mirror"), NamespaceSelector: w.selector(),
			SideEffects: new(admissionv1.SideEffectClassNone), AdmissionReviewVersions: []string{"v1"},
			Rules: []admissionv1.RuleWithOperations{rule(admissionv1.NamespacedScope, resource, admissionv1.Create, admissionv1.Update)},
		}},
	})
	Await(t, "the webhook to rewrite "+resource, func(ct *assert.CollectT) {
		deployment := sampleDeployment(w.team, "probe", ServerV1)
		pod := &corev1.Pod{ObjectMeta: deployment.ObjectMeta, Spec: deployment.Spec.Template.Spec}
		object, spec := client.Object(pod), &pod.Spec
		if resource == "deployments" {
			object, spec = deployment, &deployment.Spec.Template.Spec
		}
		require.NoError(ct, c.Create(t.Context(), object, client.DryRunAll))
		assert.True(ct, strings.HasPrefix(spec.Containers[0].Image, Mirror+"/"), "the image is %s", spec.Containers[0].Image)
	})
}

// Record has the webhook note each write that the controller sends to the team's namespace
// or to a GatewayClass, and waits until it does.
func (w *Webhook) Record() {
	t, c := w.team.t, w.team.cluster
	t.Helper()
	controller := fmt.Sprintf("system:serviceaccount:%s:%s", Mesh, c.Controller(t).Spec.ServiceAccountName)
	c.createForTest(t, &admissionv1.ValidatingWebhookConfiguration{
		ObjectMeta: metav1.ObjectMeta{Name: w.home},
		Webhooks: []admissionv1.ValidatingWebhook{{
			Name: "record.acceptance.test", ClientConfig: w.at("/record"), NamespaceSelector: w.selector(),
			SideEffects: new(admissionv1.SideEffectClassNone), AdmissionReviewVersions: []string{"v1"},
			Rules: []admissionv1.RuleWithOperations{
				rule(admissionv1.NamespacedScope, "*/*", admissionv1.OperationAll),
				rule(admissionv1.ClusterScope, "gatewayclasses/*", admissionv1.OperationAll),
			},
			MatchConditions: []admissionv1.MatchCondition{{
				Name:       "controller-or-probe",
				Expression: fmt.Sprintf("request.userInfo.username == %q || has(request.name) && request.name == 'probe'", controller),
			}},
		}},
	})
	Await(t, "the webhook to record writes", func(ct *assert.CollectT) {
		require.NoError(ct, c.Create(t.Context(), &corev1.ConfigMap{ObjectMeta: w.team.Meta("probe")}, client.DryRunAll))
		assert.NotEmpty(ct, w.writes(ct))
	})
}

// AssertQuiet fails if the controller sends a write during action, or in answer to it.
func (w *Webhook) AssertQuiet(t *testing.T, action func()) {
	t.Helper()
	w.team.cluster.Settle(t)
	before := w.writes(t)
	require.Contains(t, strings.Join(before, "\n"), "CREATE deployments", "the webhook does not see the controller's writes")
	action()
	w.team.cluster.Settle(t)
	assert.Empty(t, w.writes(t)[len(before):], "the controller sent writes")
}

func (w *Webhook) writes(t require.TestingT) []string {
	body, err := w.team.cluster.clientset.CoreV1().Services(w.home).
		ProxyGet("https", webhookName, "443", "/writes", nil).DoRaw(w.team.t.Context())
	require.NoError(t, err)
	var writes []string
	require.NoError(t, json.Unmarshal(body, &writes))
	return writes
}

func (w *Webhook) at(path string) admissionv1.WebhookClientConfig {
	return admissionv1.WebhookClientConfig{
		Service:  &admissionv1.ServiceReference{Namespace: w.home, Name: webhookName, Path: &path},
		CABundle: w.certificate,
	}
}

func (w *Webhook) selector() *metav1.LabelSelector {
	return &metav1.LabelSelector{MatchLabels: map[string]string{corev1.LabelMetadataName: w.team.Namespace}}
}

func rule(scope admissionv1.ScopeType, resource string, operations ...admissionv1.OperationType) admissionv1.RuleWithOperations {
	return admissionv1.RuleWithOperations{Operations: operations, Rule: admissionv1.Rule{
		APIGroups: []string{"*"}, APIVersions: []string{"*"}, Resources: []string{resource}, Scope: &scope,
	}}
}
