package consulsync

import (
	"k8s.io/apimachinery/pkg/types"

	"github.com/gatewright/gatewright/data-plane/routing"
)

// Key names a Gateway.
type Key = types.NamespacedName

// Gateway is all that Consul must know of one Gateway.
type Gateway struct {
	Key Key
	// ServiceAccount is the pods', in the Gateway's namespace.
	ServiceAccount string
	// Pods leaves out those that are terminating or have ended.
	Pods []Pod
	// Config is the whole routing model. Its endpoints, and the content of its
	// certificates, are not read. Nil leaves the config entries as they are.
	Config *routing.Config
	// Services has the Consul service for each key of Config.Backends. A backend
	// without one counts as a reference that did not resolve.
	Services map[string]string
}

// Pod is registered once it has a node and both addresses.
type Pod struct {
	Name, Node string
	IP, HostIP string
	Ready      bool
}
