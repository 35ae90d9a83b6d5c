#!/usr/bin/env bash
# Builds the Dockerfile's images with Buildah, which needs no container engine, and runs them.
# Run it as root. BASE is a Debian 12 image, and further arguments go to `buildah build`.
# Usage: scripts/test_image.sh [BASE [BUILD_OPTION...]]
set -euo pipefail
cd "$(dirname "$0")/.."
source scripts/packages.sh
install_packages buildah curl
export BUILDAH_ISOLATION=chroot

options=(--layers --format docker ${1:+--build-arg "BASE=$1"} "${@:2}")
for target in server tools opencl; do
  buildah build "${options[@]}" --target $target --tag localhost/spotter-test:$target .
done

containers=()
clean_up() {
  jobs -p | xargs -r kill
  wait
  buildah rm "${containers[@]}" > /dev/null
}
trap clean_up EXIT
fail() {
  echo "$0: $*" >&2
  exit 1
}
setting() { buildah inspect --type image --format "{{$2}}" "localhost/spotter-test:$1"; }

# Sets `run` to a command that runs programs in the image as its user, with its variables, and with
# its files read-only. The network is this machine's.
enter() {
  containers+=("$(buildah from --pull-never "localhost/spotter-test:$1")")
  files=$(buildah mount "${containers[-1]}")
  mkdir -p "$files"/{dev,proc}
  local variables
  read -ra variables <<< "$(setting "$1" 'range .Docker.Config.Env}}{{.}} {{end')"
  # shellcheck disable=SC2016
  run=(unshare --mount sh -ec '
    mount --bind -o ro "$0" "$0"; mount --rbind /dev "$0/dev"; mount -t proc proc "$0/proc"; exec "$@"' "$files"
    env -i "${variables[@]}" /usr/sbin/chroot --userspec "$(setting "$1" .Docker.Config.User)" "$files")
  echo "$1: $(du -sm --apparent-size "$files" | cut -f1) MiB"
}

enter tools
install -D -m 644 -t "$files/data" docs/images/astronaut.jpg
client=("${run[@]}" "$(setting tools 'index .Docker.Config.Entrypoint 0')")

for target in server opencl; do
  enter $target
  [[ ${run[*]} == *"SPOTTER_GRPC=0.0.0.0:50051 SPOTTER_HTTP=0.0.0.0:8080"* ]] ||
    fail "other containers could not reach it"
  # The test itself keeps to loopback.
  run=("${run[@]/=0.0.0.0:/=127.0.0.11:}")
  health_check=("${run[@]}" sh -c "$(setting $target 'index .Docker.Config.Healthcheck.Test 1')")
  ! "${health_check[@]}" 2> /dev/null || fail "the health check passes with no server"

  started=$(date +%s%3N)
  "${run[@]}" "$(setting $target 'index .Docker.Config.Entrypoint 0')" &
  server=$!
  until curl --silent --fail --noproxy '*' --output /dev/null http://127.0.0.11:8080/readyz; do
    kill -0 $server
    sleep 0.01
  done
  echo "$target: ready in $(($(date +%s%3N) - started)) ms"

  "${health_check[@]}"
  [ "$(stat --format %u /proc/$server)" != 0 ] || fail "it runs as root"
  grep -q '^[^ ]* / [^ ]* ro,' /proc/$server/mounts || fail "its root is writable"
  "${client[@]}" detect --server 127.0.0.11:50051 /data/astronaut.jpg | grep person
  kill $server
  wait $server

  if [ $target = server ] && [ "$(du -sb "$files" | cut -f1)" -gt 100000000 ]; then
    fail "the image is over 100 MB"
  fi
done
