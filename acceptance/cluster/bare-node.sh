# shellcheck shell=bash
# The launcher that needs no Docker, read by `launch`.
#
# The node runs as plain processes in network, mount and PID namespaces of its own, with no
# uplink, so nothing leaves the machine and every process ends with the command. The command
# runs in there too: it reaches pod and Service addresses, and `ctr -n k8s.io` reaches the node.

need_node_packages

NODE_PREFIX=$("$ROOT/hack/tool" node)
export NODE_PREFIX NODE_CGROUP=gatewright-$$

run_in_cluster() {
  mkdir "$CLUSTER_STATE/logs"
  setpriv --pdeathsig KILL unshare --net --mount --pid --ipc --uts --mount-proc --kill-child \
    "$ROOT/acceptance/cluster/bare-node-init" "$@" <&0 9>&- &
  wait $!
}

remove_cluster() {
  local node
  # The end of unshare ends process 1 of the namespace, and the kernel then ends the rest.
  for node in $(jobs -pr); do
    kill -KILL "$node"
    wait "$node" 2>/dev/null
  done
  if (($1 > 0 && $1 < 128)); then
    rm -rf "$ROOT/dist/logs"
    cp -R "$CLUSTER_STATE/logs" "$ROOT/dist/logs" && say "the node's logs are in dist/logs"
  fi
  await "the pods' cgroups to empty" \
    find /sys/fs/cgroup -depth -type d \( -name "$NODE_CGROUP" -o -path "*/$NODE_CGROUP/*" \) -delete
}
