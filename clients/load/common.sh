# What the load scripts share. Source this file.
# shellcheck shell=bash

root=$(realpath "$(dirname "${BASH_SOURCE[0]}")/../..")
PATH=$PATH:$root/build/bin

# Runs `spotter load` on $PICTURES, a file or a folder, or else on the sample photo.
load() {
  spotter load "${PICTURES:-$root/docs/images/astronaut.jpg}" "$@"
}
