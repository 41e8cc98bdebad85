package gateways_test

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/yaml"

	"github.com/gatewright/gatewright/gateways"
)

func TestABadSettingIsNamedByItsPath(t *testing.T) {
	for text, want := range map[string]string{
		`replicas: -1`:                                      "spec.replicas: Invalid value: -1: must be 0 or more",
		`imagePullSecrets: [a, B]`:                          "spec.imagePullSecrets[1].name: Invalid",
		`service: {type: ExternalName}`:                     "spec.service.type: Unsupported",
		`service: {loadBalancerClass: a b}`:                 "spec.service.loadBalancerClass: Invalid",
		`resources: {limits: {cpus: 1}}`:                    "spec.resources.limits[cpus]: Unsupported",
		`resources: {requests: {cpu: -1}}`:                  "spec.resources.requests[cpu]: Invalid",
		`resources: {requests: {cpu: 2}, limits: {cpu: 1}}`: "above the limit of 1",

		`autoscaling: {maxReplicas: 0}`:                                          "spec.autoscaling.maxReplicas: Invalid",
		`autoscaling: {minReplicas: 3, maxReplicas: 2}`:                          "spec.autoscaling.minReplicas: Invalid value: 3: is above the maximum of 2",
		`autoscaling: {metrics: [{type: Pods}]}`:                                 "spec.autoscaling.metrics[0].type",
		`podDisruptionBudget: {minAvailable: 101%}`:                              "spec.podDisruptionBudget.minAvailable: Invalid",
		`podDisruptionBudget: {minAvailable: "1"}`:                               "without quotes",
		`podDisruptionBudget: {minAvailable: 1, maxUnavailable: 1}`:              "remove one of them",
		`strategy: {type: Rolling}`:                                              "spec.strategy.type: Unsupported",
		`strategy: {rollingUpdate: {maxSurge: 0%, maxUnavailable: 0}}`:           "no pod could be replaced",
		`nodeSelector: {a: b c}`:                                                 "spec.nodeSelector[a]",
		`tolerations: [{value: a}]`:                                              "spec.tolerations[0].key: Required",
		`topologySpreadConstraints: [{maxSkew: 1, topologyKey: a}]`:              "spec.topologySpreadConstraints[0].whenUnsatisfiable",
		`priorityClassName: High`:                                                "spec.priorityClassName: Invalid",
		`podLabels: {pod-template-hash: a}`:                                      "spec.podLabels[pod-template-hash]: Forbidden",
		`service: {annotations: {a b: c}}`:                                       "spec.service.annotations[a b]: Invalid",
		`service: {loadBalancerSourceRanges: [10.0.0.1]}`:                        "spec.service.loadBalancerSourceRanges[0]",
		`service: {loadBalancerSourceRanges: [10.0.0.1/8]}`:                      "write 10.0.0.0/8",
		`service: {ipFamilies: [IPv4, IPv4]}`:                                    "spec.service.ipFamilies[1]",
		`service: {nodePorts: [{port: 1, nodePort: 3}, {port: 2, nodePort: 3}]}`: "spec.service.nodePorts[1].nodePort",
		`unset: [service.tipe]`:                                                  `spec.unset[0]: Invalid value: "service.tipe": there is no setting "tipe"`,
		`unset: [podLabels.a]`:                                                   "a map's key goes in brackets",
		`unset: [imagePullSecrets]`:                                              "cannot drop pull secrets",
		`allowedOverrides: [allowedOverrides]`:                                   "can never widen",
	} {
		says(t, parse[gateways.Settings](t, text).Validate(field.NewPath("spec")), want)
	}
}

func TestABadGlobalValueIsNamedByItsPath(t *testing.T) {
	for text, want := range map[string]string{
		`imagePullSecrets: [""]`:                  "global.imagePullSecrets[0].name",
		`imagePullPolicy: always`:                 "global.imagePullPolicy: Unsupported",
		`imageRegistry: "https://mirror.example"`: "global.imageRegistry",
		`imageRegistry: mirror`:                   "global.imageRegistry",
		`extraLabels: {a: b c}`:                   "global.extraLabels[a]",
	} {
		says(t, parse[gateways.Global](t, text).Validate(field.NewPath("global")), want)
	}
}

func TestBuildNamesEveryBadFieldInASteadyOrder(t *testing.T) {
	in := input()
	in.Global = parse[gateways.Global](t, `extraLabels: {a: "!", b: "!", c: "!", d: "!"}`)
	in.Settings = parse[gateways.Settings](t, `resources: {limits: {e: 1, f: 1, g: 1}}`)
	_, first := gateways.Build(in)
	says(t, first, "global.extraLabels[a]", "global.extraLabels[d]", "resources.limits[g]", "custom.containers")
	for range 20 {
		_, err := gateways.Build(in)
		says(t, err, first.Error())
	}
}

func TestARequestAboveTheContainersOwnLimitIsRefused(t *testing.T) {
	in := input()
	in.Settings.Custom.Containers[0].Resources = parse[corev1.ResourceRequirements](t, `limits: {cpu: 1}`)
	in.Settings.Resources = parse[gateways.Resources](t, `requests: {cpu: 2}`)
	_, err := gateways.Build(in)
	says(t, err, "resources.requests[cpu]", "raise resources.limits")
}

type containerless struct{ gateways.Dataplane }

func (containerless) Pod(gateways.PodInput) gateways.Pod { return gateways.Pod{} }

func TestIncompleteInputIsAnErrorNotAPanic(t *testing.T) {
	_, err := gateways.Build(gateways.Input{})
	says(t, err, "needs a Gateway and a Dataplane")
	in := input()
	in.Dataplane = containerless{in.Dataplane}
	_, err = gateways.Build(in)
	says(t, err, "supplied no container")
}

func TestACredentialPastedByMistakeIsNotRepeated(t *testing.T) {
	for _, text := range []string{
		`imagePullSecrets: ["user:hunter2"]`,
		`imagePullSecrets: [{name: a, password: hunter2}]`,
		`imageRegistry: "user:hunter2@mirror.example"`,
	} {
		var global gateways.Global
		err := yaml.Unmarshal([]byte(text), &global)
		if err == nil {
			err = global.Validate(nil)
		}
		if err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: got %v, want an error without the password", text, err)
		}
	}
}
