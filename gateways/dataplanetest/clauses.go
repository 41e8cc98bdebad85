package dataplanetest

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/pod-security-admission/api"
	"k8s.io/pod-security-admission/policy"

	"github.com/gatewright/gatewright/gateways"
)

func isPure(t *trial, in gateways.Input) {
	gateway, settings := in.Gateway.DeepCopy(), in.Settings.DeepCopy()
	want := build(t, in)
	walk(reflect.ValueOf(build(t, in)), func(value reflect.Value) {
		switch {
		case value.Kind() == reflect.Map:
			value.Clear()
		case value.Kind() == reflect.String && value.CanSet():
			value.SetString("scribble")
		}
	})
	if !reflect.DeepEqual(gateway, in.Gateway) || !reflect.DeepEqual(*settings, in.Settings) {
		t.fail(errors.New("building, or writing to the result, changed the input"))
	}
	if !reflect.DeepEqual(want, build(t, in)) {
		t.fail(errors.New("the same input gave different objects"))
	}
}

func hasPullSecrets(t *trial, in gateways.Input) {
	in.Global.ImagePullSecrets = []gateways.PullSecret{{Name: "global"}}
	in.Settings.ImagePullSecrets = []gateways.PullSecret{{Name: "own"}, {Name: "global"}}
	want := []corev1.LocalObjectReference{{Name: "global"}, {Name: "own"}}
	holders := 0
	walk(reflect.ValueOf(build(t, in)), func(value reflect.Value) {
		if value.Kind() != reflect.Struct {
			return
		}
		if list := value.FieldByName("ImagePullSecrets"); list.IsValid() {
			holders++
			if !reflect.DeepEqual(list.Interface(), want) {
				t.fail(fmt.Errorf("%v has pull secrets %v, want %v", value.Type(), list, want))
			}
		}
	})
	if holders < 2 {
		t.fail(fmt.Errorf("found %d holders of pull secrets, want a ServiceAccount and a pod", holders))
	}
}

func isMirrored(t *trial, in gateways.Input) {
	in.Global.ImageRegistry, in.Global.ImagePullPolicy = "mirror.example:5000/all", corev1.PullNever
	// A container's own policy rightly wins over the global one.
	for _, list := range [][]corev1.Container{in.Settings.Custom.InitContainers, in.Settings.Custom.Containers} {
		for i := range list {
			list[i].ImagePullPolicy = ""
		}
	}
	for _, container := range find[corev1.Container](t, build(t, in)) {
		if !strings.HasPrefix(container.Image, "mirror.example:5000/all/") || container.ImagePullPolicy != corev1.PullNever {
			t.fail(fmt.Errorf("container %s has image %s and policy %q", container.Name, container.Image, container.ImagePullPolicy))
		}
	}
}

func hasExtraLabels(t *trial, in gateways.Input) {
	in.Global.ExtraLabels = map[string]string{"cost-centre": "42"}
	for _, meta := range find[metav1.ObjectMeta](t, build(t, in)) {
		if meta.Labels["cost-centre"] != "42" {
			t.fail(fmt.Errorf("labels %v lack cost-centre", meta.Labels))
		}
	}
}

func isRestricted(t *trial, in gateways.Input) {
	evaluator, err := policy.NewEvaluator(policy.DefaultChecks(), nil)
	if err != nil {
		t.fail(err)
		return
	}
	level := api.LevelVersion{Level: api.LevelRestricted, Version: api.LatestVersion()}
	for _, in.Global.OpenShift.Enabled = range []bool{false, true} {
		for _, pod := range find[corev1.PodTemplateSpec](t, build(t, in)) {
			if result := policy.AggregateCheckResults(evaluator.EvaluatePod(level, &pod.ObjectMeta, &pod.Spec)); !result.Allowed {
				t.fail(fmt.Errorf("OpenShift %v: %s", in.Global.OpenShift.Enabled, result.ForbiddenDetail()))
			}
		}
	}
}

func fitsOpenShift(t *trial, in gateways.Input) {
	in.Global.OpenShift.Enabled = true
	objects := build(t, in)
	for _, pod := range find[corev1.PodSecurityContext](t, objects) {
		if pod.RunAsUser != nil || pod.RunAsGroup != nil || pod.FSGroup != nil {
			t.fail(fmt.Errorf("the pod fixes an ID: %v", &pod))
		}
	}
	for _, container := range find[corev1.SecurityContext](t, objects) {
		if container.RunAsUser != nil || container.RunAsGroup != nil {
			t.fail(fmt.Errorf("a container fixes an ID: %v", &container))
		}
	}
}

func ignoresListenerOrder(t *trial, in gateways.Input) {
	want := build(t, in)
	slices.Reverse(in.Gateway.Spec.Listeners)
	if !reflect.DeepEqual(want, build(t, in)) {
		t.fail(errors.New("reversing the listeners changed an object"))
	}
}
