package translate_test

import (
	"fmt"
	"maps"
	"runtime"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/types"

	"github.com/gatewright/gatewright/control-plane/translate"
	"github.com/gatewright/gatewright/data-plane/routing"
	"github.com/gatewright/gatewright/gateways"
)

var edge = types.NamespacedName{Namespace: "shop", Name: "edge"}

func gatewayYAML(name string, generation int) string {
	return fmt.Sprintf(`{kind: Gateway, metadata: {name: %s, generation: %d}, spec: {gatewayClassName: ours,
 listeners: [{name: web, port: 443, protocol: HTTPS, tls: {certificateRefs: [{name: site}]}}]}}`, name, generation)
}

func secretYAML(name string) string {
	return fmt.Sprintf(`{kind: Secret, metadata: {name: site}, stringData: {tls.crt: <cert %s>, tls.key: <key %[1]s>}}`, name)
}

func routeYAML(i int, gateway string) string {
	return fmt.Sprintf(`{kind: HTTPRoute, metadata: {name: r%d, generation: 1}, spec: {parentRefs: [{name: %s}], hostnames: [r%[1]d.test],
 rules: [{backendRefs: [{name: s%[1]d, port: 80}]}]}}`, i, gateway)
}

func serviceYAML(i, port int) string {
	return fmt.Sprintf(`{kind: Service, metadata: {name: s%d}, spec: {ports: [{port: %d}]}}`, i, port)
}

func sliceYAML(i int, address string) string {
	return fmt.Sprintf(`{kind: EndpointSlice, metadata: {name: e%d, labels: {kubernetes.io/service-name: s%[1]d}},
 ports: [{port: 8080}], endpoints: [{addresses: [%s]}]}`, i, address)
}

// withRoutes has one Gateway, and a Service for each route.
func withRoutes(t tester, routes int) *cluster {
	c := newCluster(t).apply(gatewayYAML("edge", 1)).apply(secretYAML("a"))
	for i := range routes {
		c.apply(routeYAML(i, "edge")).apply(serviceYAML(i, 80)).apply(sliceYAML(i, "10.0.0.1"))
	}
	return c.settle()
}

func TestAnEndpointChangeYieldsOnlyEndpoints(t *testing.T) {
	got := withRoutes(t, 3).apply(sliceYAML(1, "10.0.0.2")).flush()
	want := translate.Changes{Gateways: map[types.NamespacedName]*translate.Gateway{edge: {Change: routing.Config{
		Endpoints: map[string]*routing.Endpoints{"shop/s1:80": {Addresses: []string{"10.0.0.2:8080"}}},
	}}}}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
}

func TestAChangeRetranslatesOnlyWhatReadsIt(t *testing.T) {
	for name, test := range map[string]struct {
		change           string
		gateways, routes int
		entries          int
	}{
		"endpoints":                    {sliceYAML(1, "10.0.0.2"), 0, 0, 1},
		"endpoints that nothing uses":  {sliceYAML(9, "10.0.0.2"), 0, 0, 0},
		"a Service's port":             {serviceYAML(1, 81), 0, 1, 3},
		"a Service, in no way we read": {`{kind: Service, metadata: {name: s1}, spec: {selector: {a: b}, ports: [{port: 80}]}}`, 0, 0, 0},
		"a new route":                  {routeYAML(9, "edge"), 0, 1, 1},
		"a route, in no way":           {routeYAML(1, "edge"), 0, 0, 0},
		"a certificate":                {secretYAML("b"), 1, 0, 1},
		"a Gateway, not its listeners": {gatewayYAML("edge", 2), 1, 0, 0},
		"a Namespace":                  {`{kind: Namespace, metadata: {name: shop, labels: {a: b}}}`, 0, 0, 0},
	} {
		t.Run(name, func(t *testing.T) {
			c := withRoutes(t, 3).apply(test.change)
			if gateways, routes := c.Stale(); gateways != test.gateways || routes != test.routes {
				t.Errorf("translated %d Gateways and %d routes, want %d and %d", gateways, routes, test.gateways, test.routes)
			}
			var change routing.Config
			if gateway := c.flush().Gateways[edge]; gateway != nil {
				change = gateway.Change
			}
			if change.Len() != test.entries {
				t.Errorf("the change is %+v, want %d entries", change, test.entries)
			}
		})
	}
}

func TestAChangeThatIsUndoneBeforeTheFlushIsNone(t *testing.T) {
	c := withRoutes(t, 1)
	route := c.objects[shop("HTTPRoute", "r0")]
	c.remove(shop("HTTPRoute", "r0"))
	c.fetch()
	c.put(route)
	if changes := c.flush(); len(changes.Gateways)+len(changes.Statuses) > 0 {
		t.Errorf("got %+v", changes)
	}
}

// BenchmarkAddAndRemoveARoute should cost the same at both sizes.
func BenchmarkAddAndRemoveARoute(b *testing.B) {
	for _, routes := range []int{50, 5000} {
		b.Run(fmt.Sprintf("beside=%d", routes), func(b *testing.B) {
			c := withRoutes(b, routes).apply(serviceYAML(routes, 80))
			route := parse(routeYAML(routes, "edge"))[0]
			for b.Loop() {
				c.put(route)
				c.flush()
				c.remove(translate.RefOf(route))
				c.flush()
			}
		})
	}
}

func BenchmarkChangeAnEndpoint(b *testing.B) {
	for _, routes := range []int{50, 5000} {
		b.Run(fmt.Sprintf("beside=%d", routes), func(b *testing.B) {
			c := withRoutes(b, routes)
			versions := parse(sliceYAML(0, "10.0.0.2") + "\n---\n" + sliceYAML(0, "10.0.0.1"))
			for i := 0; b.Loop(); i++ {
				c.put(versions[i%2])
				c.flush()
			}
		})
	}
}

// BenchmarkTranslateEverything has 5,000 Gateways, each with a route and a Service.
// It reports what the Translator holds beyond the objects themselves.
func BenchmarkTranslateEverything(b *testing.B) {
	c := newCluster(b).apply(secretYAML("a"))
	for i := range 5000 {
		name := fmt.Sprint("g", i)
		c.apply(gatewayYAML(name, 1)).apply(routeYAML(i, name)).apply(serviceYAML(i, 80)).apply(sliceYAML(i, "10.0.0.1"))
	}
	objects := slices.Collect(maps.Values(c.settle().objects))
	before := liveHeap()
	var translator *translate.Translator
	for b.Loop() {
		translator = translateAll(objects)
	}
	b.ReportMetric((liveHeap()-before)/(1<<20), "MiB-held")
	runtime.KeepAlive(translator)
	runtime.KeepAlive(objects)
}

func translateAll(objects []gateways.Object) *translate.Translator {
	translator := translate.New(translate.Options{ControllerName: controllerName})
	translator.ServeClass("ours", support)
	for _, object := range objects {
		translator.Set(object)
	}
	translator.Flush(epoch)
	return translator
}

func liveHeap() float64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc)
}
