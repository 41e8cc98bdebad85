// Package builtin is the data plane that runs gatewright-proxy.
//
// The pod holds no routes and no Kubernetes credential. It follows the
// controller's config stream, so no change to a route or a listener replaces it.
package builtin
