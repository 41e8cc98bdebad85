kind: Gateway
metadata: {name: edge}
spec:
  gatewayClassName: ours
  listeners:
  - {name: twin-a, port: 80, protocol: HTTP, hostname: twin.test}
  - {name: twin-b, port: 80, protocol: HTTP, hostname: twin.test}
  - {name: mixed-a, port: 81, protocol: HTTP}
  - {name: mixed-b, port: 81, protocol: TCP}
  - {name: reserved, port: 19000, protocol: HTTP}
  - {name: unknown, port: 82, protocol: other.test/Gopher}
  - {name: kinds, port: 83, protocol: HTTP, allowedRoutes: {kinds: [{kind: TCPRoute}, {kind: HTTPRoute}]}}
  - {name: selector, port: 84, protocol: HTTP, allowedRoutes: {namespaces: {from: Selector, selector: {matchLabels: {"no spaces": a}}}}}
---
# Attachment does not depend on whether the listener is valid.
kind: HTTPRoute
metadata: {name: counted}
spec:
  parentRefs: [{name: edge, sectionName: twin-a}]
