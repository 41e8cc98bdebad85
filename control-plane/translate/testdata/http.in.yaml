kind: Gateway
metadata: {name: edge}
spec:
  gatewayClassName: ours
  listeners: [{name: web, port: 80, protocol: HTTP}]
---
kind: Service
metadata: {name: cart}
spec:
  ports: [{port: 80}]
---
kind: Service
metadata: {name: shadow}
spec:
  ports: [{port: 80}]
---
kind: HTTPRoute
metadata: {name: matches, creationTimestamp: "2025-06-01T00:00:00Z"}
spec:
  parentRefs: [{name: edge}]
  hostnames: [shop.test]
  rules:
  - name: everything
    matches:
    - path: {value: /cart/}
      method: POST
      headers: [{name: X-Tier, value: gold}, {name: x-tier, value: ignored}, {name: X-Id, type: RegularExpression, value: "[0-9]+"}]
      queryParams: [{name: q, value: a}, {name: Q, value: b}, {name: q, value: ignored}]
    - path: {type: Exact, value: /checkout/}
    - path: {type: RegularExpression, value: "/items/[a-z]+"}
    - {}
    timeouts: {request: 1m30s, backendRequest: 500ms}
    backendRefs: [{name: cart, port: 80, weight: 3}, {name: shadow, port: 80, weight: 0}]
  - name: no-backends
---
kind: HTTPRoute
metadata: {name: filters}
spec:
  parentRefs: [{name: edge}]
  rules:
  - filters:
    - type: RequestHeaderModifier
      requestHeaderModifier: {set: [{name: A, value: "1"}, {name: a, value: ignored}], add: [{name: B, value: "2"}], remove: [C]}
    - {type: URLRewrite, urlRewrite: {hostname: inner.test, path: {type: ReplacePrefixMatch, replacePrefixMatch: ""}}}
    - {type: RequestMirror, requestMirror: {backendRef: {name: shadow, port: 80}}}
    - {type: RequestMirror, requestMirror: {backendRef: {name: shadow, port: 80}, percent: 20}}
    - {type: RequestMirror, requestMirror: {backendRef: {name: shadow, port: 80}, fraction: {numerator: 1, denominator: 8}}}
    - {type: CORS, cors: {allowOrigins: ["https://*.shop.test"], allowMethods: ["*"], allowHeaders: [X-A], exposeHeaders: [X-B], allowCredentials: true}}
    backendRefs:
    - {name: cart, port: 80, filters: [{type: ResponseHeaderModifier, responseHeaderModifier: {remove: [Server]}}]}
  - filters: [{type: RequestRedirect, requestRedirect: {}}]
  - filters:
    - {type: RequestRedirect, requestRedirect: {scheme: https, hostname: new.test, port: 8443, statusCode: 308, path: {type: ReplaceFullPath, replaceFullPath: /a%20b}}}
