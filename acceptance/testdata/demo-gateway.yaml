apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata:
  name: edge
  namespace: team-a
spec:
  gatewayClassName: gatewright
  listeners:
    - name: http
      protocol: HTTP
      port: 80
