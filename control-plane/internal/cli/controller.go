package cli

import (
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/hashicorp/go-hclog"
	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"github.com/gatewright/gatewright/control-plane/controller"
	"github.com/gatewright/gatewright/control-plane/internal/logsink"
)

type controllerFlags struct {
	kubeconfig, namespace, values, lease string
	watch                                []string
	metrics, probes                      string
	logLevel                             string
	logJSON                              bool
}

func newController(version string) *cobra.Command {
	var f controllerFlags
	command := &cobra.Command{
		Use:     "controller",
		Short:   "Run the controller; the chart does this for you",
		Example: "  gatewright controller --namespace mesh --values-configmap gatewright-values",
		Args:    cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			logger, err := f.logger(command.ErrOrStderr())
			if err != nil {
				return err
			}
			// From here on, errors go to the log, in its format.
			command.SilenceErrors = true
			if err := f.run(command.Context(), logger, version); err != nil {
				logger.Error("stopping", "error", err)
				return err
			}
			return nil
		},
	}
	flags := command.Flags()
	flags.StringVar(&f.kubeconfig, "kubeconfig", "", "kubeconfig file (default: $KUBECONFIG, ~/.kube/config, then the pod's ServiceAccount)")
	flags.StringVar(&f.namespace, "namespace", "", "namespace of the ConfigMap and the Lease (default: the pod's or the context's)")
	flags.StringVar(&f.values, "values-configmap", "gatewright-values", "ConfigMap that holds the Helm values")
	flags.StringVar(&f.lease, "leader-election-id", "gatewright", "name of the Lease; empty turns leader election off")
	flags.StringSliceVar(&f.watch, "watch-namespace", nil, "serve only the Gateways of this namespace; repeatable (default: all)")
	flags.StringVar(&f.metrics, "metrics-address", ":8080", "address of /metrics; 0 turns it off")
	flags.StringVar(&f.probes, "probe-address", ":8081", "address of /healthz and /readyz; 0 turns them off")
	flags.StringVar(&f.logLevel, "log-level", "info", "trace, debug, info, warn or error")
	flags.BoolVar(&f.logJSON, "log-json", false, "log JSON lines")
	return command
}

func (f controllerFlags) logger(output io.Writer) (hclog.Logger, error) {
	level := hclog.LevelFromString(f.logLevel)
	if level == hclog.NoLevel {
		return nil, fmt.Errorf("--log-level %q: use trace, debug, info, warn or error", f.logLevel)
	}
	return hclog.New(&hclog.LoggerOptions{Name: "gatewright", Level: level, JSONFormat: f.logJSON, Output: output}), nil
}

func (f controllerFlags) run(ctx context.Context, logger hclog.Logger, version string) error {
	// controller-runtime drops its logs until it has a logger.
	log.SetLogger(logsink.New(logger))
	klog.SetLoggerWithOptions(logsink.New(logger.Named("client-go")), klog.ContextualLogger(true))

	scope := "all namespaces"
	if len(f.watch) > 0 {
		scope = strings.Join(f.watch, ",")
	}
	logger.Info("starting", "version", version, "controllerName", controller.DefaultName, "scope", scope)

	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = f.kubeconfig
	loader := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &clientcmd.ConfigOverrides{})
	config, err := loader.ClientConfig()
	if err == nil && f.namespace == "" {
		f.namespace, _, err = loader.Namespace()
	}
	if err != nil {
		return fmt.Errorf("finding the cluster: %w; pass --kubeconfig", err)
	}
	// The API server's priority and fairness does the limiting.
	config.QPS, config.UserAgent = -1, "gatewright/"+version

	options := controller.Options{Values: types.NamespacedName{Namespace: f.namespace, Name: f.values}, Namespaces: f.watch}
	if f.lease != "" {
		options.ExtraPermissions = controller.LeaderElectionPermissions(types.NamespacedName{Namespace: f.namespace, Name: f.lease})
	}
	mgr, err := manager.New(config, manager.Options{
		Metrics:                 server.Options{BindAddress: f.metrics},
		HealthProbeBindAddress:  f.probes,
		LeaderElection:          f.lease != "",
		LeaderElectionID:        f.lease,
		LeaderElectionNamespace: f.namespace,
		// Safe because the process ends when the manager does; a successor need not wait the Lease out.
		LeaderElectionReleaseOnCancel: true,
	})
	if err != nil {
		return err
	}
	if err := controller.Add(ctx, mgr, options); err != nil {
		return err
	}
	return mgr.Start(ctx)
}
