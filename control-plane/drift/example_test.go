package drift_test

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/gatewright/gatewright/control-plane/drift"
	"github.com/gatewright/gatewright/internal/testcluster"
)

func Example() {
	check := func(err error) {
		if err != nil {
			panic(err)
		}
	}
	ctx := context.Background()
	cluster, err := testcluster.Start()
	check(err)
	defer func() { check(cluster.Stop()) }()
	owner := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "app"}}
	check(cluster.Create(ctx, owner))

	keeper, err := drift.New(drift.Options{Client: cluster.Client, Manager: "app-operator", Prefix: "example.com/"})
	check(err)
	account := &corev1.ServiceAccount{
		ObjectMeta:       metav1.ObjectMeta{Namespace: "default", Name: "app"},
		ImagePullSecrets: []corev1.LocalObjectReference{{Name: "registry"}},
	}
	converge := func() drift.Result {
		results, err := keeper.Converge(ctx, owner, []client.Object{account}, drift.Policy{})
		check(err)
		return results[0]
	}
	fmt.Println(converge().Action)
	fmt.Println(converge().Action)

	check(cluster.Patch(ctx, account.DeepCopy(),
		client.RawPatch("application/merge-patch+json", []byte(`{"imagePullSecrets": [{"name": "other"}]}`)), client.FieldOwner("kubectl-edit")))
	result := converge()
	fmt.Println(result.Action, "after", result.Drift)
	// Output:
	// created
	// unchanged
	// corrected after kubectl-edit changed imagePullSecrets
}
