package routing_test

import (
	"fmt"

	"github.com/gatewright/gatewright/data-plane/routing"
)

// A change names only what differs, and a nil entry removes one.
func Example() {
	config := routing.Config{
		Listeners: map[string]*routing.Listener{"web": {Name: "web", Port: 80, Protocol: routing.HTTP}},
		Routes: map[string]*routing.Route{"shop": {
			Kind: routing.HTTPRoute, Namespace: "default", Name: "shop",
			Attachments: []routing.Attachment{{Listener: "web"}},
			Rules:       []routing.Rule{{Targets: []routing.Target{{Backend: "cart", Weight: 1}}}},
		}},
		Backends: map[string]*routing.Backend{"cart": {Namespace: "default", Name: "cart", Port: 80}},
	}

	config.Apply(routing.Config{Endpoints: map[string]*routing.Endpoints{"cart": {Addresses: []string{"10.0.0.7:8080"}}}})
	fmt.Println(len(config.Routes), config.Endpoints["cart"].Addresses)

	config.Apply(routing.Config{Routes: map[string]*routing.Route{"shop": nil}})
	fmt.Println(len(config.Routes))
	// Output:
	// 1 [10.0.0.7:8080]
	// 0
}
