# helm dependency update examples/mesh-chart
# helm install mesh examples/mesh-chart --namespace mesh --create-namespace -f my-values.yaml
# No image is published: push one with "make push", and name it in gatewright.image.repository.

# Helm hands "global" to every dependency, so these reach Gatewright's controller
# and every Gateway's pods. Keys that only the mesh knows may sit beside them.
global:
  imagePullSecrets: []
  imagePullPolicy: ""
  imageRegistry: ""
  extraLabels: {}
  openshift:
    enabled: false

# All of Gatewright's other values go under its name.
gatewright:
  enabled: true
  # gatewayClass:
  #   name: mesh
  # gateway:
  #   dataplane: custom
  #   custom:
  #     containers:
  #       - name: proxy
  #         image: registry.example/mesh/proxy:1.0
