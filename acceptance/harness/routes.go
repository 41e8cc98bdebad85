package harness

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"
)

// HTTPRoute creates a route from a path prefix on the given ports to a backend, or changes the one of that name.
func (g Gateway) HTTPRoute(name, prefix, backend string, ports ...int32) {
	g.team.t.Helper()
	g.team.apply(&struct {
		metav1.TypeMeta `json:",inline"`
		Metadata        metav1.ObjectMeta       `json:"metadata"`
		Spec            gatewayv1.HTTPRouteSpec `json:"spec"`
	}{routeKind("HTTPRoute"), g.team.Meta(name), gatewayv1.HTTPRouteSpec{
		CommonRouteSpec: g.parents(ports),
		Rules: []gatewayv1.HTTPRouteRule{{
			Matches:     []gatewayv1.HTTPRouteMatch{{Path: &gatewayv1.HTTPPathMatch{Value: &prefix}}},
			BackendRefs: []gatewayv1.HTTPBackendRef{{BackendRef: backendRef(backend)}},
		}},
	}})
}

// GRPCRoute is HTTPRoute for every gRPC call.
func (g Gateway) GRPCRoute(name, backend string, ports ...int32) {
	g.team.t.Helper()
	g.team.apply(&struct {
		metav1.TypeMeta `json:",inline"`
		Metadata        metav1.ObjectMeta       `json:"metadata"`
		Spec            gatewayv1.GRPCRouteSpec `json:"spec"`
	}{routeKind("GRPCRoute"), g.team.Meta(name), gatewayv1.GRPCRouteSpec{
		CommonRouteSpec: g.parents(ports),
		Rules:           []gatewayv1.GRPCRouteRule{{BackendRefs: []gatewayv1.GRPCBackendRef{{BackendRef: backendRef(backend)}}}},
	}})
}

func routeKind(kind string) metav1.TypeMeta {
	return metav1.TypeMeta{APIVersion: gatewayv1.GroupVersion.String(), Kind: kind}
}

func (g Gateway) parents(ports []int32) (spec gatewayv1.CommonRouteSpec) {
	for _, port := range ports {
		spec.ParentRefs = append(spec.ParentRefs, gatewayv1.ParentReference{
			Name: gatewayv1.ObjectName(g.Name), SectionName: new(listenerName(port)),
		})
	}
	return spec
}

func backendRef(name string) gatewayv1.BackendRef {
	return gatewayv1.BackendRef{BackendObjectReference: gatewayv1.BackendObjectReference{
		Name: gatewayv1.ObjectName(name), Port: new(gatewayv1.PortNumber(appPort)),
	}}
}
