// Package consul is the data plane that runs consul-dataplane as a Consul API
// gateway.
//
// The pod's init container waits until the pod is in Consul's catalog. This
// package does not put it there: whoever does must use ServiceName and NodeName.
package consul
