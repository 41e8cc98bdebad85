kind: Gateway
metadata: {name: edge}
spec:
  gatewayClassName: ours
  tls: {backend: {clientCertificateRef: {name: client}}}
  listeners: [{name: web, port: 80, protocol: HTTP}]
---
kind: Gateway
metadata: {name: second}
spec:
  gatewayClassName: ours
  tls: {backend: {clientCertificateRef: {name: absent}}}
  listeners: [{name: web, port: 80, protocol: HTTP}]
---
kind: Secret
metadata: {name: client}
stringData: {tls.crt: <cert client>, tls.key: <key client>}
---
kind: ConfigMap
metadata: {name: inner}
data: {ca.crt: <cert inner>}
---
kind: ConfigMap
metadata: {name: empty}
---
kind: Service
metadata: {name: cart}
spec:
  ports: [{name: a, port: 1}, {name: b, port: 2}]
---
kind: Service
metadata: {name: broken}
spec:
  ports: [{port: 80}]
---
kind: Service
metadata: {name: odd}
spec:
  ports: [{port: 80}]
---
kind: Service
metadata: {name: unrouted}
spec:
  ports: [{port: 80}]
---
kind: HTTPRoute
metadata: {name: all}
spec:
  parentRefs: [{name: edge}]
  rules: [{backendRefs: [{name: cart, port: 1}, {name: cart, port: 2}, {name: broken, port: 80}, {name: odd, port: 80}]}]
---
kind: HTTPRoute
metadata: {name: one}
spec:
  parentRefs: [{name: second}]
  rules: [{backendRefs: [{name: cart, port: 1}]}]
---
kind: BackendTLSPolicy
metadata: {name: z-older, creationTimestamp: "2025-01-01T00:00:00Z"}
spec:
  targetRefs: [{group: "", kind: Service, name: cart}]
  validation: {hostname: inner.test, caCertificateRefs: [{group: "", kind: ConfigMap, name: inner}], subjectAltNames: [{type: Hostname, hostname: a.test}, {type: URI, uri: "spiffe://test/cart"}]}
---
kind: BackendTLSPolicy
metadata: {name: a-newer, creationTimestamp: "2025-02-01T00:00:00Z"}
spec:
  targetRefs: [{group: "", kind: Service, name: cart}]
  validation: {hostname: inner.test, wellKnownCACertificates: System}
---
kind: BackendTLSPolicy
metadata: {name: one-port}
spec:
  targetRefs: [{group: "", kind: Service, name: cart, sectionName: b}]
  validation: {hostname: inner.test, wellKnownCACertificates: System}
---
kind: BackendTLSPolicy
metadata: {name: no-such-port}
spec:
  targetRefs: [{group: "", kind: Service, name: broken, sectionName: c}]
  validation: {hostname: inner.test, wellKnownCACertificates: System}
---
kind: BackendTLSPolicy
metadata: {name: broken}
spec:
  targetRefs: [{group: "", kind: Service, name: broken}]
  validation: {hostname: inner.test, caCertificateRefs: [{group: "", kind: ConfigMap, name: empty}, {group: "", kind: Pod, name: inner}]}
---
kind: BackendTLSPolicy
metadata: {name: odd}
spec:
  targetRefs: [{group: "", kind: Service, name: odd}]
  validation: {hostname: inner.test, wellKnownCACertificates: other.test/roots}
---
kind: BackendTLSPolicy
metadata: {name: unrouted}
spec:
  targetRefs: [{group: "", kind: Service, name: unrouted}]
  validation: {hostname: inner.test, caCertificateRefs: [{group: "", kind: ConfigMap, name: never-fetched}]}
