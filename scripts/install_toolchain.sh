#!/usr/bin/env bash
# Installs GCC 16 from conda-forge and CMake 4.4 from PyPI into FOLDER, for a system whose own are
# older. It needs micromamba. Then put FOLDER/bin first on the PATH.
# Usage: scripts/install_toolchain.sh FOLDER
set -euo pipefail
folder=$(realpath -m "${1:?Usage: $0 FOLDER}")
machine=$(uname -m)
cd "$(dirname "$0")/.."
source scripts/packages.sh
install_packages python3-pip

micromamba create --quiet --yes --override-channels --channel conda-forge --prefix "$folder/gcc" \
  "gxx_impl_linux-${machine/x86_/}=16"
python3 -m pip install --quiet --upgrade --target "$folder/cmake" 'cmake==4.4.*'

mkdir -p "$folder/bin"
ln -sf ../cmake/cmake/data/bin/{cmake,cpack,ctest} "$folder/bin"
for name in cc c++ gcc g++; do
  # Against the system's C library, not conda-forge's, since the other libraries are the system's.
  printf '#!/bin/sh\nexec %q --sysroot=/ "$@"\n' "$folder/gcc/bin/$machine-conda-linux-gnu-$name" \
    > "$folder/bin/$name"
  chmod +x "$folder/bin/$name"
done
echo "export PATH=$folder/bin:\$PATH"
