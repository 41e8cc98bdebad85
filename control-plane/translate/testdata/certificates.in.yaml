kind: Gateway
metadata: {name: edge}
spec:
  gatewayClassName: ours
  listeners:
  - {name: good, port: 443, protocol: HTTPS, hostname: good.test, tls: {certificateRefs: [{name: good}, {name: shared, namespace: vault}]}}
  - {name: half, port: 443, protocol: HTTPS, hostname: half.test, tls: {certificateRefs: [{name: good}, {name: absent}]}}
  - {name: mismatch, port: 443, protocol: HTTPS, hostname: mismatch.test, tls: {certificateRefs: [{name: mismatch}]}}
  - {name: garbage, port: 443, protocol: HTTPS, hostname: garbage.test, tls: {certificateRefs: [{name: garbage}]}}
  - {name: corrupt, port: 443, protocol: HTTPS, hostname: corrupt.test, tls: {certificateRefs: [{name: corrupt}]}}
  - {name: forbidden, port: 443, protocol: HTTPS, hostname: forbidden.test, tls: {certificateRefs: [{name: private, namespace: vault}]}}
  - {name: kind, port: 443, protocol: HTTPS, hostname: kind.test, tls: {certificateRefs: [{name: good, kind: ConfigMap}]}}
  - {name: none, port: 443, protocol: HTTPS, hostname: none.test, tls: {certificateRefs: []}}
  - {name: wide, port: 8443, protocol: HTTPS, hostname: "*.test", tls: {certificateRefs: [{name: good}]}}
  - {name: narrow, port: 8443, protocol: HTTPS, hostname: a.b.test, tls: {certificateRefs: [{name: good}]}}
---
kind: Gateway
metadata: {name: foreign}
spec:
  gatewayClassName: theirs
  listeners:
  - {name: theirs, port: 443, protocol: HTTPS, hostname: theirs.test, tls: {certificateRefs: [{name: unused}]}}
---
kind: Secret
metadata: {name: good}
stringData: {tls.crt: <key good><cert good><cert issuer>, tls.key: <key good>}
---
kind: Secret
metadata: {name: mismatch}
stringData: {tls.crt: <cert good>, tls.key: <key other>}
---
kind: Secret
metadata: {name: garbage}
stringData: {tls.crt: hunter2, tls.key: hunter2}
---
kind: Secret
metadata: {name: corrupt}
stringData: {tls.crt: "<cert good>-----BEGIN CERTIFICATE-----\naHVudGVyMg==\n-----END CERTIFICATE-----\n", tls.key: <key good>}
---
kind: Secret
metadata: {name: unused}
stringData: {tls.crt: <cert unused>, tls.key: <key unused>}
---
kind: Secret
metadata: {name: shared, namespace: vault}
stringData: {tls.crt: <cert shared>, tls.key: <key shared>}
---
kind: Secret
metadata: {name: private, namespace: vault}
stringData: {tls.crt: <cert private>, tls.key: <key private>}
---
kind: ReferenceGrant
metadata: {name: shared, namespace: vault}
spec:
  from: [{group: gateway.networking.k8s.io, kind: Gateway, namespace: shop}]
  to: [{group: "", kind: Secret, name: shared}]
