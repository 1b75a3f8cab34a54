#!/usr/bin/env bash
# Builds for the server of PG_CONFIG, and copies all that an installation needs into one directory,
# which `make install` and `make package` take as it is. docs/guide/install.md has its layout.
. "$(dirname "$0")/common.sh"

select_server
ensure_product_environment
export PATH=$prefix/bin:$PATH
unset DESTDIR # CMake would put it before the staging directory.
library_build=$(dirname "$stage")
bundle=$stage/lib/pg_annotate

compile() {
  local options=(-DEXTENSION_ONLY=ON -DSTAGED=ON -DPG_CONFIG="$PG_CONFIG")
  # Always, because PG_CONFIG may name another server of the same version.
  configure "$library_build" "${options[@]}" --fresh
  cmake --build "$library_build" --parallel "$(nproc)"
  configure_once "$build"
  cmake --build "$build" --parallel "$(nproc)" --target programs
}

copy_files() {
  rm -rf "$stage"
  cmake --install "$library_build" --prefix "$stage" >/dev/null
  cmake --install "$build" --prefix "$bundle" --component programs >/dev/null
  "$root/scripts/backbone.sh" convnext-tiny
  cp "$prefix/share/pg_annotate/convnext-tiny.safetensors" "$bundle/share/pg_annotate"
  cmake -DENVIRONMENT="$prefix" -DSTAGE="$stage" -P "$root/packaging/copy_libraries.cmake"
  cp "$root/packaging/install.sh" "$stage"
  echo "$major" >"$stage/postgresql-version"
  chmod -R u=rwX,go=rX "$stage"
}

# replace_path FILE DIRECTORY NEW: changes the build environment's DIRECTORY to NEW in a binary
# file, padded with slashes so that no offset changes.
replace_path() {
  local LC_ALL=C old=$prefix$2 new=$3
  ((${#new} <= ${#old})) || die "$prefix is too short a path. Choose a longer PG_ANNOTATE_HOME."
  while ((${#new} < ${#old})); do new=/$new; done
  LC_ALL=C sed -i "s|${old//[.[*^$|]/.}|$new|g" "$1"
}

# Libraries would look for certificates, settings and plugins in the build environment, whose path
# is missing on another machine, or belongs to some user.
remove_build_paths() {
  local file
  patchelf --force-rpath --set-rpath "\$ORIGIN/pg_annotate/lib" "$stage/lib/pg_annotate.so"
  patchelf --force-rpath --set-rpath "\$ORIGIN/../lib" "$bundle"/bin/*
  grep -rlF "$prefix" "$stage" | while read -r file; do
    replace_path "$file" /ssl/cacert.pem /etc/ssl/certs/ca-certificates.crt
    replace_path "$file" /ssl/cert /etc/ssl/cert
    replace_path "$file" /etc /etc
    replace_path "$file" "" /nonexistent
  done
}

compile
copy_files
remove_build_paths
