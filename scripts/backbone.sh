#!/usr/bin/env bash
# backbone.sh NAME: downloads a backbone's weights, verifies them and installs them.
. "$(dirname "$0")/common.sh"

name=${1:-}
manifest=$root/models/$name.json
[[ -f $manifest ]] ||
  die "Unknown backbone '$name'. Choose one of: $(basename -s .json "$root"/models/*.json | xargs)"
ensure_product_environment
configure_once "$build"
PATH=$prefix/bin:$PATH cmake --build "$build" --parallel "$(nproc)" --target pg_annotate >&2
install -D -m 644 -C "$manifest" "$prefix/share/pg_annotate/$name.json"
"$build/pg_annotate" backbones download "$name" --directory "$prefix/share/pg_annotate" \
  --cache "$home/downloads" >/dev/null
