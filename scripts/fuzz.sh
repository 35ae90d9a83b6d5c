#!/usr/bin/env bash
# Fuzzes with libFuzzer, under ASan and UBSan: `request` is the path from a serialized request to
# the network's input, and `loader` the model loader and the operators. Without a name it runs both,
# each for SECONDS. A finding is left in build-fuzz/: fix it, and keep it as a test in tests/engine/.
# Usage: scripts/fuzz.sh [request|loader] SECONDS [LIBFUZZER_OPTION...]
set -euo pipefail
targets=(request loader)
if [[ ${1-} =~ ^(request|loader)$ ]]; then
  targets=("$1")
  shift
fi
seconds=${1:?Usage: $0 [request|loader] SECONDS [LIBFUZZER_OPTION...]}
cd "$(dirname "$0")/.."
source scripts/packages.sh
install_packages "${build_packages[@]}" "${test_packages[@]}" clang-22 libclang-rt-22-dev

cmake --preset fuzz --log-level=WARNING -DCMAKE_CXX_FLAGS="$(clang_with_gcc)"
for target in "${targets[@]}"; do
  cmake --build build-fuzz --target "fuzz_$target"
  corpus=build-fuzz/corpus-$target
  mkdir -p "$corpus"
  max_bytes=32000
  if [ "$target" = loader ]; then
    max_bytes=8000
    cases=build-fuzz/onnx-cases
    tests/engine/onnx_cases/newest.sh $cases true 0
    $cases/venv/bin/python tests/engine/fuzz/write_seeds.py $cases/venv/node "$corpus"
  fi
  "build-fuzz/bin/fuzz_$target" "$corpus" -max_total_time="$seconds" -max_len=$max_bytes \
    -timeout=10 -artifact_prefix="build-fuzz/$target-" "${@:2}"
done
