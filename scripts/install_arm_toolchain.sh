#!/usr/bin/env bash
# Unpacks what a cross build needs into FOLDER, which leaves the system's own packages alone:
# this system's arm64 libraries in sysroot/, and Debian 14's GCC 16 for Arm in compiler/.
# Usage: scripts/install_arm_toolchain.sh FOLDER
set -euo pipefail
folder=$(realpath -m "${1:?Usage: $0 FOLDER}")
cd "$(dirname "$0")/.."
source scripts/packages.sh
install_packages patchelf

# Usage: unpack NAME ARCHITECTURE PACKAGE...
unpack() {
  local state=$folder/apt/$1 package
  mkdir -p "$state"/{lists,archives}/partial
  : > "$state/status"
  local apt=(apt-get -qq -o APT::Architecture="$2" -o APT::Architectures="$2"
    -o APT::Sandbox::User=root -o Dir::State="$state" -o Dir::State::status="$state/status"
    -o Dir::Cache="$state" -o Debug::NoLocking=true "${sources[@]}")
  "${apt[@]}" update
  "${apt[@]}" install -y --download-only --no-install-recommends "${@:3}"
  for package in "$state"/archives/*.deb; do dpkg -x "$package" "$folder/$1"; done
}

sources=()
unpack sysroot arm64 "${arm_packages[@]}"
# gRPC's CMake files name the generators beside its libraries, and those must run here.
ln -sf /usr/bin/grpc_*_plugin "$folder/sysroot/usr/bin"

echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] http://deb.debian.org/debian forky main" \
  > "$folder/apt/forky.list"
sources=(-o Dir::Etc::SourceList="$folder/apt/forky.list" -o Dir::Etc::SourceParts=/dev/null)
unpack compiler amd64 g++-16-aarch64-linux-gnu

# The compiler's programs need the newer C library that came with them.
libraries=$folder/compiler/usr/lib/x86_64-linux-gnu
find "$folder"/compiler/usr/{bin,libexec/gcc-cross} -type f -executable | while read -r program; do
  if patchelf --print-interpreter "$program" &> /dev/null; then
    patchelf --set-interpreter "$libraries/ld-linux-x86-64.so.2" "$program"
    patchelf --force-rpath --set-rpath "$libraries" "$program"
  fi
done

# So do the programs that it makes. Its linker scripts name the place where apt would have put it.
runtime=$folder/compiler/usr/aarch64-linux-gnu/lib
sed -i 's|/usr/aarch64-linux-gnu/lib/||g' "$runtime"/lib{c,m}.so
cp -a "$runtime"/*.so.* "$folder/sysroot/lib/aarch64-linux-gnu"
