#!/usr/bin/env bash
# Installs conda-forge's GCC 16 and CMake 4.4 into FOLDER, for a system whose own are older.
# It needs micromamba. Then put FOLDER/bin first on the PATH.
# Usage: scripts/install_toolchain.sh FOLDER
set -euo pipefail
folder=$(realpath -m "${1:?Usage: $0 FOLDER}")
machine=$(uname -m)

# Apart, as the compiler would prefer CMake's own OpenSSL and zlib to the system's.
create=(micromamba create --quiet --yes --override-channels --channel conda-forge --prefix)
"${create[@]}" "$folder/gcc" "gxx_impl_linux-${machine/x86_/}=16"
"${create[@]}" "$folder/cmake" cmake=4.4
# CMake also looks for libraries beside itself.
rm -rf "$folder"/cmake/{include,lib/cmake,lib/pkgconfig}

mkdir -p "$folder/bin"
ln -sf ../cmake/bin/{cmake,cpack,ctest} "$folder/bin"
for name in cc c++ gcc g++; do
  # Against the system's C library, not conda-forge's, since the other libraries are the system's.
  printf '#!/bin/sh\nexec %q --sysroot=/ "$@"\n' "$folder/gcc/bin/$machine-conda-linux-gnu-$name" \
    > "$folder/bin/$name"
  chmod +x "$folder/bin/$name"
done
echo "export PATH=$folder/bin:\$PATH"
