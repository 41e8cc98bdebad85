# No UID, so no owner reference; no listener that is served, so no Service.
gateway:
  metadata: {name: edge, namespace: team-a}
  spec:
    gatewayClassName: mesh
    listeners:
      - {name: quic, protocol: example.com/quic, port: 443}
global:
  openshift: {enabled: true}
settings:
  custom:
    containers:
      - name: proxy
        image: registry.example/proxy:1
        securityContext: {runAsUser: 101, runAsGroup: 101}
