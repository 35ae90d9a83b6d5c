#!/usr/bin/env bash
# Cross-compiles for 64-bit Arm, and tests the kernels, the engine and the server under QEMU.
# Run scripts/build.sh first: this machine's programs give the expected boxes.
set -euo pipefail
cd "$(dirname "$0")/.."
source scripts/packages.sh
install_packages "${build_packages[@]}" "${test_packages[@]}"

toolchain=$PWD/build-arm/toolchain
sysroot=$toolchain/sysroot
if [ "$(cat "$toolchain/packages" 2> /dev/null)" != "${arm_packages[*]}" ]; then
  rm -rf build-arm
  scripts/install_arm_toolchain.sh "$toolchain"
  echo "${arm_packages[*]}" > "$toolchain/packages"
fi

PATH=$PATH:$toolchain/compiler/usr/bin \
  cmake -B build-arm -G Ninja --toolchain cmake/arm64.cmake --log-level=WARNING \
  -DCMAKE_SYSROOT="$sysroot" -DCMAKE_COMPILE_WARNING_AS_ERROR=ON -DSPOTTER_BUILD_VIDEO=OFF
cmake --build build-arm --target kernels_test engine_test detect_test spotter-server

# A Raspberry Pi 3's core has nothing beyond Armv8.0, like a Pi 4's. A Pi 5's has the dot product of
# bytes. QEMU's option for its larger pages is no use: it makes gRPC's epoll_wait fail.
for cpu in cortex-a53 cortex-a76; do
  emulator=(qemu-aarch64 -cpu "$cpu" -L "$sysroot")
  # The tools' tests start programs, which QEMU does not.
  for program in kernels_test engine_test detect_test; do
    RC_PARAMS=seed=1 "${emulator[@]}" "build-arm/tests/bin/$program" \
      --gtest_brief=1 --gtest_filter='-*Tool*.*'
  done
  tests/support/pytest.sh build tests/deploy -k test_on_arm \
    --arm-server "${emulator[*]@Q} ${PWD@Q}/build-arm/bin/spotter-server"
done
