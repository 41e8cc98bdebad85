package gateways_test

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/gatewright/gatewright/gateways"
)

func overlay(kind, patch string) string {
	return "overlays: [{kind: " + kind + ", patch: " + patch + "}]"
}

func podOverlay(patch string) string {
	return overlay("Deployment", "{spec: {template: {spec: "+patch+"}}}")
}

func TestAnOverlayMergesByListKeys(t *testing.T) {
	const (
		base = `custom: {containers: [{name: proxy, image: p, args: [a, b], workingDir: /w, env: [{name: A, value: a}, {name: B, value: b}],
			ports: [{containerPort: 53}, {containerPort: 53, protocol: UDP}], readinessProbe: {httpGet: {port: 80}}}]}`
		prefix = "{containers: [{name: proxy, "
	)
	for patch, change := range map[string]func(*corev1.Container){
		`args: [c]`:              func(c *corev1.Container) { c.Args = []string{"c"} },
		`workingDir: null`:       func(c *corev1.Container) { c.WorkingDir = "" },
		`args: {$patch: delete}`: func(c *corev1.Container) { c.Args = nil },
		`env: [{name: C}, {name: A, value: z}]`: func(c *corev1.Container) {
			c.Env = []corev1.EnvVar{{Name: "A", Value: "z"}, c.Env[1], {Name: "C"}}
		},
		`env: [{name: A, $patch: delete}, {name: Z, $patch: delete}]`: func(c *corev1.Container) { c.Env = c.Env[1:] },
		`env: [{name: C}, {$patch: replace}]`:                         func(c *corev1.Container) { c.Env = []corev1.EnvVar{{Name: "C"}} },
		`ports: [{containerPort: 53, protocol: UDP, name: dns}]`:      func(c *corev1.Container) { c.Ports[1].Name = "dns" },
		`ports: [{containerPort: 53, $patch: delete}]`:                func(c *corev1.Container) { c.Ports = c.Ports[1:] },
		`readinessProbe: {$patch: replace, exec: {}}`: func(c *corev1.Container) {
			c.ReadinessProbe.ProbeHandler = corev1.ProbeHandler{Exec: &corev1.ExecAction{}}
		},
	} {
		want := build(t, layered(t, base))
		change(&want.Deployment.Spec.Template.Spec.Containers[0])
		equal(t, patch, build(t, layered(t, base, podOverlay(prefix+patch+"}]}"))), want)
	}
}

func TestAnOverlayTellsTCPFromUDPAndPassesOverAPortThatIsNotThere(t *testing.T) {
	in := layered(t, overlay("Service", `{spec: {ports: [{port: 53, protocol: UDP, targetPort: 5353}, {port: 443, appProtocol: https}, {port: 90, name: extra}]}}`))
	in.Gateway.Spec.Listeners = append(in.Gateway.Spec.Listeners[:0], listener("tcp", "TCP", 53, ""), listener("udp", "UDP", 53, ""))
	equal(t, "ports", build(t, in).Service.Spec.Ports, parse[[]corev1.ServicePort](t, `[
		{name: tcp-53, protocol: TCP, port: 53, targetPort: 53}, {name: udp-53, protocol: UDP, port: 53, targetPort: 5353}, {name: extra, port: 90}]`))
}

func TestOverlaysOfAllLayersApplyInOrder(t *testing.T) {
	spec := build(t, layered(t,
		overlay("Deployment", `{spec: {minReadySeconds: 1, revisionHistoryLimit: 1}}`),
		overlay("PodDisruptionBudget", `{spec: {minAvailable: 1}}`),
		overlay("Deployment", `{spec: {minReadySeconds: 2}}`),
	)).Deployment.Spec
	equal(t, "counts", []int32{spec.MinReadySeconds, *spec.RevisionHistoryLimit}, []int32{2, 1})
}

func TestAnOverlayAddsToPullSecrets(t *testing.T) {
	objects := build(t, layered(t, `imagePullSecrets: [a]`, overlay("ServiceAccount", `{imagePullSecrets: [{name: b}]}`), podOverlay(`{imagePullSecrets: []}`)))
	equal(t, "account", objects.ServiceAccount.ImagePullSecrets, []corev1.LocalObjectReference{{Name: "a"}, {Name: "b"}})
	equal(t, "pod", objects.Deployment.Spec.Template.Spec.ImagePullSecrets, []corev1.LocalObjectReference{{Name: "a"}})
}

