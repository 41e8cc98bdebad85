# shellcheck shell=bash
# The kind launcher, read by `launch`. KIND_NODE_IMAGE overrides kind's own node image.
#
# The registry runs inside the node and is published on a loopback port, because on
# Docker Desktop the node and the host cannot reach each other's addresses.

kind=$("$ROOT/hack/tool" kind)
name=gatewright-$RANDOM$RANDOM
export KIND_EXPERIMENTAL_PROVIDER=docker

run_in_cluster() {
  local node=$name-control-plane
  "$kind" create cluster --name "$name" --config "$ROOT/acceptance/cluster/kind.yaml" --kubeconfig "$KUBECONFIG" \
    --wait 3m ${KIND_NODE_IMAGE:+--image "$KIND_NODE_IMAGE"}
  "$kind" load image-archive --name "$name" "$ROOT/dist/image.tar"

  docker cp "$CLUSTER_STATE/certs.d" "$node:/etc/containerd/" >/dev/null
  docker cp "$ROOT/dist/cluster/bin/registry" "$node:/usr/local/bin/registry" >/dev/null
  docker exec --detach --env REGISTRY_USERNAME --env REGISTRY_PASSWORD "$node" /usr/local/bin/registry -listen :5000
  REGISTRY_ENDPOINT=$(docker port "$node" 5000/tcp)
  export REGISTRY_ENDPOINT
  "$@" 9>&-
}

remove_cluster() { "$kind" delete cluster --quiet --name "$name" --kubeconfig "$KUBECONFIG"; }
