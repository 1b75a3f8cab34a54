#!/usr/bin/env bash
# Prints the path of pgTAP's SQL file, which conda-forge does not package, fetching it if need be.
. "$(dirname "$0")/common.sh"

pgtap=$home/downloads/pgtap.sql
if [[ ! -f $pgtap ]]; then
  work=$(mktemp -d)
  trap 'rm -rf "$work"' EXIT
  if command -v apt-get >/dev/null; then
    # Private package lists, so that this needs no root and changes nothing on the machine.
    mkdir -p "$work/lists/partial"
    apt=(-qq -o "Dir::State::Lists=$work/lists" -o "Dir::Cache=$work" -o "APT::Sandbox::User=$(id -un)")
    apt-get "${apt[@]}" update >&2
    package=$(apt-cache "${apt[@]}" pkgnames postgresql- | grep -E '^postgresql-[0-9]+-pgtap$' | sort | tail -1)
    (cd "$work" && apt-get "${apt[@]}" download "$package" && dpkg-deb -x ./*.deb .) >&2
    found=("$work"/usr/share/postgresql/*/extension/pgtap.sql)
  else
    git clone --quiet --depth 1 --branch v1.3.3 https://github.com/theory/pgtap "$work" >&2
    PATH=$PATH:$prefix/bin make -C "$work" PG_CONFIG="$prefix/bin/pg_config" sql/pgtap.sql >&2
    found=("$work/sql/pgtap.sql")
  fi
  install -D -m 644 "${found[0]}" "$pgtap"
fi
echo "$pgtap"
