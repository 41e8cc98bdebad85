kind: Gateway
metadata: {name: edge}
spec:
  gatewayClassName: ours
  listeners: [{name: web, port: 80, protocol: HTTP}]
---
kind: Service
metadata: {name: cart}
spec:
  ports: [{name: http, port: 80, targetPort: web}, {name: h2, port: 81, appProtocol: kubernetes.io/h2c}]
  clusterIP: None
---
kind: EndpointSlice
metadata: {name: cart-a, labels: {kubernetes.io/service-name: cart}}
addressType: IPv4
ports: [{name: http, port: 3000}]
endpoints:
- {addresses: [10.0.0.2], conditions: {ready: true}}
- {addresses: [10.0.0.1, 10.0.0.9]}
- {addresses: [10.0.0.3], conditions: {ready: false, serving: true, terminating: true}}
---
# An endpoint that is moving between slices, and a port with no number.
kind: EndpointSlice
metadata: {name: cart-b, labels: {kubernetes.io/service-name: cart}}
addressType: IPv4
ports: [{name: http, port: 3000}, {name: h2}]
endpoints:
- addresses: [10.0.0.2]
---
kind: EndpointSlice
metadata: {name: cart-c, labels: {kubernetes.io/service-name: cart}}
addressType: IPv6
ports: [{name: http, port: 4000}]
endpoints:
- addresses: ["fd00::1"]
---
kind: EndpointSlice
metadata: {name: cart-d, labels: {kubernetes.io/service-name: cart}}
addressType: FQDN
ports: [{name: http, port: 80}]
endpoints:
- addresses: [elsewhere.test]
---
kind: Service
metadata: {name: alias}
spec:
  ports: [{port: 80}]
  type: ExternalName
  externalName: elsewhere.test
---
kind: Service
metadata: {name: open, namespace: stock}
spec:
  ports: [{port: 80}]
---
kind: Service
metadata: {name: closed, namespace: stock}
spec:
  ports: [{port: 80}]
---
kind: ReferenceGrant
metadata: {name: open, namespace: stock}
spec:
  from: [{group: gateway.networking.k8s.io, kind: HTTPRoute, namespace: shop}]
  to: [{group: "", kind: Service, name: open}]
---
kind: ReferenceGrant
metadata: {name: other-kind, namespace: stock}
spec:
  from: [{group: gateway.networking.k8s.io, kind: GRPCRoute, namespace: shop}]
  to: [{group: "", kind: Service}]
---
kind: HTTPRoute
metadata: {name: good}
spec:
  parentRefs: [{name: edge}]
  rules: [{backendRefs: [{name: cart, port: 80}, {name: cart, port: 81}, {name: open, namespace: stock, port: 80}]}]
---
# The status must not tell which of the two exists.
kind: HTTPRoute
metadata: {name: forbidden}
spec:
  parentRefs: [{name: edge}]
  rules: [{backendRefs: [{name: closed, namespace: stock, port: 80}, {name: absent, namespace: stock, port: 80}]}]
---
kind: HTTPRoute
metadata: {name: missing}
spec:
  parentRefs: [{name: edge}]
  rules:
  - filters: [{type: RequestMirror, requestMirror: {backendRef: {name: absent, port: 80}}}]
    backendRefs: [{name: cart, port: 80}, {name: cart, port: 3000}]
---
kind: HTTPRoute
metadata: {name: wrong-kind}
spec:
  parentRefs: [{name: edge}]
  rules: [{backendRefs: [{name: alias, port: 80}, {name: cart, group: other.test, port: 80}]}]
