package builtin_test

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/gatewright/gatewright/data-plane/routing/stream"
	"github.com/gatewright/gatewright/gateways"
	"github.com/gatewright/gatewright/gateways/builtin"
	"github.com/gatewright/gatewright/gateways/dataplanetest"
)

var dataplane = builtin.Dataplane{Image: "gatewright/gatewright:1", Controller: builtin.Controller{Address: "controller:9443", CACert: "(PEM)"}}

func template(t *testing.T, d builtin.Dataplane, settings gateways.BuiltinSettings, listeners ...gatewayv1.Listener) corev1.PodTemplateSpec {
	t.Helper()
	gateway := &gatewayv1.Gateway{Spec: gatewayv1.GatewaySpec{Listeners: listeners}}
	deployment, err := gateways.Deployment(gateways.Input{Gateway: gateway, Dataplane: d, Settings: gateways.Settings{Builtin: settings}})
	if err != nil {
		t.Fatal(err)
	}
	return deployment.Spec.Template
}

func TestItKeepsTheDataplaneContract(t *testing.T) {
	dataplanetest.Run(t, dataplane, gateways.Settings{})
}

func TestListenersDoNotReachThePod(t *testing.T) {
	none := template(t, dataplane, gateways.BuiltinSettings{})
	some := template(t, dataplane, gateways.BuiltinSettings{}, gatewayv1.Listener{Name: "https", Protocol: gatewayv1.HTTPSProtocolType, Port: 443})
	if diff := cmp.Diff(none, some); diff != "" {
		t.Error(diff)
	}
}

func TestThePodsOnlyCredentialIsForTheStream(t *testing.T) {
	pod := template(t, dataplane, gateways.BuiltinSettings{}).Spec
	if pod.AutomountServiceAccountToken == nil || *pod.AutomountServiceAccountToken {
		t.Error("the pod gets a token for the API server")
	}
	if len(pod.Volumes) != 1 || pod.Volumes[0].Projected.Sources[0].ServiceAccountToken.Audience != stream.Audience {
		t.Errorf("got volumes %v, want only a token for %s", pod.Volumes, stream.Audience)
	}
}

func TestSettingsBecomeFlags(t *testing.T) {
	verbose := dataplane
	verbose.LogLevel, verbose.LogJSON = "debug", true
	got := template(t, verbose, gateways.BuiltinSettings{
		AccessLog: new(true), TrustedProxies: []string{"10.0.0.0/8", "fd00::/8"}, MaxConnections: new(int32(9)),
	}).Spec.Containers[0].Args[2:]
	want := []string{"--log-level=debug", "--log-json", "--access-log", "--trusted-proxies=10.0.0.0/8,fd00::/8", "--max-connections=9"}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestASlipIsNamedByItsPath(t *testing.T) {
	type settings = *gateways.BuiltinSettings
	for want, change := range map[string]func(*builtin.Dataplane, settings){
		"image: Required":                    func(d *builtin.Dataplane, _ settings) { d.Image = "" },
		"dataplane: Invalid":                 func(d *builtin.Dataplane, _ settings) { d.Controller.CACert = "" },
		"builtin.trustedProxies[1]: Invalid": func(_ *builtin.Dataplane, s settings) { s.TrustedProxies = []string{"::/0", "10.0.0.1"} },
		"builtin.maxConnections: Invalid":    func(_ *builtin.Dataplane, s settings) { s.MaxConnections = new(int32(0)) },
	} {
		d, all := dataplane, gateways.Settings{}
		change(&d, &all.Builtin)
		if errs := d.Validate(all); len(errs) != 1 || !strings.HasPrefix(errs[0].Error(), want) {
			t.Errorf("got %v, want only %q", errs, want)
		}
	}
}
