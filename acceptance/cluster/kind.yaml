apiVersion: kind.x-k8s.io/v1alpha4
kind: Cluster
nodes:
  - role: control-plane
    extraPortMappings:
      - {containerPort: 5000, listenAddress: 127.0.0.1}
containerdConfigPatches:
  - |
    [plugins."io.containerd.grpc.v1.cri".registry]
      config_path = "/etc/containerd/certs.d"
kubeadmConfigPatches:
  # The kubelet's own rate limit would fail parallel pulls for a reason that no test is about.
  - |
    kind: KubeletConfiguration
    registryPullQPS: 0
