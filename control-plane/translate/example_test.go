package translate_test

import (
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/gatewright/gatewright/control-plane/translate"
	"github.com/gatewright/gatewright/gateways"
)

func Example() {
	translator := translate.New(translate.Options{ControllerName: "example.com/gateway-controller"})
	translator.ServeClass("public", &gateways.Support{Protocols: []gatewayv1.ProtocolType{"TCP"}})

	named := func(name string) metav1.ObjectMeta { return metav1.ObjectMeta{Namespace: "shop", Name: name} }
	translator.Set(&gatewayv1.Gateway{ObjectMeta: named("edge"), Spec: gatewayv1.GatewaySpec{
		GatewayClassName: "public",
		Listeners:        []gatewayv1.Listener{{Name: "sql", Port: 5432, Protocol: "TCP"}},
	}})
	route := &gatewayv1.TCPRoute{ObjectMeta: named("orders")}
	route.Spec.ParentRefs = []gatewayv1.ParentReference{{Name: "edge"}}
	route.Spec.Rules = []gatewayv1.TCPRouteRule{{BackendRefs: []gatewayv1.BackendRef{
		{BackendObjectReference: gatewayv1.BackendObjectReference{Name: "db", Port: new(int32(5432))}},
	}}}
	translator.Set(route)

	flush := func() {
		changes := translator.Flush(time.Now())
		for name, gateway := range changes.Gateways {
			fmt.Printf("%s: %d listeners and %d backends changed\n", name, len(gateway.Change.Listeners), len(gateway.Change.Backends))
		}
		if updated, ok := changes.Statuses[translate.RefOf(route)].(*gatewayv1.TCPRoute); ok {
			fmt.Println(updated.Status.Parents[0].Conditions[1].Message)
		}
	}
	flush()
	translator.Set(&corev1.Service{ObjectMeta: named("db"), Spec: corev1.ServiceSpec{Ports: []corev1.ServicePort{{Port: 5432}}}})
	flush()

	// Output:
	// shop/edge: 1 listeners and 0 backends changed
	// Service shop/db does not exist; create it, or correct the reference
	// shop/edge: 0 listeners and 1 backends changed
	// Every reference is resolved
}
