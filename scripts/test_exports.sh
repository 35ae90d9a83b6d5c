#!/usr/bin/env bash
# Exports detectors from PyTorch, and checks that Spotter serves each as its publisher does.
# Usage: scripts/test_exports.sh [NAME...]
set -euo pipefail
cd "$(dirname "$0")/.."
source scripts/packages.sh
install_packages "${export_packages[@]}"
scripts/build.sh

venv=build/exports-venv
python3 -m venv $venv
$venv/bin/pip install --quiet --disable-pip-version-check -r tests/exports/requirements.txt
# Offline, ultralytics neither reports its use nor installs anything.
PYTHONPATH=tests/bench YOLO_OFFLINE=true YOLO_VERBOSE=false $venv/bin/python tests/exports/check.py "$@"
