package drift_test

import (
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/gatewright/gatewright/control-plane/drift"
	tc "github.com/gatewright/gatewright/internal/testcluster"
)

func TestPruneDeletesOnlyWhatIsOursAndNotKept(t *testing.T) {
	f := newFixture(t)
	account := func(name string) *corev1.ServiceAccount {
		return &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: f.owner.Namespace, Name: name}}
	}
	kept, copied := account(f.meta().Name), account("copied")
	for _, object := range []client.Object{kept, account("spare"), f.deployment()} {
		f.converge(object, drift.Created)
	}
	copied.OwnerReferences = tc.Live(t, f.Cluster, kept).OwnerReferences
	tc.Must(t, f.Create(t.Context(), copied))
	tc.Must(t, f.Create(t.Context(), account("foreign")))

	tc.Must(t, f.keeper.Prune(t.Context(), f.owner, []client.Object{kept}, &corev1.ServiceAccountList{}, &appsv1.DeploymentList{}))
	// A list of metadata shows the same objects in another Go type.
	metadata := &metav1.PartialObjectMetadataList{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "ServiceAccountList"}}
	tc.Must(t, f.keeper.Prune(t.Context(), f.owner, []client.Object{kept}, metadata))
	var accounts corev1.ServiceAccountList
	tc.Must(t, f.List(t.Context(), &accounts, client.InNamespace(f.owner.Namespace)))
	var names []string
	for _, left := range accounts.Items {
		names = append(names, left.Name)
	}
	equal(t, names, []string{kept.Name, "copied", "foreign"})
	// The Deployment had the kept name, but not its kind. Our own deletion is no drift.
	f.converge(f.deployment(), drift.Created)
}
