// Package acceptance tests Gatewright as its users meet it: the real image, installed through
// examples/mesh-chart under the chart's RBAC, on a node that pulls from a private registry.
// Run it with `make acceptance`.
//
// The cluster holds one Helm release. Tests that change it, or restart the controller, run one
// after another. The others call t.Parallel and bring a GatewayClass of their own.
package acceptance
