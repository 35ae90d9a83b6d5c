#!/usr/bin/env bash
# Installs the Python client as users do, into new environments: from the last commit's git URL with
# the newest packages, and from this folder with the oldest that it allows. Runs the tests in each.
# Those old packages exist for Python 3.10 only, which micromamba fetches unless it is named.
# Usage: installs.sh BUILD [PYTHON_3_10]
set -euo pipefail
root=$(realpath "$(dirname "$0")/../..")
PATH=$(realpath "$1")/bin:$PATH
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
old_python=${2:-$work/python/bin/python}
[ $# -gt 1 ] || micromamba create --quiet --yes --prefix "$work/python" -c conda-forge python=3.10
cd "$work"

# Usage: check PYTHON SOURCE [PACKAGE...]
check() {
  "$1" -m venv --clear venv
  venv/bin/pip install --quiet --disable-pip-version-check pytest wheel "${@:3}"
  venv/bin/pip install --quiet --disable-pip-version-check "$2"
  venv/bin/pip freeze | grep -iE '^(grpcio|protobuf|numpy|pillow|spotter)'
  PYTHONPATH=$root/tests/support venv/bin/python -m pytest -q -p no:cacheprovider \
    -k 'not test_installing' "$root/tests/python"
}

check python3 "git+file://$root#subdirectory=clients/python" numpy pillow
# But for grpcio, these are the versions of Ubuntu 22.04, and so of ROS 2 Humble.
check "$old_python" "$root/clients/python" \
  grpcio==1.41.0 protobuf==3.12.4 numpy==1.21.5 pillow==9.0.1 pip==22.0.2 setuptools==59.6.0
