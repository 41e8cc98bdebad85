# shellcheck shell=bash
# Messages, packages and locks for the project's scripts. Works with the bash 3.2 of macOS.

say() { echo "==> $*" >&2; }
die() { echo "${0##*/}: $*" >&2; exit 1; }
has() { command -v "$1" >/dev/null; }
sha256() { if has sha256sum; then sha256sum "$@"; else shasum -a 256 "$@"; fi; }

# make_scratch leaves in $scratch a folder that goes when the script ends.
make_scratch() {
  scratch=$(mktemp -d)
  trap 'rm -rf "$scratch"' EXIT
}

# need PROGRAM=PACKAGE... installs the Debian package of each program that is missing.
need() {
  local pair missing=() apt=(apt-get -qq -o DPkg::Lock::Timeout=300)
  for pair in "$@"; do has "${pair%=*}" || missing+=("${pair#*=}"); done
  ((${#missing[@]})) || return 0
  if ! has apt-get || ((EUID != 0)); then die "install these packages, and run again: ${missing[*]}"; fi
  say "installing ${missing[*]}"
  "${apt[@]}" update
  DEBIAN_FRONTEND=noninteractive "${apt[@]}" install --no-install-recommends "${missing[@]}" >/dev/null
}

need_node_packages() { need containerd=containerd ip=iproute2 iptables=iptables conntrack=conntrack openssl=openssl; }

# lock FILE HOLDER waits for an exclusive lock, and holds it on descriptor 9.
# The kernel releases it when the script ends, however it ends.
lock() {
  exec 9>>"$1"
  take_lock -n && return
  say "waiting for $2 to finish"
  take_lock
}

unlock() { exec 9>&-; }

# macOS has no flock command, but it has perl.
take_lock() {
  if has flock; then
    flock "$@" 9
  else
    perl -MFcntl=:flock -e 'open(F, ">>&=9") and flock(F, LOCK_EX | (@ARGV ? LOCK_NB : 0)) or exit 1' -- "$@"
  fi
}

# await WHAT COMMAND... retries quietly for two minutes, then fails with the last output.
await() {
  local what=$1 deadline=$((SECONDS + 120)) output
  shift
  until output=$("$@" 2>&1); do
    ((SECONDS < deadline)) || die "gave up waiting for $what: $output"
    sleep 0.5
  done
}
