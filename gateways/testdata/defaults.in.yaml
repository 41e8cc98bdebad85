# The least that gives a pod.
gateway:
  metadata: {name: edge, namespace: team-a, uid: 0d6f3a52-0000-4000-8000-000000000001}
  spec:
    gatewayClassName: mesh
    listeners:
      - {name: http, protocol: HTTP, port: 80}
settings:
  custom:
    containers:
      - {name: proxy, image: "registry.example/proxy:1"}
