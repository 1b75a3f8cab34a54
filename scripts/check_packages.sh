#!/usr/bin/env bash
# Installs from the checkout into a plain PostgreSQL 18, and from the .deb and the archive into
# Debian's PostgreSQL 15. Tests the three with the build environment moved away. The .deb stays
# installed.
. "$(dirname "$0")/common.sh"

sudo=()
((EUID == 0)) || sudo=(sudo)
debian=/usr/lib/postgresql/15
work=$(mktemp -d "$home/packages-XXXXXX")
trap 'rm -rf "$work"' EXIT
chmod 755 "$work"

list_files_of_18() { find "$work/18" | sort; }

test_installation() {
  PG_BIN=$1 REINSTALL=$2 BUILT_IN=$state \
    "$root/scripts/test.sh" tests/packages/installed.py "${@:3}"
}

# The tests read only the sample images from it.
hide_environment() {
  local samples=lib/python3/site-packages/skimage
  mv "$prefix" "$prefix-hidden"
  trap 'rm -rf "$work" "$prefix"; mv "$prefix-hidden" "$prefix"' EXIT
  mkdir -p "$prefix/$samples"
  cp -r "$prefix-hidden"/lib/python3.??/site-packages/skimage/data "$prefix/$samples"
}

ensure_environment "$work/18" <<<'{channels: [conda-forge, nodefaults], dependencies: [postgresql=18]}'
before=$(list_files_of_18)
make -s -C "$root" install PG_CONFIG="$work/18/bin/pg_config"
make -s -C "$root" package PG_CONFIG="$debian/bin/pg_config"
# That directory may also hold earlier packages, which must be neither tested nor deleted.
find "$root/build/packages" -type f -newer "$work/18" -exec cp -t "$work" {} +
make -s -C "$root" down
hide_environment

echo "PostgreSQL 18, from the checkout"
test_installation "$work/18/bin" "" -k 'not reinstall and not debian'
make -s -C "$root" uninstall PG_CONFIG="$work/18/bin/pg_config"
diff <(echo "$before") <(list_files_of_18)

echo "A copy of PostgreSQL 15 elsewhere, from the archive"
mkdir "$work/15" "$work/archive"
tar -xf "$work"/*.tar.zst -C "$work/archive" --strip-components=1
tar -c --exclude='pg_annotate*' -C / "${debian#/}" usr/share/postgresql/15 | tar -x -C "$work/15"
install=(env DESTDIR="$work/15" PG_CONFIG="$debian/bin/pg_config" "$work/archive/install.sh")
"${install[@]}"
test_installation "$work/15$debian/bin" "${install[*]@Q}" -k 'reinstall or weights'

echo "Debian's PostgreSQL 15, from the .deb"
install=("${sudo[@]}" dpkg --install "$work"/*.deb)
"${install[@]}"
test_installation "$debian/bin" "${install[*]@Q}" -k 'not weights'
# The other tests need this backbone.
"${sudo[@]}" pg_annotate backbones download resnet18 --cache "$home/downloads"
