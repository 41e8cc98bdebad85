package drift_test

import (
	"context"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/gatewright/gatewright/control-plane/drift"
	tc "github.com/gatewright/gatewright/internal/testcluster"
)

// lagging is a cache that shows one old Service, while it has one.
type lagging struct {
	client.Reader
	old *corev1.Service
}

func (l *lagging) Get(ctx context.Context, key client.ObjectKey, into client.Object, options ...client.GetOption) error {
	if service, ok := into.(*corev1.Service); ok && l.old != nil {
		l.old.DeepCopyInto(service)
		return nil
	}
	return l.Reader.Get(ctx, key, into, options...)
}

func TestOurOwnDeletionIsNoDriftThoughTheCacheLags(t *testing.T) {
	f := newFixture(t)
	cache := &lagging{Reader: f.Client}
	var err error
	f.keeper, err = drift.New(drift.Options{Client: f.Client, Cache: cache, Manager: "keeper", Prefix: "example.com/"})
	tc.Must(t, err)
	want := &corev1.Service{ObjectMeta: f.meta(), Spec: corev1.ServiceSpec{Ports: []corev1.ServicePort{{Port: 80}}}}
	equal(t, f.try(want).Action, drift.Created)
	tc.Edit(t, f.Cluster, "cloud", want, func(s *corev1.Service) { s.Finalizers = []string{"example.com/hold"} })

	cache.old = tc.Live(t, f.Cluster, want)
	want.Spec.ClusterIP, f.policy.Recreate = corev1.ClusterIPNone, cache.old.UID
	equal(t, f.try(want).Action, drift.Recreated)
	equal(t, f.try(want).Action, drift.Unchanged)

	cache.old = nil
	tc.Edit(t, f.Cluster, "cloud", want, func(s *corev1.Service) { s.Finalizers = nil })
	equal(t, f.try(want).Action, drift.Created)
}
