#!/usr/bin/env bash
# Tests the training recipe on the CPU, up to serving a model that it has trained.
set -euo pipefail
cd "$(dirname "$0")/../.."
source scripts/packages.sh
install_packages "${export_packages[@]}"
scripts/build.sh

# The tests of exports need the same PyTorch, which is too large to install twice.
venv=build/exports-venv
python3 -m venv $venv
$venv/bin/pip install --quiet --disable-pip-version-check -r tests/exports/requirements.txt
PYTHONPATH=models/training:tests/bench $venv/bin/python -m unittest discover --buffer -s models/training/tests
