#!/usr/bin/env bash
# Holds a steady load for an hour, and fails on any error or on slow replies. Writes soak.html.
# Usage: [PICTURES=DIR] [CAMERAS=N] soak.sh [OPTION_OF_SPOTTER_LOAD...]
set -euo pipefail
# shellcheck source=clients/load/common.sh
source "$(dirname "$0")/common.sh"

load --cameras "${CAMERAS:-2}" --fps 15 --duration 3600 --max-p99-ms 200 --report soak.html "$@"
