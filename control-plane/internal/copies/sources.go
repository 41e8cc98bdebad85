package copies

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
)

const defaultFirstRead = 20 * time.Second

// Source is a Secret to be copied.
type Source struct {
	types.NamespacedName
	Type corev1.SecretType
	// Data holds the credential alone. It is nil when Fault is set.
	Data map[string][]byte
	// Fault says why there is nothing to copy, and how to mend that.
	Fault string
}

var credentialKeys = map[corev1.SecretType]string{
	corev1.SecretTypeDockerConfigJson: corev1.DockerConfigJsonKey,
	corev1.SecretTypeDockercfg:        corev1.DockerConfigKey,
}

// Sources watches Secrets one by one, so that the right to each can be granted by name.
type Sources struct {
	// Client is for the core API group.
	Client    rest.Interface
	Namespace string
	// Changed is called after any change of a watched Secret.
	Changed func()
	// FirstRead is how long Get waits for a new watch that is not refused. Default: 20 seconds.
	FirstRead time.Duration

	mu      sync.Mutex
	watches map[string]watch
}

type watch struct {
	store  cache.Store
	synced cache.InformerSynced
	// waited is closed once the first list has come, is refused or is overdue.
	waited <-chan struct{}
	stop   func()
}

// Watch follows the named Secrets, and no others, until ctx ends.
func (s *Sources) Watch(ctx context.Context, names []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for name, w := range s.watches {
		if !slices.Contains(names, name) {
			w.stop()
			delete(s.watches, name)
		}
	}
	if s.watches == nil {
		s.watches = map[string]watch{}
	}
	for _, name := range names {
		if _, watched := s.watches[name]; !watched {
			s.watches[name] = s.start(ctx, name)
		}
	}
}

// Watches reports whether a name was in the last call of Watch.
func (s *Sources) Watches(name string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	_, watched := s.watches[name]
	return watched
}

func (s *Sources) start(ctx context.Context, name string) watch {
	ctx, stop := context.WithCancel(ctx)
	waiting, endWait := context.WithTimeout(ctx, cmp.Or(s.FirstRead, defaultFirstRead))
	source := cache.NewListWatchFromClient(s.Client, "secrets", s.Namespace, fields.OneTermEqualSelector("metadata.name", name))
	list := source.ListWithContextFunc
	source.ListWithContextFunc = func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		secrets, err := list(ctx, options)
		if apierrors.IsForbidden(err) {
			endWait()
		}
		return secrets, err
	}
	store, informer := cache.NewInformerWithOptions(cache.InformerOptions{
		Logger:        new(logr.FromContextOrDiscard(ctx)),
		ListerWatcher: source,
		ObjectType:    &corev1.Secret{},
		Transform:     credentialOnly,
		Handler: cache.ResourceEventHandlerFuncs{
			AddFunc: func(any) { s.Changed() }, UpdateFunc: func(any, any) { s.Changed() }, DeleteFunc: func(any) { s.Changed() },
		},
	})
	go informer.RunWithContext(ctx)
	go func() {
		defer endWait()
		// That a Secret is absent brings no event.
		if cache.WaitForCacheSync(ctx.Done(), informer.HasSynced) {
			s.Changed()
		}
	}()
	return watch{store, informer.HasSynced, waiting.Done(), stop}
}

// credentialOnly drops all else at once: the values could name any Secret by mistake.
func credentialOnly(item any) (any, error) {
	if secret, ok := item.(*corev1.Secret); ok {
		data := secret.Data
		secret.Data, secret.Annotations, secret.ManagedFields = nil, nil, nil
		if key, known := credentialKeys[secret.Type]; known {
			secret.Data = map[string][]byte{key: data[key]}
		}
	}
	return item, nil
}

// Get returns a watched Secret.
func (s *Sources) Get(ctx context.Context, name string) Source {
	s.mu.Lock()
	w, watched := s.watches[name]
	s.mu.Unlock()
	source := Source{NamespacedName: types.NamespacedName{Namespace: s.Namespace, Name: name}}
	if watched {
		select {
		case <-w.waited:
		case <-ctx.Done():
		}
	}
	if !watched || !w.synced() {
		source.Fault = fmt.Sprintf("the controller cannot read it in namespace %s; run helm upgrade to restore the chart's RBAC", s.Namespace)
		return source
	}
	item, _, _ := w.store.GetByKey(source.String())
	switch secret, _ := item.(*corev1.Secret); {
	case secret == nil:
		source.Fault = fmt.Sprintf("it is missing from namespace %s; create it there", s.Namespace)
	case secret.Data == nil:
		source.Fault = fmt.Sprintf("in namespace %s it is not a registry credential; create it again with kubectl create secret docker-registry", s.Namespace)
	default:
		source.Type, source.Data = secret.Type, secret.Data
	}
	return source
}
