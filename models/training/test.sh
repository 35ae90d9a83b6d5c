#!/usr/bin/env bash
# Tests the training recipe on the CPU, up to serving a model that it has trained.
exec "$(dirname "$0")/../../tests/support/pytorch.sh" -m unittest discover --buffer -s models/training/tests
