#!/usr/bin/env bash
# Builds Spotter, starts a server, and finds the objects in a photo.
# Usage: scripts/demo.sh [PHOTO]
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
photo=${1:-$root/docs/images/astronaut.jpg}
drawn=$root/build/demo.jpg
log=$root/build/demo.log

"$root/scripts/build.sh"
echo

# Free ports, so that a server which is running already is left alone.
: > "$log"
"$root/build/bin/spotter-server" --grpc 127.0.0.1:0 --http 127.0.0.1:0 2>> "$log" &
server=$!
trap 'kill "$server" 2> /dev/null && wait "$server"' EXIT
until address=$(grep -oP 'ready: grpc \K[^,]+' "$log"); do
  if ! kill -0 "$server" 2> /dev/null; then
    cat "$log" >&2
    exit 1
  fi
  sleep 0.05
done
cat "$log"
echo

"$root/build/bin/spotter" detect --server "$address" --draw "$drawn" -- "$photo"

cat << EOF

The demo's server stops now. To keep one running, and to send it pictures:
  build/bin/spotter-server &
  build/bin/spotter detect PHOTO.jpg --draw boxes.jpg
EOF
