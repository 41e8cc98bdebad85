package controller

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/gatewright/gatewright/control-plane/drift"
	"github.com/gatewright/gatewright/control-plane/internal/consulsync"
	"github.com/gatewright/gatewright/control-plane/internal/wakeup"
	"github.com/gatewright/gatewright/gateways"
	"github.com/gatewright/gatewright/gateways/consul"
)

// registrar keeps a Syncer connected as the values say. It is a source of the
// Gateway reconciler, so it runs on the leader, and starts before the first pass.
type registrar struct {
	*resolver
	// secrets keeps the Secrets of certificates, which no cache holds.
	secrets *drift.Keeper
	// syncer is set before the first pass.
	syncer  *consulsync.Syncer
	bell    bell
	changed wakeup.Signal
	started chan struct{}
	// owners has the Gateway of each such Secret.
	owners sync.Map
	last   atomic.Pointer[link]
}

// link is how Consul is reached. With a fault, or while the values are bad or name no Consul, it is not.
type link struct {
	connection consulsync.Connection
	fault      consulsync.Fault
}

func (g *registrar) Start(ctx context.Context, q queue) error { return g.bell.Start(ctx, q) }

func (g *registrar) String() string { return "Consul" }

// WaitForSync takes a cancellation for a shutdown, which is no failure.
func (g *registrar) WaitForSync(ctx context.Context) error {
	err := g.bell.WaitForSync(ctx)
	if err == nil && ctx.Err() == nil {
		err = g.begin(ctx)
	}
	if errors.Is(ctx.Err(), context.Canceled) {
		return nil
	}
	return err
}

// begin holds every Gateway until its first pass, so that only what belongs to none is swept.
func (g *registrar) begin(ctx context.Context) error {
	owner, err := g.owner(ctx)
	if err != nil {
		return err
	}
	lifetime := g.bell.lifetime()
	g.syncer = consulsync.New(consulsync.Options{
		Owner: owner, Log: log.FromContext(lifetime).WithName("consul"),
		Changed: func(key consulsync.Key) { g.bell.ring(requests{{NamespacedName: key}}) },
	})
	all, err := g.listGateways(ctx, metav1.NamespaceAll)
	if err != nil {
		return err
	}
	for _, gateway := range all {
		g.syncer.Hold(gateway.NamespacedName)
	}
	g.syncer.Complete()
	g.bell.ring(all)
	if g.options.Platform == nil {
		if err := g.follow(ctx, &corev1.ConfigMap{}, func(any, bool) { g.changed.Send() }); err != nil {
			return err
		}
	}
	g.reconnect(ctx)
	close(g.started)
	return nil
}

// owner tells this installation from others on the same Consul, in this cluster or another.
func (g *registrar) owner(ctx context.Context) (string, error) {
	var cluster corev1.Namespace
	if err := g.cache.Get(ctx, client.ObjectKey{Name: metav1.NamespaceSystem}, &cluster); err != nil {
		return "", fmt.Errorf("identifying the cluster: %w", err)
	}
	o := g.options
	return gateways.Shorten(o.Manager, fmt.Sprint(cluster.UID, " ", o.Name, " ", o.Stream.Secret)), nil
}

// run is for the leader.
func (g *registrar) run(ctx context.Context) error {
	select {
	case <-ctx.Done():
		return nil
	case <-g.started:
	}
	var polling sync.WaitGroup
	defer polling.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	polling.Go(func() {
		for {
			select {
			case <-ctx.Done():
				return
			case <-g.changed:
			case <-time.After(pollEvery):
			}
			g.reconnect(ctx)
		}
	})
	if err := g.syncer.Run(ctx); !errors.Is(err, context.Canceled) {
		return err
	}
	return nil
}

// reconnect also wakes every Gateway, since a new CA replaces pods.
func (g *registrar) reconnect(ctx context.Context) {
	var now link
	if platform, err := g.platform(ctx); err == nil {
		now = platform.link()
	}
	last := g.last.Swap(&now)
	if last != nil && *last == now {
		return
	}
	if now.connection.Address == "" {
		g.syncer.Connect(nil)
	} else {
		g.syncer.Connect(new(now.connection))
	}
	if last != nil {
		g.wakeAll(ctx)
	}
}

func (p platform) link() link {
	i := slices.IndexFunc(p.Dataplanes, isConsul)
	if i < 0 || len(p.Dataplanes[i].Validate(p.Settings)) > 0 {
		return link{}
	}
	config, _ := consul.ConfigOf(p.Dataplanes[i])
	switch {
	case strings.HasPrefix(config.Address, "exec="):
		return link{fault: consulsync.Fault{Reason: consulsync.Unreachable,
			Message: "The controller runs no exec= command to find Consul; put a DNS name or an IP address first in externalServers.hosts"}}
	case p.tokenSource != "" && p.token == "":
		return link{fault: consulsync.Fault{Reason: consulsync.Denied, Message: fmt.Sprintf(
			"The controller has no ACL token for Consul (%s). Put one there, or name another Secret in consul.token", p.tokenSource)}}
	}
	connection := consulsync.Connection{
		Address: net.JoinHostPort(strings.Trim(config.Address, "[]"), strconv.Itoa(int(config.HTTPPort))),
		TLS:     config.TLS, ServerName: config.TLSServerName,
		Token: p.token, AuthMethod: config.AuthMethod, Timeout: config.APITimeout, Metrics: config.Metrics,
	}
	if !config.SystemRoots {
		connection.CACert = config.CACert
	}
	return link{connection: connection}
}

// secretChanged hears of the Secrets in watched namespaces. For the CA and the token elsewhere, there is polling.
func (g *registrar) secretChanged(secret types.NamespacedName) {
	owner, _ := g.owners.Load(secret)
	if gateway, ours := owner.(types.NamespacedName); ours {
		g.bell.ring(requests{{NamespacedName: gateway}})
	}
	if g.values.expire(secret) {
		g.changed.Send()
	}
}

// hold changes nothing in Consul for a Gateway until further notice.
func (g *registrar) hold(gateway types.NamespacedName) {
	if g != nil {
		g.syncer.Hold(gateway)
	}
}

// remove takes a Gateway out of Consul, and does not wait for that.
func (g *registrar) remove(gateway types.NamespacedName) {
	if g != nil {
		g.syncer.Remove(gateway)
		g.secrets.Forget(gateway)
		g.owners.Delete(certificateSecret(gateway))
	}
}
