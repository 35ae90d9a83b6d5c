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

# Oclgrind exits with the program's status whatever it finds, so its log is the verdict.
log=$(mktemp)
trap 'rm -f "$log"' EXIT
status=0
# Its check for uninitialized values cannot follow optimized code, which has `freeze` instructions.
CI=1 RC_PARAMS="seed=1 max_success=12 noshrink=1" \
  oclgrind --check-api --data-races --uniform-writes --uninitialized --compute-units 4 \
  --build-options -cl-opt-disable --max-errors 10 --log "$log" "$@" \
  "$program" --gtest_filter='OpenClSmall.*' || status=$?
cat "$log"
[ "$status" -eq 0 ] && [ ! -s "$log" ]
