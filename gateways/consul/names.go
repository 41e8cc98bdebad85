package consul

import "github.com/gatewright/gatewright/gateways"

// The pod's containers.
const (
	// InitContainerName runs Config.ImageK8S.
	InitContainerName = "consul-connect-init"
	// ContainerName runs Config.ImageDataplane.
	ContainerName = "consul-dataplane"
)

// ServiceName is a Gateway's name in Consul's catalog. It holds the namespace,
// which Consul's own names lack, and is never the bare Gateway name, under
// which most Consul charts from 1.5.0 to 1.9.11 deregister whatever they find.
func ServiceName(namespace, name string) string {
	return gateways.Shorten(name+"-"+namespace, namespace+"/"+name)
}

// NodeName is the catalog node of the pods on a Kubernetes node. The Consul
// chart's controller deletes its own nodes with all that is registered on them.
func NodeName(kubernetesNode string) string { return kubernetesNode + "-gatewright" }

// CertificateFiles are the paths, in the pod, of a listener certificate's chain
// and private key. The key is the certificate's in a routing.Config.
func CertificateFiles(key string) (chain, privateKey string) {
	name := certificatesDir + "/" + gateways.Shorten(key, key)
	return name + ".crt", name + ".key"
}

// CertificateSecret names the Secret, in the Gateway's namespace, whose keys the
// pod sees as those files. The hash keeps a Gateway's author from choosing a Secret that exists.
func CertificateSecret(namespace, name string) string {
	return gateways.Shorten(name+"-certificates", "certificates of "+namespace+"/"+name)
}
