#!/usr/bin/env bash
# Cross-compiles the kernels and the engine for 64-bit Arm, and tests them under QEMU.
set -euo pipefail
cd "$(dirname "$0")/.."
source scripts/packages.sh
install_packages "${build_packages[@]}" "${test_packages[@]}" g++-aarch64-linux-gnu qemu-user

# The Arm libraries are unpacked beside the build, which leaves the system's own alone.
sysroot=$PWD/build-arm/sysroot
if [ ! -d "$sysroot" ]; then
  state=$PWD/build-arm/apt
  mkdir -p "$state"/{lists,archives}/partial
  : > "$state/status"
  apt=(apt-get -qq -o APT::Architecture=arm64 -o APT::Architectures=arm64
    -o APT::Sandbox::User=root -o Dir::State="$state" -o Dir::State::status="$state/status"
    -o Dir::Cache="$state" -o Debug::NoLocking=true)
  "${apt[@]}" update
  "${apt[@]}" install -y --download-only --no-install-recommends "${arm_packages[@]}"
  for package in "$state"/archives/*.deb; do dpkg -x "$package" "$sysroot.partial"; done
  mv "$sysroot.partial" "$sysroot"
fi

cmake -B build-arm -G Ninja --toolchain cmake/arm64.cmake --log-level=WARNING \
  -DCMAKE_SYSROOT="$sysroot" -DCMAKE_COMPILE_WARNING_AS_ERROR=ON -DSPOTTER_BUILD_SERVICE=OFF
cmake --build build-arm --target kernels_test engine_test detect_test

# A Raspberry Pi 4's core has nothing beyond Armv8.0. The tools' tests start programs, which QEMU
# does not.
for program in kernels_test engine_test detect_test; do
  RC_PARAMS=seed=1 qemu-aarch64 -cpu cortex-a72 -L "$sysroot" "build-arm/tests/bin/$program" \
    --gtest_brief=1 --gtest_filter='-*Tool*.*'
done
# A Raspberry Pi 5's has the dot product of bytes.
RC_PARAMS=seed=1 qemu-aarch64 -cpu cortex-a76 -L "$sysroot" build-arm/tests/bin/kernels_test \
  --gtest_brief=1 --gtest_filter='*Codes*'
