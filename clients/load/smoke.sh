#!/usr/bin/env bash
# Checks in a few seconds that a server answers calls and streams without an error.
# Usage: [PICTURES=DIR] smoke.sh [OPTION_OF_SPOTTER_LOAD...]
set -euo pipefail
# shellcheck source=clients/load/common.sh
source "$(dirname "$0")/common.sh"

load --concurrency 2 --duration 2 --max-errors 0 "$@"
load --cameras 2 --fps 5 --duration 2 --max-errors 0 --max-skips 100 "$@"
