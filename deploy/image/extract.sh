#!/usr/bin/env bash
# Makes ROOT a file system with the programs and the libraries that they load. It keeps their
# packages' licences, and their versions where vulnerability scanners look.
# Usage: extract.sh ROOT PROGRAM...
set -euo pipefail
root=$1
shift
mapfile -t files < <({
  printf '%s\n' "$@"
  ldd "$@" | grep -oP '\s\K/\S+' | xargs realpath --no-symlinks
} | sort -u)

mkdir -p "$root/var/lib/dpkg/status.d"
cp --parents --dereference "${files[@]}" /etc/{group,os-release,passwd} "$root"

# dpkg knows a library by its path before or after /lib became a link to /usr/lib.
patterns=("${files[@]#/usr}")
for package in $(dpkg-query --search "${patterns[@]/#/*}" | grep -v '^diversion' | cut -d: -f1 | sort -u); do
  dpkg-query --status "$package" > "$root/var/lib/dpkg/status.d/$package"
  cp --parents --dereference "/usr/share/doc/$package/copyright" "$root"
done
