#!/bin/sh
# Installs a build, then builds and runs a user's project against it.
# Usage: check.sh BUILD_FOLDER [CMAKE_OPTION...]
set -eu

here=$(dirname "$0")
folder=$(mktemp -d)
server=
trap '[ -z "$server" ] || { kill "$server" && wait "$server"; }; rm -r "$folder"' EXIT
cmake --install "$1" --prefix "$folder/prefix"
shift
cmake -S "$here" -B "$folder/build" -G Ninja -DCMAKE_PREFIX_PATH="$folder/prefix" "$@"
cmake --build "$folder/build"
"$folder/build/user"
"$folder/prefix/bin/spotter-model" --version
[ -e "$folder/build/clients.h" ] || exit 0  # The build has no client.

: > "$folder/log"
"$folder/prefix/bin/spotter-server" --grpc 127.0.0.1:0 --http 127.0.0.1:0 2>> "$folder/log" &
server=$!
until address=$(grep -oP 'ready: grpc \K[^,]+(?=,)' "$folder/log"); do
  kill -0 "$server"
  sleep 0.05
done
"$folder/build/app" "$address" < "$here/../../docs/images/astronaut.jpg" > "$folder/out"
grep '^person 0\.' "$folder/out"
grep -x 'frame 2: 0' "$folder/out"

# The installed command finds its module.
if [ -n "$(find "$folder/prefix" -name video.so)" ]; then
  printf 'P5\n4 1\n255\ngrey' > "$folder/grey.pgm"
  "$folder/prefix/bin/spotter" detect --server "$address" "$folder/grey.pgm"
fi
