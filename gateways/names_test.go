package gateways_test

import (
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/validation"
	"pgregory.net/rapid"

	"github.com/gatewright/gatewright/gateways"
)

func a(n int) string { return strings.Repeat("a", n) }

// A change here would orphan the objects of running Gateways, and lose their addresses.
func TestNamesNeverChange(t *testing.T) {
	for _, c := range []struct{ gateway, class, want string }{
		{"edge", "mesh", "edge-mesh"},
		{"a-b", "c", "a-b-c"},
		{"a", "b-c", "a-b-c-b88f83c840"},
		{"a.b", "mesh", "a-b-mesh-396a0fb71c"},
		{"1edge", "mesh", "gw-1edge-mesh-e9bb961be2"},
		{"edge", "mesh.example", "edge-mesh-example-7042fb4c45"},
		{a(58), "mesh", a(58) + "-mesh"},
		{a(63), "mesh", a(52) + "-d695bd1565"},
		{a(252) + "x", "mesh", a(52) + "-1f79a3a49f"},
		{a(252) + "y", "mesh", a(52) + "-e2579035e0"},
	} {
		equal(t, c.gateway+" of "+c.class, gateways.Name(gateway(c.gateway, c.class)), c.want)
	}
}

// They are in the Deployment's selector, which is immutable.
func TestLabelValuesNeverChange(t *testing.T) {
	for name, want := range map[string]string{
		"a.b": "a.b", "1edge": "1edge", a(63): a(63),
		a(64):        a(52) + "_ffe054fe7a",
		a(252) + "x": a(52) + "_40bd869fa6",
		a(252) + "y": a(52) + "_af42530c2c",
	} {
		equal(t, name, gateways.LabelValue(name), want)
	}
}

func TestNoGatewayCanSpellOutAnothersShortenedName(t *testing.T) {
	taken := gateways.Name(gateway("a.b", "mesh"))
	i := strings.LastIndex(taken, "-")
	if gateways.Name(gateway(taken[:i], taken[i+1:])) == taken {
		t.Errorf("two Gateways are given %s", taken)
	}
	if value := gateways.LabelValue(a(64)); len(validation.IsDNS1123Subdomain(value)) == 0 {
		t.Errorf("a Gateway named %s would select another's pods", value)
	}
}

func TestDistinctGatewaysGetDistinctValidNames(t *testing.T) {
	// Random names never collide. These share a stem and have few letters, so that they nearly do.
	endings := rapid.StringMatching(`[a1]([-.][a1]){0,2}`)
	rapid.Check(t, func(t *rapid.T) {
		stem := a(rapid.SampledFrom([]int{0, 50, 56, 62, 248}).Draw(t, "stem"))
		pairs, labels := map[string][2]string{}, map[string]string{}
		for range 50 {
			pair := [2]string{stem + endings.Draw(t, "gateway"), endings.Draw(t, "class")}
			name, label := gateways.Name(gateway(pair[0], pair[1])), gateways.LabelValue(pair[0])
			if name == pair[0] || len(validation.IsDNS1035Label(name))+len(validation.IsValidLabelValue(label)) > 0 {
				t.Fatalf("%v gives the name %q and the label %q", pair, name, label)
			}
			if other, taken := pairs[name]; taken && other != pair {
				t.Fatalf("%v and %v share the name %s", pair, other, name)
			}
			if other, taken := labels[label]; taken && other != pair[0] {
				t.Fatalf("%s and %s share the label %s", pair[0], other, label)
			}
			pairs[name], labels[label] = pair, pair[0]
		}
	})
}
