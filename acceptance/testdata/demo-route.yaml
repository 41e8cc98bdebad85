apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata:
  name: shop
  namespace: team-a
spec:
  parentRefs:
    - name: edge
  rules:
    - matches:
        - path: {value: /shop}
      backendRefs:
        - {name: shop, port: 8080}
---
apiVersion: v1
kind: Service
metadata:
  name: shop
  namespace: team-a
spec:
  selector: {app: shop}
  ports:
    - port: 8080
---
apiVersion: v1
kind: Pod
metadata:
  name: shop
  namespace: team-a
  labels: {app: shop}
spec:
  imagePullSecrets:
    - name: registry-login
  containers:
    - name: shop
      image: registry.test/standin/backend:v1
