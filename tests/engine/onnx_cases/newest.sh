#!/usr/bin/env bash
# Runs the node tests of the onnx package on PyPI, which it writes to FOLDER once.
# Usage: newest.sh FOLDER RUNNER LEAST_TO_PASS
set -euo pipefail
here=$(dirname "$0")
# shellcheck source=tests/support/venv.sh
source "$here/../../support/venv.sh"
venv=$1/venv
prepare_venv "$venv" "$here/requirements.txt"
if [ ! -d "$venv/node" ]; then
  rm -rf "$venv/partial"
  "$venv/bin/python" -W ignore "$here/write_cases.py" "$venv/partial"
  mv "$venv/partial" "$venv/node"
fi
exec "$2" "$venv/node" "$3"
