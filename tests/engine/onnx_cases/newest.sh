#!/usr/bin/env bash
# Runs the node tests of the onnx package on PyPI, which it writes to FOLDER once.
# Usage: newest.sh FOLDER RUNNER LEAST_TO_PASS
set -euo pipefail
here=$(dirname "$0")
folder=$1
if ! cmp -s "$here/requirements.txt" "$folder/written"; then
  rm -rf "$folder"
  if ! { python3 -m venv "$folder/venv" &&
    "$folder/venv/bin/pip" install --quiet --no-compile -r "$here/requirements.txt"; }; then
    echo "The onnx package cannot be installed." >&2
    if [ -n "${CI:-}" ]; then exit 1; else exit 77; fi
  fi
  "$folder/venv/bin/python" -W ignore "$here/write_cases.py" "$folder/node"
  cp "$here/requirements.txt" "$folder/written"
fi
exec "$2" "$folder/node" "$3"
