package gateways_test

import (
	"fmt"
	"testing"

	"github.com/google/go-cmp/cmp"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/gatewright/gatewright/gateways"
	"github.com/gatewright/gatewright/internal/testcluster"
)

// layered is input with these settings merged over it.
func layered(t *testing.T, layers ...string) gateways.Input {
	t.Helper()
	in := input()
	for _, layer := range layers {
		in.Settings = gateways.Merge(in.Settings, parse[gateways.Settings](t, layer))
	}
	return in
}

func TestALaterLayerCanTurnAnythingOff(t *testing.T) {
	for on, off := range map[string]string{
		`autoscaling: {maxReplicas: 3}`:              `autoscaling: {enabled: false}`,
		`podDisruptionBudget: {minAvailable: 0}`:     `podDisruptionBudget: {enabled: false}`,
		`tolerations: [{operator: Exists}]`:          `tolerations: []`,
		`service: {ipFamilies: [IPv6]}`:              `service: {ipFamilies: []}`,
		`nodeSelector: {a: b}`:                       `unset: [nodeSelector]`,
		`{priorityClassName: high, replicas: 2}`:     `unset: [priorityClassName, replicas]`,
		`affinity: {podAffinity: {}}`:                `unset: [affinity.podAffinity, autoscaling.behavior.scaleUp]`,
		`service: {annotations: {example.com/a: b}}`: `unset: ["service.annotations[example.com/a]", "podLabels[a]"]`,
		podOverlay(`{hostname: a}`):                  `unset: [overlays]`,
	} {
		plain := build(t, input())
		if cmp.Equal(build(t, layered(t, on)), plain) {
			t.Errorf("%s turns nothing on", on)
		}
		equal(t, off, build(t, layered(t, on, off)), plain)
	}
}

func TestAutoscalingStartsFromTheConfiguredCount(t *testing.T) {
	for text, want := range map[string][2]int32{
		`autoscaling: {maxReplicas: 5}`:                                {1, 1},
		`autoscaling: {minReplicas: 2, maxReplicas: 5}`:                {2, 2},
		`{replicas: 0, autoscaling: {maxReplicas: 5}}`:                 {1, 1},
		`{replicas: 3, autoscaling: {maxReplicas: 5}}`:                 {3, 3},
		`{replicas: 9, autoscaling: {maxReplicas: 5}}`:                 {5, 5},
		`{replicas: 3, autoscaling: {minReplicas: 2, maxReplicas: 5}}`: {3, 2},
	} {
		objects := build(t, layered(t, text))
		equal(t, text, [2]int32{*objects.Deployment.Spec.Replicas, *objects.HorizontalPodAutoscaler.Spec.MinReplicas}, want)
	}
}

func TestSettingsWinOverInfrastructureOnTheirOwnObjectAndOursOverAll(t *testing.T) {
	in := layered(t, `service: {annotations: {a: platform, gatewright.io/hash: x}, labels: {gatewright.io/managed-by: x}}`)
	in.Gateway.Spec.Infrastructure = &gatewayv1.GatewayInfrastructure{Annotations: map[gatewayv1.AnnotationKey]gatewayv1.AnnotationValue{"a": "author"}}
	objects := build(t, in)
	equal(t, "Service", objects.Service.Annotations, map[string]string{"a": "platform"})
	equal(t, "pods", objects.Deployment.Spec.Template.Annotations, map[string]string{"a": "author"})
	equal(t, "label", objects.Service.Labels[gateways.ManagedByLabel], gateways.DefaultManager)
	equal(t, "refused", fmt.Sprint(objects.Refused),
		"[spec.infrastructure.annotations[a] is not applied: the settings give this key another value on the Service; use another]")
}

func TestThePlatformChoosesWhatAGatewaysOwnConfigMaySet(t *testing.T) {
	const role = "eks.amazonaws.com/role-arn"
	for _, c := range []struct{ allowed, own, refused string }{
		{`service.type`, `service: {type: NodePort}`, ""},
		{`service`, `{service: {type: NodePort, labels: {a: b}}, unset: [service.annotations]}`, ""},
		{`"podLabels[a]"`, `podLabels: {a: b}`, ""},
		{`"serviceAccount.annotations[` + role + `]"`, `serviceAccount: {annotations: {` + role + `: a}}`, ""},
		{`serviceAccount`, `serviceAccount: {annotations: {` + role + `: a}}`, "serviceAccount.annotations[" + role + "]"},
		{`"podLabels[a]"`, `podLabels: {a: b, a.b: c}`, "podLabels[a.b]"},
		{`service.type`, `service: {type: NodePort, loadBalancerClass: a}`, "service.loadBalancerClass"},
		{`service.type`, `replicas: 1`, "replicas"},
		{`service.type`, `unset: [service]`, "unset[0]"},
		{`service`, `serviceAccount: {labels: {a: b}}`, "serviceAccount.labels[a]"},
		{`service`, `allowedOverrides: [service, image]`, "allowedOverrides"},
		{`service`, `unset: [allowedOverrides]`, "unset[0]"},
		{``, `podDisruptionBudget: {minAvailable: 0}`, "podDisruptionBudget.minAvailable"},
	} {
		p := platform()
		p.Settings = layered(t, `dataplane: custom`).Settings
		_, err := p.Resolve(new(parse[gateways.Settings](t, "allowedOverrides: ["+c.allowed+"]")), new(parse[gateways.Settings](t, c.own)))
		if c.refused == "" {
			testcluster.Must(t, err)
		} else {
			says(t, err, c.refused+": Forbidden")
		}
	}
}
