package consul_test

import (
	"fmt"
	"log"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/gatewright/gatewright/gateways"
	"github.com/gatewright/gatewright/gateways/consul"
)

func Example() {
	deployment, err := gateways.Deployment(gateways.Input{
		Gateway: &gatewayv1.Gateway{
			ObjectMeta: metav1.ObjectMeta{Namespace: "team-a", Name: "edge"},
			Spec:       gatewayv1.GatewaySpec{GatewayClassName: "mesh"},
		},
		Global: gateways.Global{ImageRegistry: "mirror.example"},
		Dataplane: consul.New(consul.Config{
			ImageK8S:       "hashicorp/consul-k8s-control-plane:1.5.3",
			ImageDataplane: "hashicorp/consul-dataplane:1.5.3",
			Address:        "consul-server.mesh.svc",
		}),
	})
	if err != nil {
		log.Fatal(err)
	}
	pod := deployment.Spec.Template.Spec
	fmt.Println(pod.InitContainers[0].Image)
	fmt.Println(pod.Containers[0].Image)
	// Output:
	// mirror.example/hashicorp/consul-k8s-control-plane:1.5.3
	// mirror.example/hashicorp/consul-dataplane:1.5.3
}
