#!/usr/bin/env bash
# Fuzzes the model loader and the operators with libFuzzer, under ASan and UBSan. A finding is left
# in build-fuzz/: fix it, and keep its graph as a test in tests/engine/.
# Usage: scripts/fuzz.sh SECONDS [LIBFUZZER_OPTION...]
set -euo pipefail
seconds=${1:?Usage: $0 SECONDS [LIBFUZZER_OPTION...]}
cd "$(dirname "$0")/.."
source scripts/packages.sh
install_packages "${build_packages[@]}" "${test_packages[@]}" clang libclang-rt-14-dev

cmake --preset fuzz --log-level=WARNING
cmake --build build-fuzz --target fuzz_loader
cases=build-fuzz/onnx-cases
tests/engine/onnx_cases/newest.sh $cases true 0
$cases/venv/bin/python tests/engine/fuzz/write_seeds.py $cases/node build-fuzz/corpus
build-fuzz/bin/fuzz_loader build-fuzz/corpus -max_total_time="$seconds" -max_len=8000 -timeout=10 \
  -artifact_prefix=build-fuzz/ "${@:2}"
