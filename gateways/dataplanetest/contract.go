package dataplanetest

import (
	"reflect"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/pod-security-admission/api"
	"k8s.io/pod-security-admission/policy"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/gatewright/gatewright/gateways"
)

// Run checks a data plane, with settings that it accepts.
func Run(t *testing.T, dataplane gateways.Dataplane, settings gateways.Settings) {
	t.Helper()
	for _, check := range []struct {
		name string
		run  func(*testing.T, gateways.Input)
	}{
		{"is deterministic and leaves its input alone", isPure},
		{"puts pull secrets on everything that can hold them", hasPullSecrets},
		{"puts the mirror and the pull policy on every container", isMirrored},
		{"puts extra labels on every object and pod", hasExtraLabels},
		{"passes Pod Security restricted", isRestricted},
		{"fixes no user or group on OpenShift", fitsOpenShift},
		{"ignores the order of listeners", ignoresListenerOrder},
	} {
		t.Run(check.name, func(t *testing.T) {
			check.run(t, input(dataplane, settings))
			check.run(t, input(dataplane, gateways.Merge(settings, extras())))
		})
	}
}

// extras turn on the optional objects, and add containers and a user that the data plane knows nothing of.
func extras() gateways.Settings {
	const patch = `{"spec": {"template": {"spec": {
		"securityContext": {"runAsUser": 1000, "fsGroup": 1000},
		"initContainers": [{"name": "contract-init", "image": "init:1"}],
		"containers": [{"name": "contract-sidecar", "image": "sidecar:1", "securityContext": {"runAsUser": 1000}}]}}}}`
	return gateways.Settings{
		Autoscaling:         gateways.AutoscalingSettings{MaxReplicas: new(int32(100))},
		PodDisruptionBudget: gateways.DisruptionBudgetSettings{Enabled: new(true)},
		NodeSelector:        map[string]string{"pool": "edge"},
		Service:             gateways.ServiceSettings{LoadBalancerSourceRanges: []string{"10.0.0.0/8"}},
		Overlays:            []gateways.Overlay{{Kind: "Deployment", Patch: runtime.RawExtension{Raw: []byte(patch)}}},
	}
}

func input(dataplane gateways.Dataplane, settings gateways.Settings) gateways.Input {
	gateway := &gatewayv1.Gateway{
		ObjectMeta: metav1.ObjectMeta{Name: "edge", Namespace: "team-a", UID: "uid"},
		Spec:       gatewayv1.GatewaySpec{GatewayClassName: "mesh"},
	}
	for i, protocol := range dataplane.Support().Protocols {
		gateway.Spec.Listeners = append(gateway.Spec.Listeners, gatewayv1.Listener{
			Name: gatewayv1.SectionName(strings.ToLower(string(protocol))), Protocol: protocol, Port: int32(80 + i),
		})
	}
	return gateways.Input{Gateway: gateway, Dataplane: dataplane, Settings: *settings.DeepCopy()}
}

func build(t *testing.T, in gateways.Input) gateways.Objects {
	t.Helper()
	objects, err := gateways.Build(in)
	if err != nil {
		t.Fatal(err)
	}
	return objects
}

// find returns every T below root, and fails when there is none. Walking by
// reflection covers the kinds and containers that nobody has written yet.
func find[T any](t *testing.T, root gateways.Objects) []T {
	t.Helper()
	var found []T
	walk(reflect.ValueOf(root), func(value reflect.Value) {
		if match, ok := reflect.TypeAssert[T](value); ok {
			found = append(found, match)
		}
	})
	if len(found) == 0 {
		t.Fatalf("the objects hold no %v", reflect.TypeFor[T]())
	}
	return found
}

func walk(value reflect.Value, visit func(reflect.Value)) {
	if !value.IsValid() || !value.CanInterface() {
		return
	}
	visit(value)
	switch value.Kind() {
	case reflect.Pointer, reflect.Interface:
		walk(value.Elem(), visit)
	case reflect.Struct:
		for _, member := range value.Fields() {
			walk(member, visit)
		}
	case reflect.Slice, reflect.Map:
		for _, item := range value.Seq2() {
			walk(item, visit)
		}
	}
}

func isPure(t *testing.T, in gateways.Input) {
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
		t.Error("building, or writing to the result, changed the input")
	}
	if !reflect.DeepEqual(want, build(t, in)) {
		t.Error("the same input gave different objects")
	}
}

func hasPullSecrets(t *testing.T, in gateways.Input) {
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
				t.Errorf("%v has pull secrets %v, want %v", value.Type(), list, want)
			}
		}
	})
	if holders < 2 {
		t.Errorf("found %d holders of pull secrets, want a ServiceAccount and a pod", holders)
	}
}

func isMirrored(t *testing.T, in gateways.Input) {
	in.Global.ImageRegistry, in.Global.ImagePullPolicy = "mirror.example:5000/all", corev1.PullNever
	// A container's own policy rightly wins over the global one.
	for _, list := range [][]corev1.Container{in.Settings.Custom.InitContainers, in.Settings.Custom.Containers} {
		for i := range list {
			list[i].ImagePullPolicy = ""
		}
	}
	for _, container := range find[corev1.Container](t, build(t, in)) {
		if !strings.HasPrefix(container.Image, "mirror.example:5000/all/") || container.ImagePullPolicy != corev1.PullNever {
			t.Errorf("container %s has image %s and policy %q", container.Name, container.Image, container.ImagePullPolicy)
		}
	}
}

func hasExtraLabels(t *testing.T, in gateways.Input) {
	in.Global.ExtraLabels = map[string]string{"cost-centre": "42"}
	for _, meta := range find[metav1.ObjectMeta](t, build(t, in)) {
		if meta.Labels["cost-centre"] != "42" {
			t.Errorf("labels %v lack cost-centre", meta.Labels)
		}
	}
}

func isRestricted(t *testing.T, in gateways.Input) {
	evaluator, err := policy.NewEvaluator(policy.DefaultChecks(), nil)
	if err != nil {
		t.Fatal(err)
	}
	level := api.LevelVersion{Level: api.LevelRestricted, Version: api.LatestVersion()}
	for _, in.Global.OpenShift.Enabled = range []bool{false, true} {
		for _, pod := range find[corev1.PodTemplateSpec](t, build(t, in)) {
			if result := policy.AggregateCheckResults(evaluator.EvaluatePod(level, &pod.ObjectMeta, &pod.Spec)); !result.Allowed {
				t.Errorf("OpenShift %v: %s", in.Global.OpenShift.Enabled, result.ForbiddenDetail())
			}
		}
	}
}

func fitsOpenShift(t *testing.T, in gateways.Input) {
	in.Global.OpenShift.Enabled = true
	objects := build(t, in)
	for _, pod := range find[corev1.PodSecurityContext](t, objects) {
		if pod.RunAsUser != nil || pod.RunAsGroup != nil || pod.FSGroup != nil {
			t.Errorf("the pod fixes an ID: %v", &pod)
		}
	}
	for _, container := range find[corev1.SecurityContext](t, objects) {
		if container.RunAsUser != nil || container.RunAsGroup != nil {
			t.Errorf("a container fixes an ID: %v", &container)
		}
	}
}

func ignoresListenerOrder(t *testing.T, in gateways.Input) {
	want := build(t, in)
	slices.Reverse(in.Gateway.Spec.Listeners)
	if !reflect.DeepEqual(want, build(t, in)) {
		t.Error("reversing the listeners changed an object")
	}
}
