# The proxy comes from the private registry. The controller's image is on the node already.
gatewright:
  gateway:
    image: registry.test/gatewright/gatewright:private
    service:
      type: ClusterIP
