package dataplanetest_test

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"

	"github.com/gatewright/gatewright/gateways"
	"github.com/gatewright/gatewright/gateways/custom"
	"github.com/gatewright/gatewright/gateways/dataplanetest"
)

// careless passes its listeners in their order, so that reordering them would roll its pods.
type careless struct{ gateways.Dataplane }

func (c careless) Pod(in gateways.PodInput) gateways.Pod {
	proxy := corev1.Container{Name: "proxy", Image: "registry.example/proxy:1"}
	for _, listener := range in.Gateway.Spec.Listeners {
		proxy.Args = append(proxy.Args, fmt.Sprint("--listen=:", listener.Port))
	}
	return gateways.Pod{Containers: []corev1.Container{proxy}}
}

func ExampleCheck() {
	settings := gateways.Settings{Custom: gateways.CustomSettings{
		Containers: []corev1.Container{{Name: "proxy", Image: "registry.example/proxy:1"}},
	}}
	fmt.Println(dataplanetest.Check(custom.New(), settings))
	fmt.Println(dataplanetest.Check(careless{custom.New()}, settings))
	// Output:
	// <nil>
	// not true that it ignores the order of listeners: reversing the listeners changed an object
}
