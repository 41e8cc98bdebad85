package custom_test

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/gatewright/gatewright/gateways"
	"github.com/gatewright/gatewright/gateways/custom"
	"github.com/gatewright/gatewright/gateways/dataplanetest"
)

func settings(t *testing.T) gateways.Settings {
	t.Helper()
	const text = `
initContainers:
  - {name: render, image: "busybox:1.37", volumeMounts: [{name: config, mountPath: /out}]}
containers:
  - name: proxy
    image: registry.example/proxy:1
    env: [{name: A, value: a}]
    ports: [{containerPort: 53}, {containerPort: 53, protocol: UDP}]
    resources: {requests: {cpu: 100m}}
    securityContext: {runAsUser: 101, runAsGroup: 101}
    volumeMounts: [{name: config, mountPath: /etc/proxy}]
  - {name: logs, image: "registry.example/logs:1", imagePullPolicy: Always}
volumes:
  - {name: config, emptyDir: {}}
  - {name: certs, secret: {secretName: certs}}`
	var settings gateways.Settings
	if err := yaml.UnmarshalStrict([]byte(text), &settings.Custom); err != nil {
		t.Fatal(err)
	}
	return settings
}

func TestItKeepsTheDataplaneContract(t *testing.T) {
	dataplanetest.Run(t, custom.New(), settings(t))
}

func TestASlipIsNamedByItsPath(t *testing.T) {
	type pod = *gateways.CustomSettings
	for want, change := range map[string]func(pod){
		"custom.containers: Required":                          func(p pod) { p.Containers = nil },
		"custom.containers[1].name: Invalid":                   func(p pod) { p.Containers[1].Name = "Logs" },
		"custom.containers[1].name: Duplicate":                 func(p pod) { p.Containers[1].Name = "render" },
		"custom.initContainers[0].image: Invalid":              func(p pod) { p.InitContainers[0].Image = "" },
		"custom.volumes[1].name: Duplicate":                    func(p pod) { p.Volumes[1].Name = "config" },
		"custom.containers[0].ports[1]: Duplicate":             func(p pod) { p.Containers[0].Ports[1].Protocol = corev1.ProtocolTCP },
		"custom.containers[0].ports[0].containerPort: Invalid": func(p pod) { p.Containers[0].Ports[0].ContainerPort = 0 },
		"custom.containers[0].volumeMounts[0].name: Invalid":   func(p pod) { p.Containers[0].VolumeMounts[0].Name = "none" },
		"custom.volumes[1].image.reference: Invalid": func(p pod) {
			p.Volumes[1].VolumeSource = corev1.VolumeSource{Image: &corev1.ImageVolumeSource{Reference: "a b"}}
		},
		"custom.containers[0].env[1].name: Duplicate": func(p pod) {
			p.Containers[0].Env = append(p.Containers[0].Env, corev1.EnvVar{Name: "A"})
		},
		"custom.containers[0].volumeMounts[1].mountPath: Duplicate": func(p pod) {
			p.Containers[0].VolumeMounts = append(p.Containers[0].VolumeMounts, corev1.VolumeMount{Name: "certs", MountPath: "/etc/proxy"})
		},
	} {
		settings := settings(t)
		change(&settings.Custom)
		if errs := custom.New().Validate(settings); len(errs) != 1 || !strings.HasPrefix(errs[0].Error(), want) {
			t.Errorf("got %v, want only %q", errs, want)
		}
	}
}
