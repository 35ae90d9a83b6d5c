#!/usr/bin/env bash
# Checks the format and style of all sources. Run scripts/build.sh --tests first.
set -euo pipefail
cd "$(dirname "$0")/.."
source scripts/packages.sh
install_packages "${lint_packages[@]}"
python3 -m venv build/venv
build/venv/bin/pip install --quiet --disable-pip-version-check -r scripts/lint-requirements.txt

sources() { git ls-files -z --cached --others --exclude-standard -- "$@"; }

sources '*.cc' '*.h' '*.cl' | xargs -0 clang-format-22 --dry-run --Werror
sources '*.sh' .ci/run | xargs -0 shellcheck --external-sources
build/venv/bin/ruff check
build/venv/bin/ruff format --check
sources '*.py' ':(exclude,glob)**/'{'test_*',conftest,setup}.py | xargs -0 build/venv/bin/mypy

# Sources are read as the build compiles them, most in a unit with the rest of their folder.
mapfile -t units < <(jq -r '.[].file | select(endswith(".pb.cc") | not)' build/compile_commands.json)
mapfile -t united < <(grep -ohP '^#include "\K/.*(?=")' "${units[@]}")
if sources '*.cc' | xargs -0 realpath | grep -vxFf <(realpath "${units[@]}" "${united[@]}"); then
  echo "These are not in the build, so clang-tidy cannot read them." >&2
  exit 1
fi

# The compile commands are GCC's, and may hold options that Clang has no use for. GCC has
# checked for deprecated calls, and Clang would find those inside libstdc++.
options=("$(clang_with_gcc)" -Wno-{ignored-optimization-argument,unknown-warning-option,deprecated-declarations})
printf '%s\0' "${units[@]}" |
  xargs -0 -n 1 -P "$(nproc)" clang-tidy-22 -p build --quiet "${options[@]/#/--extra-arg=}" 2>&1 |
  sed '/^[0-9]* warnings\? generated\.$/d'
