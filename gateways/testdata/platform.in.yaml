gateway:
  metadata: {name: edge, namespace: team-a, uid: 0d6f3a52-0000-4000-8000-000000000004}
  spec:
    gatewayClassName: mesh
    listeners:
      - {name: dns-udp, protocol: UDP, port: 53}
      - {name: dns-tcp, protocol: TCP, port: 53}
global: {imageRegistry: mirror.example, imagePullPolicy: Always}
settings:
  custom:
    containers: [{name: proxy, image: "proxy:1"}]
  autoscaling:
    minReplicas: 2
    maxReplicas: 9
    targetCPUUtilizationPercentage: 70
    targetMemoryUtilizationPercentage: 90
    behavior: {scaleDown: {stabilizationWindowSeconds: 600}}
    labels: {for: autoscaler}
  podDisruptionBudget: {enabled: true, unhealthyPodEvictionPolicy: AlwaysAllow, labels: {for: budget}}
  strategy: {rollingUpdate: {maxUnavailable: 0}}
  nodeSelector: {pool: edge}
  tolerations: [{key: edge, operator: Exists}]
  affinity:
    podAntiAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
        - {topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: db}}}
  topologySpreadConstraints:
    - {maxSkew: 1, topologyKey: topology.kubernetes.io/zone, whenUnsatisfiable: ScheduleAnyway}
    - {maxSkew: 2, topologyKey: rack, whenUnsatisfiable: DoNotSchedule, labelSelector: {matchLabels: {for: pod}}}
  priorityClassName: edge
  podLabels: {for: pod}
  podAnnotations: {sidecar.istio.io/inject: "false"}
  deployment: {labels: {for: deployment}}
  serviceAccount: {annotations: {iam.gke.io/gcp-service-account: edge@example.com}}
  service:
    annotations: {example.com/internal: "true"}
    loadBalancerSourceRanges: [10.0.0.0/8]
    allocateLoadBalancerNodePorts: false
    externalTrafficPolicy: Local
    internalTrafficPolicy: Local
    healthCheckNodePort: 30001
    ipFamilies: [IPv6, IPv4]
    nodePorts: [{port: 53, protocol: UDP, nodePort: 30053}, {port: 443, nodePort: 30443}]
  overlays:
    - kind: Deployment
      patch:
        spec:
          template:
            spec:
              containers: [{name: logs, image: "registry.example/logs:2"}]
    - {kind: HorizontalPodAutoscaler, patch: {spec: {maxReplicas: 12}}}
