package testcluster

import (
	"context"
	"encoding/json"
	"encoding/pem"
	"errors"
	"net/http/httptest"
	"reflect"
	"sync/atomic"
	"testing"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"
)

// Admit serves a real mutating webhook for the objects of type T in a
// namespace. An error from admit refuses the write. It returns once the webhook
// is in force; after lift, the webhook lets everything pass unchanged.
func Admit[T client.Object](t testing.TB, c *Cluster, namespace string, admit func(T) error) (lift func()) {
	t.Helper()
	fresh := func() T {
		object, _ := reflect.TypeAssert[T](reflect.New(reflect.TypeFor[T]().Elem()))
		return object
	}
	var reached, lifted atomic.Bool
	server := httptest.NewTLSServer(&admission.Webhook{Handler: admission.HandlerFunc(func(_ context.Context, request admission.Request) admission.Response {
		reached.Store(true)
		if lifted.Load() || request.Name == probeName {
			return admission.Allowed("")
		}
		object := fresh()
		err := json.Unmarshal(request.Object.Raw, object)
		if err == nil {
			err = admit(object)
		}
		if err != nil {
			return admission.Denied(err.Error())
		}
		changed, err := json.Marshal(object)
		if err != nil {
			return admission.Denied(err.Error())
		}
		return admission.PatchResponseFromRaw(request.Object.Raw, changed)
	})})
	t.Cleanup(server.Close)

	probe := fresh()
	kind, err := c.GroupVersionKindFor(probe)
	Must(t, err)
	mapping, err := c.RESTMapper().RESTMapping(kind.GroupKind(), kind.Version)
	Must(t, err)
	config := &admissionv1.MutatingWebhookConfiguration{
		ObjectMeta: metav1.ObjectMeta{GenerateName: namespace},
		Webhooks: []admissionv1.MutatingWebhook{{
			Name: "policy.example.com",
			ClientConfig: admissionv1.WebhookClientConfig{
				URL: &server.URL, CABundle: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}),
			},
			Rules: []admissionv1.RuleWithOperations{{
				Operations: []admissionv1.OperationType{admissionv1.Create, admissionv1.Update},
				Rule:       admissionv1.Rule{APIGroups: []string{kind.Group}, APIVersions: []string{kind.Version}, Resources: []string{mapping.Resource.Resource}},
			}},
			NamespaceSelector:       &metav1.LabelSelector{MatchLabels: map[string]string{corev1.LabelMetadataName: namespace}},
			SideEffects:             new(admissionv1.SideEffectClassNone),
			AdmissionReviewVersions: []string{"v1"},
			TimeoutSeconds:          new(int32(30)),
		}},
	}
	Must(t, c.Create(t.Context(), config))
	t.Cleanup(func() { Must(t, c.Delete(context.WithoutCancel(t.Context()), config)) })

	probe.SetNamespace(namespace)
	probe.SetName(probeName)
	Eventually(t, func() error {
		// Admission comes before validation, so an empty object will do.
		if err := c.Create(t.Context(), probe, client.DryRunAll); !reached.Load() {
			return errors.Join(errors.New("the webhook has not been called"), err)
		}
		return nil
	})
	return func() { lifted.Store(true) }
}

const probeName = "webhook-probe"
