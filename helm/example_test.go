package helm_test

import (
	"fmt"
	"log"

	"github.com/gatewright/gatewright/helm"
)

func Example() {
	values, err := helm.Parse([]byte(`
global:
  datacenter: dc1 # The parent chart's own keys are ignored.
  imagePullSecrets: [registry-access]
  imageK8S: registry.example/consul-k8s-control-plane:1.5.3
  imageConsulDataplane: registry.example/consul-dataplane:1.5.3
`))
	if err != nil {
		log.Fatal(err)
	}
	// Give the result a Gateway, and gateways.Build returns its objects.
	in, err := values.Platform("").Resolve(nil, nil)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(in.Dataplane.Name(), in.Global.ImagePullSecrets[0].Name)
	// Output: consul registry-access
}

func ExampleParse_typo() {
	_, err := helm.Parse([]byte("gateway: {resources: {limit: {cpu: 1}}}"))
	fmt.Println(err)
	// Output: gateway.resources.limit: Forbidden: unknown key; did you mean limits?
}
