package controller

import (
	"context"
	"sync"

	"k8s.io/apimachinery/pkg/types"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/gatewright/gatewright/control-plane/internal/feed"
	"github.com/gatewright/gatewright/control-plane/internal/publish"
	"github.com/gatewright/gatewright/control-plane/translate"
	"github.com/gatewright/gatewright/gateways"
	"github.com/gatewright/gatewright/gateways/builtin"
)

// router translates routes on every replica. Its Configs go to the proxies,
// and its verdicts to the Gateway reconciler.
type router struct {
	*resolver
	feed *feed.Feed
	hub  publish.Hub
	// classes is the last answer of routedClasses.
	classes map[string]*gateways.Support

	mu       sync.Mutex
	verdicts map[types.NamespacedName]verdict
}

type verdict struct {
	uid types.UID
	*translate.Verdict
}

// routed reports whether a data plane gets its routes from us.
func routed(dataplane gateways.Dataplane) bool {
	_, is := dataplane.(builtin.Dataplane)
	return is
}

// run needs a cache that has synced.
func (r *router) run(ctx context.Context) error {
	pass := func(item any, gone bool) {
		name, _ := toolscache.DeletionHandlingObjectToName(item)
		gateway, _ := item.(*gatewayv1.Gateway)
		if gone {
			gateway = nil
		}
		r.feed.SetGateway(name.AsNamespacedName(), gateway)
	}
	if err := r.follow(ctx, &gatewayv1.Gateway{}, pass); err != nil {
		return err
	}
	for _, kind := range r.settingsKinds(&gatewayv1.GatewayClass{}) {
		if err := r.follow(ctx, kind, func(any, bool) { r.feed.ClassesChanged() }); err != nil {
			return err
		}
	}
	r.feed.Run(ctx)
	return nil
}

// follow returns once changed has been told of every cached object of the kind.
func (r *resolver) follow(ctx context.Context, kind client.Object, changed func(item any, gone bool)) error {
	informer, err := r.cache.GetInformer(ctx, kind)
	if err != nil {
		return err
	}
	registration, err := informer.AddEventHandler(toolscache.ResourceEventHandlerFuncs{
		AddFunc:    func(item any) { changed(item, false) },
		UpdateFunc: func(_, item any) { changed(item, false) },
		DeleteFunc: func(item any) { changed(item, true) },
	})
	if err == nil && !toolscache.WaitForCacheSync(ctx.Done(), registration.HasSynced) {
		err = ctx.Err()
	}
	return err
}

func (r *router) routedClasses(ctx context.Context) map[string]*gateways.Support {
	var list gatewayv1.GatewayClassList
	if err := r.cache.List(ctx, &list, client.UnsafeDisableDeepCopy); err != nil {
		log.FromContext(ctx).Error(err, "listing GatewayClasses")
		return r.classes
	}
	classes := map[string]*gateways.Support{}
	for _, class := range list.Items {
		if class.Spec.ControllerName != r.options.Name {
			continue
		}
		settings, err := r.resolve(ctx, &class, nil)
		switch last, known := r.classes[class.Name]; {
		case err != nil && known:
			classes[class.Name] = last
		case err != nil:
			// Bad settings leave the proxies running, and those still need their endpoints.
			classes[class.Name] = new(builtin.Dataplane{}.Support())
		case routed(settings.Input.Dataplane):
			classes[class.Name] = new(settings.Input.Dataplane.Support())
		default:
			classes[class.Name] = nil
		}
	}
	r.classes = classes
	return classes
}

func (r *router) publish(changes map[types.NamespacedName]*translate.Gateway) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for key, change := range changes {
		if old, known := r.verdicts[key]; known && (change == nil || change.UID != old.uid) {
			r.hub.Remove(old.uid)
			delete(r.verdicts, key)
		}
		if change == nil {
			continue
		}
		r.hub.Publish(change.UID, change.Change)
		if change.Verdict != nil {
			r.verdicts[key] = verdict{change.UID, change.Verdict}
			r.gatewayBell.ring(requests{{NamespacedName: key}})
		}
	}
}

// verdictOn returns nil until the Gateway's present generation is translated.
func (r *router) verdictOn(gateway *gatewayv1.Gateway) *translate.Verdict {
	if r == nil {
		return nil
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if v, known := r.verdicts[client.ObjectKeyFromObject(gateway)]; known && v.uid == gateway.UID && v.Generation == gateway.Generation {
		return v.Verdict
	}
	return nil
}
