package gateways_test

import (
	"flag"
	"log"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"
	"sigs.k8s.io/yaml"

	"github.com/gatewright/gatewright/gateways"
	"github.com/gatewright/gatewright/gateways/custom"
	"github.com/gatewright/gatewright/internal/testcluster"
)

func TestMain(m *testing.M) {
	// The same cases on every run. The command line is parsed later, so
	// -rapid.seed=N tries others, and -rapid.seed=0 random ones.
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.nofailfile": "true"} {
		if err := flag.Set(name, value); err != nil {
			log.Fatal(err)
		}
	}
	testcluster.Main(m)
}

func gateway(name, class string) *gatewayv1.Gateway {
	return &gatewayv1.Gateway{
		ObjectMeta: metav1.ObjectMeta{Namespace: "team-a", Name: name, UID: "uid"},
		Spec: gatewayv1.GatewaySpec{
			GatewayClassName: gatewayv1.ObjectName(class),
			Listeners:        []gatewayv1.Listener{{Name: "http", Protocol: gatewayv1.HTTPProtocolType, Port: 80}},
		},
	}
}

// input is valid, and sets nothing that is optional.
func input() gateways.Input {
	return gateways.Input{
		Gateway:   gateway("edge", "mesh"),
		Dataplane: custom.New(),
		Settings: gateways.Settings{Custom: gateways.CustomSettings{
			Containers: []corev1.Container{{Name: "proxy", Image: "registry.example/proxy:1"}},
		}},
	}
}

func build(t *testing.T, in gateways.Input) gateways.Objects {
	t.Helper()
	objects, err := gateways.Build(in)
	testcluster.Must(t, err)
	return objects
}

func parse[T any](t *testing.T, text string) (value T) {
	t.Helper()
	testcluster.Must(t, yaml.UnmarshalStrict([]byte(text), &value))
	return value
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func says(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("got error %v, want one with %q", err, part)
		}
	}
}
