#!/usr/bin/env bash
# install.sh [--uninstall]: copies the files beside it into the server of PG_CONFIG, or else of the
# pg_config on PATH, under DESTDIR if that is set. The server may be running.
set -euo pipefail
umask 022

die() {
  echo "$*" >&2
  exit 1
}

source_directory=$(cd "$(dirname "$0")" && pwd)
pg_config=${PG_CONFIG:-pg_config}
pg_config=${pg_config/#\~/$HOME}
command -v "$pg_config" >/dev/null ||
  die "There is no $pg_config. Name your server's with PG_CONFIG=/path/to/pg_config."
lib=${DESTDIR:-}$("$pg_config" --pkglibdir)
share=${DESTDIR:-}$("$pg_config" --sharedir)
bin=${DESTDIR:-}$("$pg_config" --bindir)
file_list=$lib/pg_annotate/installed-files

check_directories() {
  local directory
  for directory in "$lib" "$share/extension" "$bin"; do
    mkdir -p "$directory"
    [[ -w $directory ]] || die "$directory is not writable. Run this again with sudo."
  done
}

# Takes files by their names in the archive. Backbones that were added since are in no such list.
remove_files() {
  local name
  while read -r name; do
    case $name in
      lib/*) rm -f "$lib/${name#lib/}" ;;
      share/*) rm -f "$share/${name#share/}" ;;
    esac
  done
}

install_files() {
  local expected actual
  expected=$(<"$source_directory/postgresql-version")
  actual=$("$pg_config" --version)
  [[ $actual == "PostgreSQL $expected"* ]] ||
    die "These files are for PostgreSQL $expected, but $pg_config is of $actual."
  check_directories
  # A backend dies if its library changes under it or is half written, so whole files are linked in.
  incoming=$(mktemp -d "$lib/.pg_annotate-XXXXXX")
  trap 'rm -rf "$incoming"' EXIT
  cp -RP "$source_directory"/lib/* "$incoming"
  (cd "$source_directory" && find lib share ! -type d | sort) >"$incoming/pg_annotate/installed-files"
  outdated=$(test ! -f "$file_list" || grep -vxFf "$incoming/pg_annotate/installed-files" "$file_list" || true)
  cp -RPl --remove-destination "$incoming"/* "$lib"
  cp --remove-destination "$source_directory"/share/extension/* "$share/extension"
  ln -sfr "$lib/pg_annotate/bin/pg_annotate" "$bin/pg_annotate"
  remove_files <<<"$outdated"
  echo "Installed pg_annotate into $actual. The command is $bin/pg_annotate."
}

uninstall_files() {
  [[ -f $file_list ]] || die "There is no $file_list, so this did not install pg_annotate there."
  check_directories
  remove_files <"$file_list"
  rm -f "$file_list" "$bin/pg_annotate"
  find "$lib/pg_annotate" -type d -empty -delete
}

case $* in
  "") install_files ;;
  --uninstall) uninstall_files ;;
  *) die "usage: [PG_CONFIG=/path/to/pg_config] [DESTDIR=directory] $0 [--uninstall]" ;;
esac
