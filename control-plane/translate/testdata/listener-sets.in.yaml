kind: Gateway
metadata: {name: edge}
spec:
  gatewayClassName: ours
  allowedListeners: {namespaces: {from: Same}}
  listeners:
  - {name: main, port: 80, protocol: HTTP, hostname: main.test}
status: {conditions: [{type: Programmed, status: "True", reason: Any, message: "", lastTransitionTime: null}]}
---
# The TCP listener loses to the Gateway, and so takes no sibling with it.
kind: ListenerSet
metadata: {name: z-older, creationTimestamp: "2025-01-01T00:00:00Z"}
spec:
  parentRef: {name: edge}
  listeners:
  - {name: blog, port: 80, protocol: HTTP, hostname: blog.test}
  - {name: main, port: 80, protocol: HTTP, hostname: main.test}
  - {name: raw, port: 80, protocol: TCP}
---
kind: ListenerSet
metadata: {name: a-newer, creationTimestamp: "2025-02-01T00:00:00Z"}
spec:
  parentRef: {name: edge}
  listeners:
  - {name: blog, port: 80, protocol: HTTP, hostname: blog.test}
---
# A grant to the Gateway is not one to its ListenerSets.
kind: ListenerSet
metadata: {name: ungranted}
spec:
  parentRef: {name: edge}
  listeners:
  - {name: safe, port: 443, protocol: HTTPS, hostname: safe.test, tls: {certificateRefs: [{name: site, namespace: vault}]}}
---
kind: ReferenceGrant
metadata: {name: site, namespace: vault}
spec:
  from: [{group: gateway.networking.k8s.io, kind: Gateway, namespace: shop}]
  to: [{group: "", kind: Secret}]
---
kind: ListenerSet
metadata: {name: outsider, namespace: guest}
spec:
  parentRef: {name: edge, namespace: shop}
  listeners:
  - {name: guest, port: 80, protocol: HTTP, hostname: guest.test}
---
kind: ListenerSet
metadata: {name: orphan}
spec:
  parentRef: {name: absent}
  listeners:
  - {name: orphan, port: 80, protocol: HTTP, hostname: orphan.test}
---
kind: HTTPRoute
metadata: {name: blog}
spec:
  parentRefs: [{kind: ListenerSet, name: z-older, sectionName: blog}, {name: edge, sectionName: blog}, {kind: ListenerSet, name: outsider, namespace: guest}]
---
kind: Gateway
metadata: {name: starting}
spec:
  gatewayClassName: ours
  allowedListeners: {namespaces: {from: All}}
  listeners:
  - {name: main, port: 80, protocol: HTTP, hostname: main.test}
---
kind: ListenerSet
metadata: {name: waiting}
spec:
  parentRef: {name: starting}
  listeners:
  - {name: waiting, port: 81, protocol: HTTP, hostname: waiting.test}
---
kind: Gateway
metadata: {name: rejected}
spec:
  gatewayClassName: ours
  allowedListeners: {namespaces: {from: All}}
  listeners:
  - {name: main, port: 80, protocol: HTTP, hostname: main.test}
status: {conditions: [{type: Accepted, status: "False", reason: Any, message: "", lastTransitionTime: null}]}
---
kind: ListenerSet
metadata: {name: stranded}
spec:
  parentRef: {name: rejected}
  listeners:
  - {name: stranded, port: 80, protocol: HTTP, hostname: stranded.test}
