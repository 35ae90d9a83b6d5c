#!/usr/bin/env bash
# Runs NVIDIA's perf_analyzer, which it first installs into build/. It needs Debian's libb64-0d.
# Usage: perf_analyzer.sh [OPTION...]
set -euo pipefail
bench=$(dirname "$(realpath "$0")")
# shellcheck source=tests/support/venv.sh
source "$bench/../support/venv.sh"
venv=$bench/../../build/venv-perf-analyzer
PIP_NO_DEPS=1 prepare_venv "$venv" "$bench/perf_analyzer.txt" >&2
LD_LIBRARY_PATH=$(echo "$venv"/lib/*/site-packages/nvidia/cuda_runtime/lib) \
  exec "$venv/bin/perf_analyzer" "$@"
