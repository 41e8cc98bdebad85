// Package feed runs package translate against a cluster: it watches routes and
// backends, reads the Secrets that they use, and writes their statuses.
package feed

import (
	"context"
	"maps"
	"net/http"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	discoveryv1client "k8s.io/client-go/kubernetes/typed/discovery/v1"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/gatewright/gatewright/control-plane/internal/wakeup"
	"github.com/gatewright/gatewright/control-plane/translate"
	"github.com/gatewright/gatewright/gateways"
)

// Options configure a Feed. All are required, but Namespaces.
type Options struct {
	ControllerName gatewayv1.GatewayController
	// Manager is the field manager of status writes.
	Manager string
	// Namespaces limits what is watched. Default: all.
	Namespaces []string
	Workers    int
	// Timeout bounds one request.
	Timeout time.Duration

	// Classes gives the classes whose Gateways are translated, when it is first
	// needed and after each call of ClassesChanged.
	Classes func(context.Context) map[string]Class
	// Publish gets each change to the Gateways, from one goroutine. It must not block.
	Publish func(map[types.NamespacedName]*translate.Gateway)
	// SecretChanged hears of any Secret, used or not. It must not block.
	SecretChanged func(context.Context, types.NamespacedName)
	// StatusFailed hears of each failed write of a status, conflicts aside.
	StatusFailed func()
}

// Class is what a class's data plane can serve.
type Class struct {
	// Support is nil if the class's Gateways are not translated.
	Support *gateways.Support
	// Mesh is nil if the data plane serves the whole routing model.
	Mesh translate.Mesh
}

// Feed is the one writer of a translate.Translator.
type Feed struct {
	options  Options
	core     map[string]rest.Interface
	dynamic  dynamic.Interface
	metadata metadata.Interface

	inbox    inbox
	statuses statuses
	synced   chan struct{}
	running  sync.WaitGroup

	// The rest belongs to Run.
	translator *translate.Translator
	classes    map[string]Class
	// read are the Secrets and ConfigMaps that the translator was given; stale, those to read again.
	read, stale map[translate.Ref]struct{}
	// failed could not be read. They wait for their retry or a change, so that they delay no other batch.
	failed map[translate.Ref]struct{}
}

// New sends no request.
func New(config *rest.Config, httpClient *http.Client, options Options) (*Feed, error) {
	f := &Feed{
		options:    options,
		inbox:      inbox{batch: newBatch(), wake: wakeup.New()},
		statuses:   statuses{wanted: map[translate.Ref]gateways.Object{}},
		synced:     make(chan struct{}),
		translator: translate.New(translate.Options{ControllerName: options.ControllerName}),
		read:       map[translate.Ref]struct{}{},
		stale:      map[translate.Ref]struct{}{},
		failed:     map[translate.Ref]struct{}{},
	}
	f.ClassesChanged()
	var err error
	if f.dynamic, err = dynamic.NewForConfigAndClient(config, httpClient); err != nil {
		return nil, err
	}
	if f.metadata, err = metadata.NewForConfigAndClient(config, httpClient); err != nil {
		return nil, err
	}
	config = rest.CopyConfig(config)
	config.AcceptContentTypes = runtime.ContentTypeProtobuf + "," + runtime.ContentTypeJSON
	core, err := corev1client.NewForConfigAndClient(config, httpClient)
	if err != nil {
		return nil, err
	}
	discovery, err := discoveryv1client.NewForConfigAndClient(config, httpClient)
	if err != nil {
		return nil, err
	}
	f.core = map[string]rest.Interface{"": core.RESTClient(), "discovery.k8s.io": discovery.RESTClient()}
	return f, nil
}

// SetGateway passes on a Gateway, which must not change afterwards; nil means that it is gone.
func (f *Feed) SetGateway(key types.NamespacedName, gateway *gatewayv1.Gateway) {
	ref := translate.Ref{Kind: "Gateway", Namespace: key.Namespace, Name: key.Name}
	f.inbox.put(func(b *batch) {
		if b.objects[ref] = nil; gateway != nil {
			b.objects[ref] = gateway
		}
	})
}

// SetRefusals passes on a mesh's verdicts on the routes of a Gateway.
func (f *Feed) SetRefusals(gateway types.NamespacedName, refusals map[string]translate.Refusal) {
	f.inbox.put(func(b *batch) { b.refusals[gateway] = refusals })
}

// ClassesChanged asks for a call of Options.Classes.
func (f *Feed) ClassesChanged() { f.inbox.put(func(b *batch) { b.classes = true }) }

// Synced is closed once the first translation is published.
func (f *Feed) Synced() <-chan struct{} { return f.synced }

// Run translates until ctx ends. All present Gateways must have been set before it starts.
func (f *Feed) Run(ctx context.Context) {
	f.startWatches(ctx)
	defer f.running.Wait()
	var again <-chan time.Time
	var started time.Time
	for synced := false; ; {
		select {
		case <-ctx.Done():
			return
		case <-f.inbox.wake:
		case <-again:
			again = nil
			maps.Copy(f.stale, f.failed)
		}
		batch, complete := f.inbox.take()
		f.apply(ctx, batch)
		if !complete {
			continue
		}
		if started.IsZero() {
			started = time.Now()
		}
		if f.fetch(ctx); len(f.failed) > 0 {
			if again == nil {
				again = time.After(refetchAfter)
			}
			// Proxies may be serving a certificate that we merely failed to read.
			if !synced && time.Since(started) < f.options.Timeout {
				continue
			}
		}
		changes := f.translator.Flush(time.Now())
		f.options.Publish(changes.Gateways)
		f.statuses.want(changes.Statuses)
		if !synced {
			synced = true
			close(f.synced)
		}
	}
}

func (f *Feed) apply(ctx context.Context, b batch) {
	if b.classes {
		classes := f.options.Classes(ctx)
		for name := range f.classes {
			if _, exists := classes[name]; !exists {
				f.translator.ServeClass(name, nil)
				f.translator.UseMesh(name, nil)
			}
		}
		for name, class := range classes {
			f.translator.ServeClass(name, class.Support)
			f.translator.UseMesh(name, class.Mesh)
		}
		f.classes = classes
	}
	for ref, object := range b.objects {
		f.set(ref, object)
	}
	for gateway, refusals := range b.refusals {
		f.translator.SetRefusals(gateway, refusals)
	}
	f.noteChanges(b)
}

func (f *Feed) set(ref translate.Ref, object gateways.Object) {
	if object == nil {
		f.translator.Delete(ref)
	} else {
		f.translator.Set(object)
	}
}
