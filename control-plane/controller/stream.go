package controller

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"net"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	utilcache "k8s.io/apimachinery/pkg/util/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/gatewright/gatewright/control-plane/internal/publish"
	"github.com/gatewright/gatewright/control-plane/internal/wakeup"
	"github.com/gatewright/gatewright/gateways"
	"github.com/gatewright/gatewright/gateways/builtin"
)

const (
	refusalsTold = 256
	// retellAfter is within the hour for which the API server keeps an Event.
	retellAfter = 30 * time.Minute
)

// toldRefusals keeps one to an Event, though each pod of a Gateway has it, and repeats it on each new stream.
type toldRefusals struct {
	mu   sync.Mutex
	told *utilcache.LRUExpireCache
}

func (r *toldRefusals) isNew(gateway types.UID, refusal string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	key := sha256.Sum256([]byte(string(gateway) + refusal))
	_, known := r.told.Get(key)
	if !known {
		r.told.Add(key, nil, retellAfter)
	}
	return !known
}

// serveStream needs a router that has synced: until then, a refused connection
// sends a proxy to another replica.
func (r *gatewayReconciler) serveStream(ctx context.Context) error {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", r.options.Stream.Listen)
	if err != nil {
		return fmt.Errorf("opening the config stream: %w", err)
	}
	log.FromContext(ctx).Info("serving the config stream", "address", listener.Addr().String())
	name, told := string(r.options.Name), &toldRefusals{told: utilcache.NewLRUExpireCache(refusalsTold)}
	return publish.Server{
		Hub: &r.router.hub, Certificate: r.authority.Certificate, Client: r.client, Owner: r.ownerOfAccount,
		Refused: func(ctx context.Context, gateway client.Object, refusal string) {
			configRefusals.WithLabelValues(name).Inc()
			if !told.isNew(gateway.GetUID(), refusal) {
				return
			}
			ctx = log.IntoContext(ctx, log.FromContext(ctx).WithValues("gateway", client.ObjectKeyFromObject(gateway)))
			r.event(ctx, gateway, nil, corev1.EventTypeWarning, EventConfigRefused, "A proxy serves all its configuration but this: "+refusal)
		},
		Connected: connectedProxies.WithLabelValues(name), Denied: deniedProxies.WithLabelValues(name),
	}.Serve(ctx, listener)
}

// ownerOfAccount goes by UID, so that an account that merely has the name gets nothing.
func (r *gatewayReconciler) ownerOfAccount(ctx context.Context, key types.NamespacedName, uid types.UID) (client.Object, error) {
	denied := fmt.Errorf("ServiceAccount %s is not that of a Gateway of this controller", key)
	var account corev1.ServiceAccount
	if r.cache.Get(ctx, key, &account, client.UnsafeDisableDeepCopy) != nil || account.UID != uid {
		return nil, denied
	}
	var gateway gatewayv1.Gateway
	owner := ownerOf(ctx, &account)
	if len(owner) == 0 || r.cache.Get(ctx, owner[0].NamespacedName, &gateway, client.UnsafeDisableDeepCopy) != nil {
		return nil, denied
	}
	if children, err := r.children(ctx, &gateway); err != nil || !r.keeper.Owns(&gateway, &account) || children.Name() != account.Name {
		return nil, denied
	}
	if r.router.inMesh(owner[0].NamespacedName) {
		return nil, denied
	}
	return &gateway, nil
}

// keepCA syncs the authority on each change of its Secret, and calls settled once it has a CA or a reason why not.
func (r *router) keepCA(ctx context.Context, settled func()) error {
	settled = sync.OnceFunc(settled)
	changed := wakeup.New()
	err := r.follow(ctx, &corev1.Secret{}, func(any, bool) { changed.Send() })
	if err != nil {
		return err
	}
	for last := ""; ; {
		again := time.Hour
		err := r.authority.Sync(ctx)
		// After losing a race to another replica, its Secret is on the way to our cache.
		if apierrors.IsAlreadyExists(err) || apierrors.IsConflict(err) {
			again = time.Second
		} else {
			if err != nil && ctx.Err() == nil {
				log.FromContext(ctx).Error(err, "trying again")
				again = pollEvery
			}
			if state := fmt.Sprint(r.authority.CACert()); state != last {
				last = state
				r.feed.ClassesChanged()
				r.wakeAll(ctx)
			}
			settled()
		}
		select {
		case <-ctx.Done():
			return nil
		case <-changed:
		case <-time.After(again):
		}
	}
}

// connect tells the builtin data plane where the stream is. The error says why it could not.
func (r *resolver) connect(platform *gateways.Platform) (err error) {
	i := slices.IndexFunc(platform.Dataplanes, isBuiltin)
	if i < 0 {
		return nil
	}
	dataplane, _ := platform.Dataplanes[i].(builtin.Dataplane)
	dataplane.Controller = builtin.Controller{Address: cmp.Or(r.options.Stream.Address, dataplane.Controller.Address)}
	if r.authority != nil {
		dataplane.Controller.CACert, err = r.authority.CACert()
	}
	platform.Dataplanes = slices.Clone(platform.Dataplanes)
	platform.Dataplanes[i] = dataplane
	return err
}
