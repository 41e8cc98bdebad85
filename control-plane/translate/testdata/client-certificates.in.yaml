kind: Gateway
metadata: {name: edge}
spec:
  gatewayClassName: ours
  tls:
    frontend:
      default: {validation: {caCertificateRefs: [{group: "", kind: ConfigMap, name: staff}, {group: "", kind: Secret, name: robots}]}}
      perPort:
      - {port: 1443, tls: {}}
      - {port: 2443, tls: {validation: {mode: AllowInsecureFallback, caCertificateRefs: [{group: "", kind: ConfigMap, name: staff}, {group: "", kind: ConfigMap, name: absent}]}}}
      - {port: 3443, tls: {validation: {mode: AllowInsecureFallback, caCertificateRefs: [{group: "", kind: Service, name: staff}, {group: "", kind: ConfigMap, name: staff, namespace: vault}]}}}
  listeners:
  - {name: strict, port: 443, protocol: HTTPS, hostname: strict.test, tls: {certificateRefs: [{name: site}]}}
  - {name: open, port: 1443, protocol: HTTPS, hostname: open.test, tls: {certificateRefs: [{name: site}]}}
  - {name: lenient, port: 2443, protocol: HTTPS, hostname: lenient.test, tls: {certificateRefs: [{name: site}]}}
  - {name: broken, port: 3443, protocol: HTTPS, hostname: broken.test, tls: {certificateRefs: [{name: site}]}}
  - {name: plain, port: 80, protocol: HTTP}
---
kind: Secret
metadata: {name: site}
stringData: {tls.crt: <cert site>, tls.key: <key site>}
---
kind: ConfigMap
metadata: {name: staff}
data: {ca.crt: <cert staff>}
---
kind: Secret
metadata: {name: robots}
stringData: {ca.crt: <cert robots><key robots>}
