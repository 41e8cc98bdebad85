gateway:
  metadata:
    name: edge.public
    namespace: team-a
    uid: 0d6f3a52-0000-4000-8000-000000000002
    labels: {app.kubernetes.io/instance: not-copied}
  spec:
    gatewayClassName: mesh
    addresses:
      - value: 192.0.2.10
    infrastructure:
      labels: {team: a}
      annotations: {example.com/owner: a, eks.amazonaws.com/role-arn: denied}
    listeners:
      - {name: web, protocol: HTTPS, port: 443}
      - {name: dns-udp, protocol: UDP, port: 53}
      - {name: dns-tcp, protocol: TCP, port: 53}
global:
  imagePullSecrets: [reg-a, {name: reg-b}]
  imagePullPolicy: Always
  imageRegistry: mirror.example/all
  extraLabels: {cost-centre: "42"}
settings:
  imagePullSecrets: [reg-c, reg-a]
  replicas: 2
  resources:
    requests: {cpu: 250m}
    limits: {memory: 256Mi}
  service: {loadBalancerClass: example.com/internal}
  custom:
    initContainers:
      - name: render
        image: busybox:1.37
        volumeMounts: [{name: config, mountPath: /out}]
    containers:
      - name: proxy
        image: registry.example/proxy:1
        resources:
          requests: {cpu: 100m, memory: 64Mi}
        volumeMounts: [{name: config, mountPath: /etc/proxy}]
      - name: logs
        image: mirror.example/all/logs:2
        imagePullPolicy: IfNotPresent
    volumes:
      - {name: config, emptyDir: {}}
      - {name: rules, image: {reference: "registry.example/rules:3"}}
