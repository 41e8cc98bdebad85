package controller

import (
	"context"
	"errors"

	"golang.org/x/sync/errgroup"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/cluster"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/gatewright/gatewright/control-plane/drift"
	"github.com/gatewright/gatewright/control-plane/internal/diagnose"
	"github.com/gatewright/gatewright/control-plane/internal/requirements"
	"github.com/gatewright/gatewright/gateways"
)

// Add adds the reconcilers and their health checks to a manager that has not
// started. It first checks permissions and CRDs, and its error then names
// everything that is missing.
func Add(ctx context.Context, mgr manager.Manager, options Options) error {
	options, err := options.complete()
	if err != nil {
		return err
	}
	log := mgr.GetLogger()
	checker, err := requirements.NewChecker(mgr.GetConfig(), Permissions(options), requiredCRDs())
	if err != nil {
		return err
	}
	if err := checker.Check(ctx); err != nil {
		return err
	}
	monitor := requirements.NewMonitor(checker, log, missingRequirements.WithLabelValues(string(options.Name)))
	config := rest.CopyConfig(mgr.GetConfig())
	config.Wrap(monitor.Wrap)

	view, err := newCluster(ctx, config, log, options)
	if err != nil {
		return err
	}
	direct, err := client.New(config, client.Options{HTTPClient: view.GetHTTPClient(), Scheme: view.GetScheme(), Mapper: view.GetRESTMapper()})
	if err != nil {
		return err
	}
	keeper, err := drift.New(drift.Options{Client: direct, Cache: view.GetCache(), Manager: options.Manager, Prefix: gateways.Prefix})
	if err != nil {
		return err
	}
	shared := &resolver{
		options: options, cache: view.GetCache(), keeper: keeper,
		values: &values{key: options.Values, cache: view.GetCache(), direct: direct, log: log},
	}
	health := &health{cache: view.GetCache(), monitor: monitor, log: log, options: options}
	classes := &classReconciler{resolver: shared, client: direct, health: health}
	gateways := &gatewayReconciler{
		resolver: shared, client: direct, doctor: diagnose.New(direct), events: view.GetEventRecorder(options.Manager),
	}
	return errors.Join(
		mgr.Add(background{view, health}),
		mgr.AddReadyzCheck(options.Manager, health.ready),
		mgr.AddHealthzCheck(options.Manager, health.alive),
		classes.watch(mgr),
		gateways.watch(mgr, health),
	)
}

// background runs on every replica, so that a standby is ready and takes over
// with a warm cache. It hides the cluster from the manager, which would wait
// for its cache for ever and without a word.
type background struct {
	view   cluster.Cluster
	health *health
}

func (background) NeedLeaderElection() bool { return false }

func (b background) Start(ctx context.Context) error {
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return b.view.Start(ctx) })
	group.Go(func() error { b.health.monitor.Run(ctx); return nil })
	group.Go(func() error { return b.health.run(ctx) })
	return group.Wait()
}
