package controller

import (
	"cmp"
	"context"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/gatewright/gatewright/control-plane/internal/feed"
	"github.com/gatewright/gatewright/control-plane/internal/publish"
	"github.com/gatewright/gatewright/control-plane/translate"
	"github.com/gatewright/gatewright/data-plane/routing"
	"github.com/gatewright/gatewright/gateways"
	"github.com/gatewright/gatewright/gateways/builtin"
	"github.com/gatewright/gatewright/gateways/consul"
)

// router translates routes on every replica. The Configs of builtin Gateways go
// to their proxies; the others, and all verdicts, to the Gateway reconciler.
type router struct {
	*resolver
	feed *feed.Feed
	hub  publish.Hub
	// classes is the last answer of routedClasses.
	classes map[string]feed.Class

	mu       sync.Mutex
	verdicts map[types.NamespacedName]verdict
}

type verdict struct {
	uid types.UID
	*translate.Verdict
	// config is the whole Config of a Gateway in a mesh.
	config routing.Config
}

func isBuiltin(dataplane gateways.Dataplane) bool {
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
		if gateway != nil && r.outlivedItsClass(ctx, gateway) {
			r.feed.ClassesChanged()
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

// outlivedItsClass passes over a Gateway that merely waits for its class: each yes costs a look at every Gateway.
func (r *router) outlivedItsClass(ctx context.Context, gateway *gatewayv1.Gateway) bool {
	if r.cache.Get(ctx, client.ObjectKey{Name: string(gateway.Spec.GatewayClassName)}, &gatewayv1.GatewayClass{}, client.UnsafeDisableDeepCopy) == nil {
		return false
	}
	children, err := r.children(ctx, gateway)
	return err != nil || len(children) > 0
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

func (r *router) routedClasses(ctx context.Context) map[string]feed.Class {
	var list gatewayv1.GatewayClassList
	if err := r.cache.List(ctx, &list, client.UnsafeDisableDeepCopy); err != nil {
		log.FromContext(ctx).Error(err, "listing GatewayClasses")
		return r.classes
	}
	classes := map[string]feed.Class{}
	for _, class := range list.Items {
		if class.Spec.ControllerName != r.options.Name {
			continue
		}
		settings, err := r.resolve(ctx, &class, nil)
		switch last, known := r.classes[class.Name]; {
		case err != nil && known:
			classes[class.Name] = last
		case err != nil && slices.Equal(class.Status.SupportedFeatures, consulFeatures()), err == nil && isConsul(settings.Input.Dataplane):
			// While the settings are bad, the status tells what they last were.
			classes[class.Name] = consulClass()
		case err != nil, isBuiltin(settings.Input.Dataplane):
			// Bad settings leave the proxies running, and those still need their endpoints.
			classes[class.Name] = builtinClass()
		default:
			classes[class.Name] = feed.Class{}
		}
	}
	r.addMissingClasses(ctx, list.Items, classes)
	r.classes = classes
	return classes
}

func builtinClass() feed.Class { return feed.Class{Support: new(builtin.Dataplane{}.Support())} }

func consulClass() feed.Class {
	return feed.Class{Support: new(consul.New(consul.Config{}).Support()), Mesh: consulMesh{}}
}

// addMissingClasses goes on serving the pods that have outlived their class, whose backends still move.
func (r *router) addMissingClasses(ctx context.Context, existing []gatewayv1.GatewayClass, classes map[string]feed.Class) {
	var list gatewayv1.GatewayList
	if err := r.cache.List(ctx, &list, client.UnsafeDisableDeepCopy); err != nil {
		log.FromContext(ctx).Error(err, "listing Gateways")
	}
	for i := range list.Items {
		name := string(list.Items[i].Spec.GatewayClassName)
		if classes[name].Support != nil || slices.ContainsFunc(existing, func(c gatewayv1.GatewayClass) bool { return c.Name == name }) {
			continue
		}
		children, err := r.children(ctx, &list.Items[i])
		switch deployment := newReport(&list.Items[i], children).deployment; {
		case err != nil || deployment == nil:
		case runsConsul(&deployment.Spec.Template.Spec):
			classes[name] = consulClass()
		case slices.ContainsFunc(deployment.Spec.Template.Spec.Volumes, holdsStreamToken):
			classes[name] = builtinClass()
		}
	}
}

func holdsStreamToken(volume corev1.Volume) bool {
	return volume.Projected != nil && slices.ContainsFunc(volume.Projected.Sources, func(source corev1.VolumeProjection) bool {
		return source.ServiceAccountToken != nil && source.ServiceAccountToken.Audience == builtin.TokenAudience
	})
}

func (r *router) publish(changes map[types.NamespacedName]*translate.Gateway) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for key, change := range changes {
		if old, known := r.verdicts[key]; known && (change == nil || change.UID != old.uid || change.Verdict != nil && change.Verdict.Mesh != old.Mesh) {
			r.hub.Remove(old.uid)
			delete(r.verdicts, key)
		}
		if change == nil {
			continue
		}
		v := r.verdicts[key]
		v.uid, v.Verdict = change.UID, cmp.Or(change.Verdict, v.Verdict)
		if v.Mesh {
			v.config.Apply(change.Change)
		} else {
			r.hub.Publish(change.UID, change.Change)
		}
		if r.verdicts[key] = v; v.Mesh || change.Verdict != nil {
			r.gatewayBell.ring(requests{{NamespacedName: key}})
		}
	}
}

func (r *router) inMesh(gateway types.NamespacedName) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	v, known := r.verdicts[gateway]
	return known && v.Mesh
}

// meshConfig returns a copy, or nil if the Gateway has just left the mesh.
func (r *router) meshConfig(gateway types.NamespacedName) *routing.Config {
	r.mu.Lock()
	defer r.mu.Unlock()
	v, known := r.verdicts[gateway]
	if !known || !v.Mesh {
		return nil
	}
	config := &routing.Config{}
	config.Apply(v.config)
	return config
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
