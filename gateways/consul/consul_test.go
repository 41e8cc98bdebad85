package consul_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/gatewright/gatewright/gateways"
	"github.com/gatewright/gatewright/gateways/consul"
	"github.com/gatewright/gatewright/gateways/dataplanetest"
	"github.com/gatewright/gatewright/internal/golden"
)

func plain() consul.Config {
	return consul.Config{
		ImageK8S:       "registry.example/consul-k8s-control-plane:1.5.3",
		ImageDataplane: "registry.example/consul-dataplane:1.5.3",
		Address:        "consul-server.mesh.svc",
	}
}

func secure(t *testing.T) consul.Config {
	t.Helper()
	return consul.Config{
		ImageK8S:       "registry.example/consul-k8s-control-plane:2.0.3",
		ImageDataplane: "registry.example/consul-dataplane:2.0.1",
		Address:        "consul.example",
		TLS:            true,
		CACert:         read(t, "testdata/ca.pem"),
		TLSServerName:  "server.dc1.consul",
		AuthMethod:     "consul-k8s-component-auth-method",
		LogJSON:        true,
		Metrics:        true,
		DualStack:      true,
	}
}

func read(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func pod(config consul.Config) gateways.Pod {
	gateway := &gatewayv1.Gateway{ObjectMeta: metav1.ObjectMeta{Namespace: "team-a", Name: "edge"}}
	return consul.New(config).Pod(gateways.PodInput{Gateway: gateway, Name: "edge-mesh"})
}

func TestItKeepsTheDataplaneContract(t *testing.T) {
	for name, config := range map[string]consul.Config{"plain": plain(), "secure": secure(t)} {
		t.Run(name, func(t *testing.T) { dataplanetest.Run(t, consul.New(config), gateways.Settings{}) })
	}
}

func TestPodsMatchTheGoldenFiles(t *testing.T) {
	for name, config := range map[string]consul.Config{"plain": plain(), "secure": secure(t)} {
		golden.Equal(t, filepath.Join("testdata", name+".golden.yaml"), pod(config))
	}
}

func TestTheTagDecidesFlagsAndCapabilities(t *testing.T) {
	type traits struct{ gracefulAddr, bindCapability bool }
	old, middle, recent := traits{false, true}, traits{false, false}, traits{true, false}
	digest := "@sha256:" + strings.Repeat("a", 64)
	for suffix, want := range map[string]traits{
		":1.5.3": old, ":1.6.9": old, ":1.7.5": old, ":1.8.0": old, ":1.8.2": old, ":1.8": old,
		":1.7.6": middle, ":1.7.12": middle, ":1.8.3": middle,
		":1.9.0": recent, ":1.9": recent, ":1.10.0-ubi": recent, ":v2.0.1": recent, ":2.0.1" + digest: recent,
		"": old, ":latest": old, ":1.9.0-rc1": old, ":2025.10.1": old, digest: old,
	} {
		config := plain()
		config.ImageDataplane = "registry.example:5000/consul-dataplane" + suffix
		proxy := pod(config).Containers[0]
		got := traits{
			gracefulAddr:   slices.Contains(proxy.Args, "-graceful-addr=127.0.0.1"),
			bindCapability: slices.Contains(proxy.SecurityContext.Capabilities.Add, "NET_BIND_SERVICE"),
		}
		if got != want {
			t.Errorf("%q: got %+v, want %+v", suffix, got, want)
		}
	}
}

func TestAGivenVersionOverrulesTheTagOfItsOwnImageOnly(t *testing.T) {
	config := plain()
	config.DataplaneVersion = "1.9.0"
	for image, want := range map[string]bool{"": true, config.ImageDataplane: true, "other:latest": false} {
		built := consul.New(config).Pod(gateways.PodInput{Gateway: &gatewayv1.Gateway{}, Settings: gateways.Settings{Image: image}})
		if got := slices.Contains(built.Containers[0].Args, "-graceful-addr=127.0.0.1"); got != want {
			t.Errorf("image %q: got %v, want %v", image, got, want)
		}
	}
}

func TestCertificateFilesAreDistinctKeysOfTheMountedSecret(t *testing.T) {
	mount := pod(plain()).Containers[0].VolumeMounts[1]
	seen := map[string]bool{}
	for _, name := range []string{"a/b-c", "a-b/c", "a/b.c", "a/" + strings.Repeat("b", 253)} {
		chain, key := consul.CertificateFiles(name)
		for _, file := range []string{chain, key} {
			if seen[file] || filepath.Dir(file) != mount.MountPath || len(validation.IsConfigMapKey(filepath.Base(file))) > 0 {
				t.Errorf("%s gives %s", name, file)
			}
			seen[file] = true
		}
	}
}

func TestAUsersTextIsNotExpanded(t *testing.T) {
	config := plain()
	config.Address = `exec=find "$(NODE_NAME)" $$ ; true`
	const want = `exec=find "$$(NODE_NAME)" $$$$ ; true`
	got := pod(config)
	if !slices.Contains(got.Containers[0].Args, "-addresses="+want) {
		t.Errorf("arguments: %q", got.Containers[0].Args)
	}
	if !slices.Contains(got.InitContainers[0].Env, corev1.EnvVar{Name: "CONSUL_ADDRESSES", Value: want}) {
		t.Errorf("environment: %v", got.InitContainers[0].Env)
	}
}

func TestSystemRootsNeedNoCA(t *testing.T) {
	config := plain()
	config.TLS, config.SystemRoots = true, true
	if errs := consul.New(config).Validate(gateways.Settings{}); len(errs) > 0 {
		t.Fatal(errs)
	}
	for _, arg := range pod(config).Containers[0].Args {
		if arg == "-tls-disabled" || strings.HasPrefix(arg, "-ca-certs") {
			t.Errorf("the proxy has %s", arg)
		}
	}
}

func TestThePodsOwnPortsAreReserved(t *testing.T) {
	reserved := consul.New(secure(t)).Support().ReservedPorts
	for _, port := range append(pod(secure(t)).Containers[0].Ports, corev1.ContainerPort{Name: "admin", ContainerPort: 19000}) {
		if !slices.Contains(reserved, port.ContainerPort) {
			t.Errorf("a listener could take the %s port", port.Name)
		}
	}
}

func TestServiceNamesAreValidDistinctAndNeverTheGateways(t *testing.T) {
	long := strings.Repeat("a", 252)
	seen := map[string]bool{}
	for _, id := range [][2]string{{"a", "edge"}, {"b", "edge"}, {"c", "a-b"}, {"b-c", "a"}, {"c", "a.b"}, {"a", "1edge"}, {"a", long + "x"}, {"a", long + "y"}} {
		name := consul.ServiceName(id[0], id[1])
		if seen[name] || name == id[1] || len(validation.IsDNS1123Label(name)) > 0 {
			t.Errorf("%s/%s gives %q", id[0], id[1], name)
		}
		seen[name] = true
	}
}

func TestABadConfigNamesTheHelmValue(t *testing.T) {
	const key = "-----BEGIN EC PRIVATE KEY-----\naHVzaA==\n-----END EC PRIVATE KEY-----\n"
	for _, c := range []struct {
		change func(*consul.Config)
		want   string
	}{
		{func(c *consul.Config) { c.ImageK8S = "" }, "global.imageK8S: Required"},
		{func(c *consul.Config) { c.ImageDataplane = "a b" }, "global.imageConsulDataplane: Invalid"},
		{func(c *consul.Config) { c.Address = "" }, "externalServers.hosts: Required"},
		{func(c *consul.Config) { c.CACert = "" }, "global.tls.caCert: Invalid value: TLS is on, but no CA"},
		{func(c *consul.Config) { c.CACert += key }, "holds a private key"},
		{func(c *consul.Config) { c.CACert += strings.ReplaceAll(key, "EC PRIVATE KEY", "CERTIFICATE") }, "other than certificates"},
		{func(c *consul.Config) { c.Namespaces = true }, "global.enableConsulNamespaces: Forbidden"},
		{func(c *consul.Config) { c.Partitions = true }, "global.adminPartitions.enabled: Forbidden"},
	} {
		config := secure(t)
		c.change(&config)
		errs := consul.New(config).Validate(gateways.Settings{})
		if len(errs) != 1 || !strings.Contains(errs[0].Error(), c.want) || strings.Contains(errs[0].Error(), "aHVzaA") {
			t.Errorf("got %v, want one error with %q, and no key", errs, c.want)
		}
	}
}
