kind: Gateway
metadata: {name: edge}
spec:
  gatewayClassName: ours
  listeners: [{name: web, port: 80, protocol: HTTP}]
---
kind: Service
metadata: {name: orders}
spec:
  ports: [{name: rpc, port: 9000, appProtocol: kubernetes.io/h2c}, {name: ws, port: 9001, appProtocol: kubernetes.io/ws}]
---
kind: GRPCRoute
metadata: {name: orders}
spec:
  parentRefs: [{name: edge}]
  rules:
  - matches:
    - method: {service: .shop.Orders, method: Place}
    - method: {service: shop.Orders}
    - method: {method: Ping}
    - method: {type: RegularExpression, service: '^shop\..*$', method: "^Get|^List"}
    - headers: [{name: Region, value: north}]
    filters: [{type: RequestHeaderModifier, requestHeaderModifier: {add: [{name: via, value: edge}]}}]
    backendRefs: [{name: orders, port: 9000}, {name: orders, port: 9001}]
  - matches: [{method: {type: RegularExpression, service: "a)(b"}}]
