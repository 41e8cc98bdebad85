package gateways_test

import (
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/gatewright/gatewright/gateways"
)

func allMetadata(o gateways.Objects) []metav1.ObjectMeta {
	return []metav1.ObjectMeta{o.ServiceAccount.ObjectMeta, o.Deployment.ObjectMeta, o.Deployment.Spec.Template.ObjectMeta, o.Service.ObjectMeta}
}

func setInfrastructure(in gateways.Input, key, value string) {
	in.Gateway.Spec.Infrastructure = &gatewayv1.GatewayInfrastructure{
		Labels:      map[gatewayv1.LabelKey]gatewayv1.LabelValue{gatewayv1.LabelKey(key): gatewayv1.LabelValue(value)},
		Annotations: map[gatewayv1.AnnotationKey]gatewayv1.AnnotationValue{gatewayv1.AnnotationKey(key): gatewayv1.AnnotationValue(value)},
	}
}

func TestAllowedInfrastructureKeysReachEveryObjectButNoSelector(t *testing.T) {
	for key, denied := range map[string][]string{
		"team": nil,
		"service.beta.kubernetes.io/aws-load-balancer-internal": nil,
		"eks.amazonaws.com/role-arn":                            {},
		"iam.gke.io/gcp-service-account":                        {"example.com/*"},
	} {
		in := input()
		in.Settings.Infrastructure.DeniedKeys = denied
		setInfrastructure(in, key, "x")
		objects, plain := build(t, in), build(t, input())
		for _, meta := range allMetadata(objects) {
			equal(t, key, []string{meta.Labels[key], meta.Annotations[key]}, []string{"x", "x"})
		}
		equal(t, "refused", objects.Refused, nil)
		equal(t, "Deployment's selector", objects.Deployment.Spec.Selector, plain.Deployment.Spec.Selector)
		equal(t, "Service's selector", objects.Service.Spec.Selector, plain.Service.Spec.Selector)
	}
}

func TestRefusedInfrastructureKeysAreReportedAndChangeNothing(t *testing.T) {
	for _, c := range []struct {
		key    string
		denied []string
		reason string
	}{
		{"eks.amazonaws.com/role-arn", nil, "infrastructure.deniedKeys"},
		{"azure.workload.identity/use", nil, "denied"},
		{"k8s.v1.cni.cncf.io/networks", nil, "denied"},
		{"container.seccomp.security.alpha.kubernetes.io/proxy", nil, "denied"},
		{"example.com/own", []string{"example.com/*"}, "denied"},
		{gateways.ManagedByLabel, []string{}, "reserved"},
		{gateways.GatewayLabel, []string{}, "reserved"},
		{gateways.ClassLabel, []string{}, "reserved"},
		{"pod-template-hash", []string{}, "reserved"},
		{"kubernetes.io/config.mirror", []string{}, "reserved"},
		{"not a key", nil, "must consist of"},
	} {
		in := input()
		in.Settings.Infrastructure.DeniedKeys = c.denied
		setInfrastructure(in, c.key, "x")
		objects := build(t, in)
		equal(t, c.key, objects.All(), build(t, input()).All())
		var fields []string
		for _, refusal := range objects.Refused {
			fields = append(fields, refusal.Field)
			if !strings.Contains(refusal.String(), c.reason) {
				t.Errorf("%q lacks %q", refusal, c.reason)
			}
		}
		equal(t, "refused", fields, []string{"spec.infrastructure.labels[" + c.key + "]", "spec.infrastructure.annotations[" + c.key + "]"})
	}
}

// annotating is a data plane that sets the pod annotation "tier".
type annotating struct{ gateways.Dataplane }

func (d annotating) Pod(in gateways.PodInput) gateways.Pod {
	pod := d.Dataplane.Pod(in)
	pod.Annotations = map[string]string{"tier": "platform"}
	return pod
}

func TestThePlatformsKeysWinAndOnlyADisagreementIsReported(t *testing.T) {
	for value, refusals := range map[string]int{"platform": 0, "own": 2} {
		in := input()
		in.Dataplane, in.Global.ExtraLabels = annotating{in.Dataplane}, map[string]string{"tier": "platform"}
		want := build(t, in)
		setInfrastructure(in, "tier", value)
		objects := build(t, in)
		equal(t, "objects", objects.All(), want.All())
		equal(t, "refusals", len(objects.Refused), refusals)
	}
}

func TestExtraLabelsCannotReplaceOurs(t *testing.T) {
	in := input()
	in.Global.ExtraLabels = map[string]string{gateways.ManagedByLabel: "x", gateways.GatewayLabel: "x", gateways.ClassLabel: "x"}
	equal(t, "objects", build(t, in), build(t, input()))
}

func TestAGatewaysOwnLabelsAndAnnotationsAreNotCopied(t *testing.T) {
	in := input()
	in.Gateway.Labels = map[string]string{"app.kubernetes.io/instance": "app"}
	in.Gateway.Annotations = map[string]string{"argocd.argoproj.io/tracking-id": "app"}
	equal(t, "objects", build(t, in), build(t, input()))
}
