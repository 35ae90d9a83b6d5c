#!/usr/bin/env bash
# Installs the missing packages, and builds the programs into build/bin.
# Usage: scripts/build.sh [--tests] [--preset NAME] [-DOPTION=VALUE...]
set -euo pipefail
cd "$(dirname "$0")/.."
source scripts/packages.sh

packages=("${build_packages[@]}")
preset=release
options=(-DSPOTTER_BUILD_TESTS=OFF)
while [ $# -gt 0 ]; do
  case $1 in
    --tests)
      packages+=("${test_packages[@]}")
      options+=(-DSPOTTER_BUILD_TESTS=ON)
      ;;
    --preset)
      preset=${2:?--preset needs a name}
      shift
      ;;
    -D*) options+=("$1") ;;
    *)
      echo "Usage: $0 [--tests] [--preset NAME] [-DOPTION=VALUE...]" >&2
      exit 2
      ;;
  esac
  shift
done

require_toolchain
install_packages "${packages[@]}"

# A compiler takes up to 1.5 GB, and small boards have more cores than they have room for.
room=$(awk '/^MemTotal/ { print int($2 / 1.5e6) }' /proc/meminfo)
jobs=$((room < 1 ? 1 : room < $(nproc) ? room : $(nproc)))

cmake --preset "$preset" --log-level=WARNING "${options[@]}"
cmake --build --preset "$preset" --parallel "${CMAKE_BUILD_PARALLEL_LEVEL:-$jobs}"
