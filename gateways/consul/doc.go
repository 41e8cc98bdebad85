// Package consul is the data plane that runs consul-dataplane as a Consul API
// gateway.
//
// The pod's init container waits until the pod is in Consul's catalog. The
// controller puts it there. Whoever does so instead must use ServiceName and
// NodeName, and fill the Secret that CertificateSecret names.
package consul
