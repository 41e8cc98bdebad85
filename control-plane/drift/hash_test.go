package drift_test

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/gatewright/gatewright/control-plane/drift"
	tc "github.com/gatewright/gatewright/internal/testcluster"
)

// Live objects hold these hashes. Another would cost each of them a write at an upgrade, and at a rollback.
func TestTheHashIsTheOneThatEarlierVersionsStored(t *testing.T) {
	f := newFixture(t)
	f.owner.ObjectMeta = metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: "pinned", UID: "pinned"}
	deployment := f.deployment()
	// The unset divisor is a Quantity, which stops being Go's zero value once it is printed.
	deployment.Spec.Template.Spec.Containers[0].Env = []corev1.EnvVar{{
		Name: "GOMEMLIMIT", ValueFrom: &corev1.EnvVarSource{ResourceFieldRef: &corev1.ResourceFieldSelector{Resource: "limits.memory"}},
	}}
	var hashes []string
	for _, want := range []client.Object{
		&corev1.ServiceAccount{ObjectMeta: f.meta(), ImagePullSecrets: []corev1.LocalObjectReference{{Name: "login"}}},
		deployment,
		&corev1.Service{ObjectMeta: f.meta(), Spec: corev1.ServiceSpec{Ports: []corev1.ServicePort{{Port: 80}}}},
	} {
		result := f.try(want)
		tc.Must(t, result.Err)
		hashes = append(hashes, result.Live.GetAnnotations()["example.com/"+drift.HashAnnotation])
	}
	equal(t, hashes, []string{"b0bec83b2cf190bec074", "c82609eae15cd05c162a", "22c9974b411ad315dbcf"})
}
