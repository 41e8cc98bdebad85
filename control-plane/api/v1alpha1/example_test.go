package v1alpha1_test

import (
	"fmt"
	"log"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"

	"github.com/gatewright/gatewright/control-plane/api/v1alpha1"
	"github.com/gatewright/gatewright/gateways"
)

func Example() {
	const manifest = `
apiVersion: gatewright.io/v1alpha1
kind: GatewayConfig
metadata: {name: edge, namespace: team-a}
spec:
  replicas: 2
  imagePullSecrets: [{name: registry}]`

	scheme := runtime.NewScheme()
	if err := v1alpha1.AddToScheme(scheme); err != nil {
		log.Fatal(err)
	}
	var config v1alpha1.GatewayConfig
	if err := runtime.DecodeInto(serializer.NewCodecFactory(scheme).UniversalDeserializer(), []byte(manifest), &config); err != nil {
		log.Fatal(err)
	}
	fmt.Println(*config.Spec.Replicas, config.Spec.ImagePullSecrets)
	fmt.Println("a Gateway may use it:", config.Spec.ValidateOwn(nil, gateways.Settings{}) == nil)
	// Output:
	// 2 [{registry}]
	// a Gateway may use it: true
}
