#!/usr/bin/env bash
# Packs what stage.sh has staged into an archive and a .deb, in build/packages.
. "$(dirname "$0")/common.sh"

select_server
packages=$root/build/packages
for format in TZST DEB; do
  FORMAT=$format STAGE=$stage MAJOR=$major \
    "$prefix/bin/cpack" --config "$root/packaging/cpack.cmake" -B "$packages"
  rm -r "$packages/_CPack_Packages"
done
