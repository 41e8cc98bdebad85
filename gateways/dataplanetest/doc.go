// Package dataplanetest is the contract that every gateways.Dataplane passes.
// Call [Run] from a test of your own data plane:
//
//	func TestItKeepsTheContract(t *testing.T) {
//		dataplanetest.Run(t, mesh.NewDataplane(), gateways.Settings{})
//	}
package dataplanetest
