#!/usr/bin/env bash
# Makes the Debian package, and checks its dependencies, its files and its service.
# Usage: debian_package.sh BUILD_FOLDER
set -euo pipefail
folder=$(mktemp -d)
trap 'rm -r "$folder"' EXIT
cpack --config "$1/CPackConfig.cmake" -B "$folder" -D CPACK_COMPONENTS_ALL=programs

depends=$(dpkg-deb --field "$folder"/spotter_*.deb Depends)
echo "Depends: $depends"
[[ $depends == *libgrpc* && $depends != *opencv* ]]

root=$folder/root
dpkg-deb --extract "$folder"/spotter_*.deb "$root"
for program in "$root"/usr/bin/{spotter,spotter-model,spotter-server}; do
  "$program" --version
  # It loads the package's own C++ runtime, and searches no folder of the machine that built it.
  [[ $(ldd "$program") == *"libstdc++.so.6 => $root/"* ]]
  # shellcheck disable=SC2016
  [ "$(readelf --dynamic "$program" | grep -oP 'path: \K.*')" = '[$ORIGIN/../lib/spotter]' ]
done
# It may come to hold a token.
[ "$(stat --format %a "$root/etc/default/spotter")" = 600 ]

unit=$root/lib/systemd/system/spotter.service
sed -i "s|=/usr/bin/|=$root/usr/bin/|" "$unit"
check_unit() {
  # A misspelt setting is only a warning, so it must say nothing.
  systemd-analyze verify "$unit" 2>&1 | diff /dev/null -
  systemd-analyze security --offline=true --threshold="$1" "$unit" | tail -1
}
# The limits are of systemd's exposure, from 0 to 100.
check_unit 12
install -D -m 644 -t "$unit.d" "$root/usr/share/doc/spotter/gpu.conf"
check_unit 20
