package feed

import (
	"context"
	"strings"

	"github.com/go-logr/logr"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/gatewright/gatewright/control-plane/internal/notice"
	"github.com/gatewright/gatewright/control-plane/internal/wakeup"
	"github.com/gatewright/gatewright/control-plane/translate"
	"github.com/gatewright/gatewright/gateways"
)

// startWatches has awaited every first list by the time it returns.
func (f *Feed) startWatches(ctx context.Context) {
	f.watchCore(ctx, namespaces, metav1.NamespaceAll)
	for _, namespace := range f.namespaces() {
		for _, kind := range backends {
			f.watchCore(ctx, kind, namespace)
		}
		for _, kind := range fetched {
			f.watchNames(ctx, kind, namespace)
		}
	}
	installed, looked := wakeup.New(), f.inbox.await()
	f.running.Go(func() { f.watchKinds(ctx, installed, looked) })
	f.running.Go(func() {
		notice.Watch(ctx, f.metadata.Resource(crds), notice.Handler{
			Reset: installed.Send,
			Changed: func(crd types.NamespacedName) {
				if strings.HasSuffix(crd.Name, "."+gatewayv1.GroupName) {
					installed.Send()
				}
			},
		})
	})
}

func (f *Feed) namespaces() []string {
	if len(f.options.Namespaces) == 0 {
		return []string{metav1.NamespaceAll}
	}
	return f.options.Namespaces
}

func (f *Feed) newStore(ctx context.Context, kind string, empty func() gateways.Object, listed func()) *store {
	return &store{
		inbox: &f.inbox, kind: kind, empty: empty, listed: listed,
		log: logr.FromContextOrDiscard(ctx), known: map[types.NamespacedName]struct{}{},
	}
}

func (f *Feed) watchCore(ctx context.Context, kind coreKind, namespace string) {
	source := cache.NewListWatchFromClient(f.core[kind.resource.Group], kind.resource.Resource, namespace, fields.Everything())
	f.reflect(ctx, source, f.newStore(ctx, kind.name, kind.empty, f.inbox.await()))
}

func (f *Feed) watchVersion(ctx context.Context, kind Kind, version, namespace string, into *store) {
	resource := f.dynamic.Resource(kind.at(version)).Namespace(namespace)
	f.reflect(ctx, &cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			return resource.List(ctx, options)
		},
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			return resource.Watch(ctx, options)
		},
	}, into)
}

func (f *Feed) reflect(ctx context.Context, source cache.ListerWatcher, into *store) {
	reflector := cache.NewReflectorWithOptions(source, nil, into, cache.ReflectorOptions{Name: into.kind, TypeDescription: into.kind, Logger: &into.log})
	f.running.Go(func() { reflector.RunWithContext(ctx) })
}

func (f *Feed) watchNames(ctx context.Context, kind coreKind, namespace string) {
	started := f.inbox.await()
	f.running.Go(func() {
		notice.Watch(ctx, f.metadata.Resource(kind.resource).Namespace(namespace), notice.Handler{
			Reset: func() {
				f.inbox.put(func(b *batch) { b.reset = true })
				started()
			},
			Changed: func(key types.NamespacedName) {
				if kind.name == "Secret" {
					f.options.SecretChanged(ctx, key)
				}
				f.inbox.put(func(b *batch) {
					b.changed[translate.Ref{Kind: kind.name, Namespace: key.Namespace, Name: key.Name}] = struct{}{}
				})
			},
		})
	})
}
