// Command controller is another mesh's controller, built on Gatewright's libraries: package
// gateways builds a Gateway's objects around the mesh's own pod, and package drift keeps them.
package main

import (
	"context"
	"errors"
	"flag"
	"log"
	"log/slog"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/runtime"
	clientscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/metrics/server"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/gatewright/gatewright/gateways"
)

func main() {
	var o options
	flag.StringVar(&o.class, "class", "relay", "serve the Gateways of this class")
	flag.StringVar(&o.settings.Image, "image", "", "the image of the Gateways' pods (required)")
	flag.StringVar(&o.global.ImageRegistry, "mirror", "", "a registry that takes the place of the image's")
	flag.Func("pull-secret", "a pull secret in each Gateway's namespace (repeatable)", func(secret string) error {
		o.global.ImagePullSecrets = append(o.global.ImagePullSecrets, gateways.PullSecret{Name: secret})
		return nil
	})
	flag.Parse()
	if errs := (relay{}).Validate(o.settings); len(errs) > 0 {
		log.Fatalf("--%v", errs.ToAggregate())
	}
	ctrl.SetLogger(logr.FromSlogHandler(slog.Default().Handler()))
	if err := run(ctrl.SetupSignalHandler(), ctrl.GetConfigOrDie(), o); err != nil {
		log.Fatal(err)
	}
}

func newScheme() (*runtime.Scheme, error) {
	scheme := runtime.NewScheme()
	return scheme, errors.Join(clientscheme.AddToScheme(scheme), gatewayv1.Install(scheme))
}

func run(ctx context.Context, config *rest.Config, options options) error {
	scheme, err := newScheme()
	if err != nil {
		return err
	}
	mgr, err := ctrl.NewManager(config, ctrl.Options{Scheme: scheme, Metrics: server.Options{BindAddress: "0"}})
	if err != nil {
		return err
	}
	if err := addReconciler(mgr, options); err != nil {
		return err
	}
	return mgr.Start(ctx)
}
