#!/usr/bin/env bash
# Adds cameras step by step, to show where latency rises and frames are skipped. Writes ramp.html.
# Usage: [PICTURES=DIR] [CAMERAS=N,...] ramp.sh [OPTION_OF_SPOTTER_LOAD...]
set -euo pipefail
# shellcheck source=clients/load/common.sh
source "$(dirname "$0")/common.sh"

load --cameras "${CAMERAS:-1,2,4,8,12,16,24,32}" --fps 15 --duration 10 --report ramp.html "$@"
