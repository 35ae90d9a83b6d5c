#!/usr/bin/env bash
# Builds the programs, and runs Python with PyTorch, which is too large to install for each suite.
# Usage: pytorch.sh PYTHON_ARGUMENT...   (paths are from the repository's root)
set -euo pipefail
cd "$(dirname "$0")/../.."
source scripts/packages.sh
source tests/support/venv.sh
install_packages "${export_packages[@]}"
scripts/build.sh
prepare_venv build/exports-venv tests/exports/requirements.txt
PYTHONPATH=tests/bench:models/training exec build/exports-venv/bin/python "$@"
