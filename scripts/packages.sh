# The Debian packages of each job, and how the scripts install them. Source this file.
# shellcheck shell=bash disable=SC2034

build_packages=(
  binutils ccache libc6-dev ninja-build pkg-config
  libabsl-dev libhwy-dev ocl-icd-opencl-dev opencl-clhpp-headers
  libexif-dev libjpeg62-turbo-dev libonnx-dev libpng-dev libprotobuf-dev protobuf-compiler
  libcli11-dev libwebp-dev libyaml-cpp-dev nlohmann-json3-dev
  libboost-dev libgrpc++-dev libspdlog-dev libssl-dev prometheus-cpp-dev protobuf-compiler-grpc
  fonts-dejavu-core libfreetype-dev libturbojpeg0-dev libopencv-videoio-dev libavformat-dev libswscale-dev
)
test_packages=(
  libgmock-dev libgtest-dev libonnx-testdata librapidcheck-dev
  libopencv-imgcodecs-dev libopencv-imgproc-dev openssl pocl-opencl-icd python3-venv
  chromium chromium-driver curl dpkg-dev file git haproxy libb64-0d prometheus qemu-user systemd
)
# Debian 13 has no Oclgrind, so its tests are skipped there.
grep -qsx VERSION_CODENAME=trixie /etc/os-release || test_packages+=(oclgrind)
# What the programs and the engine's tests link to, for a cross build.
arm_packages=(
  libabsl-dev libexif-dev libgmock-dev libhwy-dev libjpeg62-turbo-dev libonnx-dev libpng-dev
  libprotobuf-dev librapidcheck-dev libstdc++6 ocl-icd-opencl-dev libcli11-dev nlohmann-json3-dev
  libwebp-dev libyaml-cpp-dev
  libboost-dev libfreetype-dev libgrpc++-dev libspdlog-dev libssl-dev libturbojpeg0-dev prometheus-cpp-dev
)
# The libraries are for the OpenCV that ultralytics installs.
export_packages=(libgl1 libglib2.0-0 python3-venv)
lint_packages=(clang-format-22 clang-tidy-22 git jq python3-venv shellcheck)

as_root() {
  if [ "$(id -u)" -eq 0 ]; then "$@"; else sudo "$@"; fi
}

# Debian's own GCC and CMake are too old, so these two are not among the packages.
require_toolchain() {
  local compiler cmake
  compiler=$(${CXX:-c++} -dumpversion 2> /dev/null) || compiler=none
  cmake=$(cmake --version 2> /dev/null | grep -oP 'version \K[\d.]+') || cmake=none
  if [[ $compiler$cmake != *none* ]] && printf '%s\n' 16 "$compiler" | sort -CV &&
    printf '%s\n' 4.4 "$cmake" | sort -CV; then
    return
  fi
  echo "Spotter needs GCC 16 and CMake 4.4. Found: GCC $compiler, CMake $cmake." >&2
  echo "scripts/install_toolchain.sh installs both." >&2
  return 1
}

# The option that has Clang use GCC's standard library, wherever that is installed.
clang_with_gcc() { echo "--gcc-install-dir=$(dirname "$(${CXX:-c++} -print-libgcc-file-name)")"; }

# Installs those of the named packages that are missing.
install_packages() {
  if ! command -v apt-get > /dev/null; then
    echo "There is no apt here. The build needs your system's equivalents of: $*" >&2
    return
  fi
  local package missing=()
  for package in "$@"; do
    if ! dpkg-query -W -f '${db:Status-Status}\n' "$package" 2> /dev/null | grep -qx installed; then
      missing+=("$package")
    fi
  done
  [ ${#missing[@]} -gt 0 ] || return 0
  echo "Installing ${missing[*]}"
  as_root apt-get update -qq
  as_root env DEBIAN_FRONTEND=noninteractive \
    apt-get install -y -qq --no-install-recommends "${missing[@]}" > /dev/null
}
