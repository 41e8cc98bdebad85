package gateways_test

import (
	"fmt"
	"log"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/gatewright/gatewright/gateways"
	"github.com/gatewright/gatewright/gateways/custom"
)

func Example() {
	objects, err := gateways.Build(gateways.Input{
		Gateway: &gatewayv1.Gateway{
			ObjectMeta: metav1.ObjectMeta{Namespace: "team-a", Name: "edge"},
			Spec: gatewayv1.GatewaySpec{
				GatewayClassName: "mesh",
				Listeners:        []gatewayv1.Listener{{Name: "web", Protocol: gatewayv1.HTTPProtocolType, Port: 80}},
			},
		},
		Global:    gateways.Global{ImagePullSecrets: []gateways.PullSecret{{Name: "registry"}}},
		Dataplane: custom.New(),
		Settings: gateways.Settings{Custom: gateways.CustomSettings{
			Containers: []corev1.Container{{Name: "proxy", Image: "registry.example/proxy:1"}},
		}},
	})
	if err != nil {
		log.Fatal(err)
	}
	for _, object := range objects.All() {
		fmt.Println(object.GetObjectKind().GroupVersionKind().Kind, object.GetName())
	}
	fmt.Println(objects.ServiceAccount.ImagePullSecrets, objects.Deployment.Spec.Template.Spec.ImagePullSecrets)
	// Output:
	// ServiceAccount edge-mesh
	// Deployment edge-mesh
	// Service edge-mesh
	// [{registry}] [{registry}]
}
