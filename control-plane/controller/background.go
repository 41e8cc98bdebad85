package controller

import (
	"context"
	"errors"
	"fmt"

	"golang.org/x/sync/errgroup"
	"sigs.k8s.io/controller-runtime/pkg/cluster"
	"sigs.k8s.io/controller-runtime/pkg/log"
)

// background runs on every replica, so that a standby configures proxies too,
// and takes over with a warm cache. It hides the cluster from the manager,
// which would wait for its cache for ever and without a word.
type background struct {
	view     cluster.Cluster
	health   *health
	gateways *gatewayReconciler
}

func (background) NeedLeaderElection() bool { return false }

func (b background) Start(parent context.Context) error {
	group, ctx := errgroup.WithContext(log.IntoContext(parent, b.health.log))
	group.Go(func() error { return b.view.Start(ctx) })
	group.Go(func() error { b.health.monitor.Run(ctx); return nil })
	group.Go(func() error { b.gateways.events.Run(ctx, b.gateways.options.Workers); return nil })
	group.Go(func() error {
		if err := b.sync(ctx, group); err != nil {
			return errors.Join(fmt.Errorf("the caches did not sync in %s; the log above names the watch that fails", syncTimeout), b.health.monitor.Err())
		}
		if ctx.Err() != nil {
			return nil //nolint:nilerr // A shutdown is no failure.
		}
		if b.gateways.router != nil {
			group.Go(func() error { return b.gateways.serveStream(ctx) })
		}
		close(b.health.synced)
		return b.health.announceClasses(ctx)
	})
	if err := group.Wait(); parent.Err() == nil {
		return err
	}
	return nil
}

// sync starts each part once the one that it reads from is complete.
func (b background) sync(ctx context.Context, group *errgroup.Group) error {
	waiting, cancel := context.WithTimeout(ctx, syncTimeout)
	defer cancel()
	if !b.view.GetCache().WaitForCacheSync(waiting) {
		return waitFor(waiting, nil)
	}
	router := b.gateways.router
	if router == nil {
		return nil
	}
	settled := make(chan struct{})
	group.Go(func() error { return router.keepCA(ctx, func() { close(settled) }) })
	if err := waitFor(waiting, settled); err != nil {
		return err
	}
	group.Go(func() error { return router.run(ctx) })
	return waitFor(waiting, router.feed.Synced())
}
