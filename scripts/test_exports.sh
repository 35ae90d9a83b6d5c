#!/usr/bin/env bash
# Exports detectors from PyTorch, and checks that Spotter serves each as its publisher does.
# Usage: scripts/test_exports.sh [NAME...]

# Offline, ultralytics neither reports its use nor installs anything.
YOLO_OFFLINE=true YOLO_VERBOSE=false exec "$(dirname "$0")/../tests/support/pytorch.sh" tests/exports/check.py "$@"