func TestABadOverlayIsNamedByItsPath(t *testing.T) {
	const pod = "patch.spec.template.spec."
	for text, want := range map[string]string{
		overlay("Pod", `{}`):                                    "kind: Unsupported",
		overlay("Service", `"spec: {}"`):                        "patch: Required",
		overlay("Service", `{spec: {Ports: []}}`):               "patch.spec.Ports: Forbidden: unknown field",
		overlay("Service", `{spec: {$patch: merge}}`):           "patch.spec.$patch: Unsupported",
		overlay("Service", `{spec: {ports: [{name: a}]}}`):      "patch.spec.ports[0].port: Required",
		overlay("Service", `{spec: {ports: {port: 1}}}`):        "patch.spec.ports: Invalid value: write a list",
		overlay("Service", `{metadata: {labels: {a: 1}}}`):      "patch.metadata.labels[a]: Invalid value: write a string",
		podOverlay(`{containers: [{name: a, imag: b}]}`):        pod + "containers[0].imag: Forbidden: unknown field",
		podOverlay(`{containers: [{name: {}}]}`):                pod + "containers[0].name: Required",
		podOverlay(`{overhead: {cpu: "1e-999999999"}}`):         pod + "overhead[cpu]: Invalid value: write a quantity",
		podOverlay(`{tolerations: [{key: a, $patch: delete}]}`): pod + "tolerations[0]: Forbidden: this list has no keys",

		overlay("Service", `{metadata: {name: a}}`):                               "patch.metadata.name: Forbidden",
		overlay("Service", `{metadata: {namespace: a}}`):                          "patch.metadata.namespace: Forbidden",
		overlay("Service", `{metadata: {ownerReferences: null}}`):                 "patch.metadata.ownerReferences: Forbidden",
		overlay("Service", `{metadata: {labels: null}}`):                          "patch.metadata.labels: Forbidden",
		overlay("Service", `{metadata: {labels: {gatewright.io/managed-by: a}}}`): "patch.metadata.labels[gatewright.io/managed-by]: Forbidden",
		overlay("Service", `{$patch: replace}`):                                   "patch: Forbidden",
		overlay("Service", `{spec: {$patch: replace}}`):                           "patch.spec: Forbidden",
		overlay("Service", `{spec: {selector: {a: b}}}`):                          "patch.spec.selector: Forbidden",
		overlay("Service", `{spec: {type: NodePort}}`):                            "patch.spec.type: Forbidden: an overlay cannot change this; use the setting service.type",
		overlay("Deployment", `{spec: {selector: null}}`):                         "patch.spec.selector: Forbidden",
		overlay("Deployment", `{spec: {template: {metadata: {$patch: delete}}}}`): "patch.spec.template.metadata: Forbidden",
		overlay("PodDisruptionBudget", `{spec: {selector: {}}}`):                  "patch.spec.selector: Forbidden",
		overlay("HorizontalPodAutoscaler", `{spec: {scaleTargetRef: {name: a}}}`): "patch.spec.scaleTargetRef: Forbidden",
		overlay("ServiceAccount", `{imagePullSecrets: [{$patch: replace}]}`):      "patch.imagePullSecrets[0]: Forbidden",
		podOverlay(`{serviceAccountName: a}`):                                     pod + "serviceAccountName: Forbidden",
		podOverlay(`{serviceAccount: a}`):                                         pod + "serviceAccount: Forbidden",
		podOverlay(`{imagePullSecrets: null}`):                                    pod + "imagePullSecrets: Forbidden",
		podOverlay(`{imagePullSecrets: [{name: a, $patch: delete}]}`):             pod + "imagePullSecrets[0]: Forbidden",
	} {
		says(t, parse[gateways.Settings](t, text).Validate(field.NewPath("spec")), "spec.overlays[0]."+want)
	}
}

func TestAnOverlayThatLeavesAnObjectUnusableIsRefused(t *testing.T) {
	for text, want := range map[string]string{
		podOverlay(`{containers: [{name: prxy, args: [a]}]}`):               `container "prxy" has no image; give it one, or use the name of a container that the pod has: proxy`,
		podOverlay(`{containers: [{name: proxy, $patch: delete}]}`):         "containers is left empty",
		overlay("Service", `{spec: {ports: [{port: 80, $patch: delete}]}}`): "spec.ports of the Service is left empty",
	} {
		_, err := gateways.Build(layered(t, text))
		says(t, err, want)
	}
}
