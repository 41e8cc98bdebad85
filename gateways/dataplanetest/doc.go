// Package dataplanetest is the contract that every gateways.Dataplane passes.
// Call [Run] from a test of your own data plane.
package dataplanetest
