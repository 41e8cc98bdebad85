package custom_test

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
	deployment, err := gateways.Deployment(gateways.Input{
		Gateway: &gatewayv1.Gateway{
			ObjectMeta: metav1.ObjectMeta{Namespace: "team-a", Name: "edge"},
			Spec:       gatewayv1.GatewaySpec{GatewayClassName: "mesh"},
		},
		Global:    gateways.Global{ImageRegistry: "mirror.example"},
		Dataplane: custom.New(),
		Settings: gateways.Settings{Custom: gateways.CustomSettings{
			Containers: []corev1.Container{{Name: "proxy", Image: "registry.example/team/proxy:1"}},
		}},
	})
	if err != nil {
		log.Fatal(err)
	}
	proxy := deployment.Spec.Template.Spec.Containers[0]
	fmt.Println(proxy.Image, "drops", proxy.SecurityContext.Capabilities.Drop)
	// Output: mirror.example/team/proxy:1 drops [ALL]
}
