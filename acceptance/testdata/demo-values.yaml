# A stand-in for a mesh's proxy, with an init container. Both images are in the private registry.
gatewright:
  gateway:
    dataplane: custom
    service:
      type: ClusterIP
    custom:
      initContainers:
        - name: setup
          image: registry.test/standin/init:v1
      containers:
        - name: proxy
          image: registry.test/standin/server:v1
          readinessProbe:
            httpGet: {path: /, port: 80}
            periodSeconds: 1
