#!/bin/sh
# Installs a build, then builds and runs a user's project against it.
# Usage: check.sh BUILD_FOLDER [CMAKE_OPTION...]
set -eu

folder=$(mktemp -d)
trap 'rm -r "$folder"' EXIT
cmake --install "$1" --prefix "$folder/prefix"
shift
cmake -S "$(dirname "$0")" -B "$folder/build" -G Ninja -DCMAKE_PREFIX_PATH="$folder/prefix" "$@"
cmake --build "$folder/build"
"$folder/build/user"
"$folder/prefix/bin/spotter-model" --version
