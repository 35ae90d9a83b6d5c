# Source this file.
# shellcheck shell=bash

# Makes VENV hold the packages of REQUIREMENTS, or else exits as a skipped test (a failed one in CI).
# Usage: prepare_venv VENV REQUIREMENTS
prepare_venv() {
  if cmp -s "$2" "$1/installed"; then return; fi
  rm -rf "$1"
  if ! { python3 -m venv "$1" &&
    "$1/bin/pip" install --quiet --disable-pip-version-check --no-compile -r "$2"; }; then
    echo "The packages of $2 cannot be installed." >&2
    if [ -n "${CI:-}" ]; then exit 1; else exit 77; fi
  fi
  cp "$2" "$1/installed"
}
