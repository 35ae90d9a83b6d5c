#!/usr/bin/env bash
# Builds Spotter and runs its tests. --full adds the sanitizers, the Arm build under emulation,
# fresh exports from PyTorch, the training recipe, and fresh installs of the Python client.
# Tests that read outside data are skipped unless SPOTTER_TEST_DATA names its folder.
# Usage: scripts/test.sh [--full] [-DOPTION=VALUE...]
set -euo pipefail
if [ -n "${SPOTTER_TEST_DATA:-}" ]; then
  SPOTTER_TEST_DATA=$(realpath "$SPOTTER_TEST_DATA")
fi
cd "$(dirname "$0")/.."

presets=(release)
full=false
options=()
for argument in "$@"; do
  case $argument in
    --full) full=true presets=(release asan tsan) ;;
    -D*) options+=("$argument") ;;
    *)
      echo "Usage: $0 [--full] [-DOPTION=VALUE...]" >&2
      exit 2
      ;;
  esac
done

for preset in "${presets[@]}"; do
  scripts/build.sh --tests --preset "$preset" "${options[@]}"
  ctest --preset "$preset" --parallel "$(nproc)"
done
if $full; then
  scripts/test_arm.sh
  scripts/test_exports.sh
  models/training/test.sh
  tests/python/installs.sh build
fi
