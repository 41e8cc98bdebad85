package controller_test

import (
	"context"
	"fmt"
	"log"
	"path"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client/config"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/gatewright/gatewright/control-plane/controller"
	"github.com/gatewright/gatewright/gateways"
	"github.com/gatewright/gatewright/gateways/custom"
)

// Another mesh serves Gateways under its own name, with its own proxy.
func ExampleAdd() {
	ctx := context.Background()
	mgr, err := manager.New(config.GetConfigOrDie(), manager.Options{})
	if err != nil {
		log.Fatal(err)
	}
	err = controller.Add(ctx, mgr, controller.Options{
		Name:    "example.com/gateway-controller",
		Manager: "example-mesh",
		Platform: &gateways.Platform{
			Global:     gateways.Global{ImagePullSecrets: []gateways.PullSecret{{Name: "registry"}}},
			Dataplanes: []gateways.Dataplane{custom.New()},
			Settings: gateways.Settings{
				Dataplane: custom.Name,
				Custom:    gateways.CustomSettings{Containers: []corev1.Container{{Name: "proxy", Image: "example.com/proxy:1"}}},
			},
		},
	})
	if err != nil {
		log.Fatal(err)
	}
	log.Fatal(mgr.Start(ctx))
}

func ExamplePermissions() {
	for _, p := range controller.Permissions(controller.Options{Namespaces: []string{"team-a"}}) {
		if p.Namespace == "" {
			fmt.Println("cluster-wide:", p.Verb, path.Join(p.Resource, p.Subresource))
		}
	}
	// Output:
	// cluster-wide: list gatewayclasses
	// cluster-wide: watch gatewayclasses
	// cluster-wide: update gatewayclasses/status
}
