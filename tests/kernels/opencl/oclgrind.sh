#!/bin/sh
# Runs the small OpenCL tests on Oclgrind's simulator, and fails if it reports anything.
# Usage: oclgrind.sh TEST_PROGRAM [OCLGRIND_OPTION...]
set -eu

program=$1
shift
if [ -z "${CI:-}" ] && ! command -v oclgrind > /dev/null; then
  echo "oclgrind is not installed"
  exit 77
fi

# Oclgrind keeps the program's status whatever it finds, and its --log starts anew with each
# context, so the verdict comes from stderr. It can only track uninitialized values through
# unoptimized code, and crashes on a swizzle that changes a vector's length.
errors=$(mktemp)
trap 'rm -f "$errors"' EXIT
status=0
CI=1 RC_PARAMS="seed=1 max_success=12 noshrink=1" \
  oclgrind --check-api --data-races --uniform-writes --uninitialized --max-errors 10 \
  --build-options -cl-opt-disable --compute-units 4 "$@" \
  "$program" --gtest_filter='OpenClSmall*' 2> "$errors" || status=$?

# Any line but RapidCheck's progress is a report.
if grep -v -e '^Using configuration: ' -e '^OK, passed ' -e '^$' "$errors"; then
  exit 1
fi
exit "$status"
