kind: Gateway
metadata: {name: edge}
spec:
  gatewayClassName: ours
  listeners:
  - {name: pass, port: 443, protocol: TLS, hostname: "*.db.test", tls: {mode: Passthrough}}
  - {name: end, port: 443, protocol: TLS, hostname: mq.test, tls: {certificateRefs: [{name: mq}]}}
  - {name: tcp, port: 53, protocol: TCP}
  - {name: udp, port: 53, protocol: UDP}
---
kind: Secret
metadata: {name: mq}
stringData: {tls.crt: <cert mq>, tls.key: <key mq>}
---
kind: Service
metadata: {name: dns}
spec:
  ports: [{name: t, port: 53}, {name: u, port: 53, protocol: UDP}, {name: admin, port: 8080}]
---
kind: EndpointSlice
metadata: {name: dns-1, labels: {kubernetes.io/service-name: dns}}
addressType: IPv4
ports: [{name: t, port: 1053}, {name: u, port: 2053, protocol: UDP}]
endpoints:
- addresses: [10.0.0.1]
---
kind: TLSRoute
metadata: {name: secure}
spec:
  parentRefs: [{name: edge}]
  hostnames: [a.db.test, mq.test]
  rules: [{backendRefs: [{name: dns, port: 53}]}]
---
kind: TCPRoute
metadata: {name: tcp}
spec:
  parentRefs: [{name: edge}]
  rules: [{backendRefs: [{name: dns, port: 53}]}, {backendRefs: [{name: dns, port: 8080}]}]
---
kind: UDPRoute
metadata: {name: udp}
spec:
  parentRefs: [{name: edge}]
  rules: [{backendRefs: [{name: dns, port: 53}, {name: dns, port: 8080}]}]
