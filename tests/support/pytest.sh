#!/usr/bin/env bash
# Runs pytest on FOLDER, with the packages of its requirements.txt and the programs of BUILD.
# Usage: pytest.sh BUILD FOLDER [PYTEST_OPTION...]
set -euo pipefail
support=$(dirname "$(realpath "$0")")
# shellcheck source=tests/support/venv.sh
source "$support/venv.sh"
venv=$(realpath "$1")/venv-$(basename "$2")
prepare_venv "$venv" "$2/requirements.txt"
PATH=$venv/bin:$(realpath "$1")/bin:$PATH PYTHONPATH=$support \
  exec python -m pytest -q -p no:cacheprovider "${@:2}"
