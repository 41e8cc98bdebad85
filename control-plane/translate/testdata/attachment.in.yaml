kind: Gateway
metadata: {name: edge}
spec:
  gatewayClassName: ours
  listeners:
  - {name: wild, port: 80, protocol: HTTP, hostname: "*.shop.test"}
  - {name: exact, port: 80, protocol: HTTP, hostname: www.shop.test, allowedRoutes: {namespaces: {from: All}}}
  - name: partners
    port: 8080
    protocol: HTTP
    allowedRoutes: {namespaces: {from: Selector, selector: {matchExpressions: [{key: tier, operator: NotIn, values: [guest]}]}}}
---
kind: Gateway
metadata: {name: foreign}
spec:
  gatewayClassName: theirs
  listeners: [{name: web, port: 80, protocol: HTTP}]
---
kind: Namespace
metadata: {name: partner}
---
kind: Namespace
metadata: {name: guest, labels: {tier: guest}}
---
kind: HTTPRoute
metadata: {name: narrowed}
spec:
  parentRefs: [{name: edge, port: 80}]
  hostnames: ["*.test", a.b.shop.test, shop.test, notshop.test]
---
# Counted once on each listener.
kind: HTTPRoute
metadata: {name: twice}
spec:
  parentRefs: [{name: edge, sectionName: wild}, {name: edge, namespace: shop, port: 80}]
---
kind: HTTPRoute
metadata: {name: wrong-host}
spec:
  parentRefs: [{name: edge, sectionName: wild}]
  hostnames: [shop.test]
---
kind: HTTPRoute
metadata: {name: wrong-section}
spec:
  parentRefs: [{name: edge, sectionName: wild, port: 8080}]
---
kind: TCPRoute
metadata: {name: wrong-kind}
spec:
  parentRefs: [{name: edge}]
---
kind: HTTPRoute
metadata: {name: visitor, namespace: partner}
spec:
  parentRefs: [{name: edge, namespace: shop, sectionName: partners}]
---
kind: HTTPRoute
metadata: {name: visitor, namespace: guest}
spec:
  parentRefs: [{name: edge, namespace: shop, sectionName: partners}]
---
kind: HTTPRoute
metadata: {name: visitor, namespace: unknown}
spec:
  parentRefs: [{name: edge, namespace: shop, sectionName: partners}]
---
kind: HTTPRoute
metadata: {name: not-ours}
spec:
  parentRefs: [{name: foreign}, {name: absent}, {name: edge, group: "", kind: Service}, {name: edge, group: other.test, kind: Gateway}]
