#!/usr/bin/env bash
# Loads the images in PHOTOS, or some sample photographs, then tags and searches them.
. "$(dirname "$0")/common.sh"

photos=${PHOTOS:-}
photos=${photos/#\~/$HOME}
if [[ -z $photos ]]; then
  samples=("$prefix"/lib/python3*/site-packages/skimage/data)
  photos=$state/samples
  mkdir -p "$photos"
  cp "${samples[0]}"/{astronaut.png,camera.png,chelsea.png,coffee.png,motorcycle_left.png,rocket.jpg} "$photos"
fi
[[ -d $photos ]] || die "PHOTOS=$photos is not a directory."

dsn=$("$root/scripts/server.sh" dsn)
psql=("$prefix/bin/psql" "$dsn" -Xq -v ON_ERROR_STOP=1 -P pager=off)
"${psql[@]}" -c 'SET client_min_messages = warning' -c 'DROP TABLE IF EXISTS demo_photos'
# Status 2 means that it listed some files that it could not read.
"$prefix/bin/pg_annotate" import "$photos" --table demo_photos --dsn "$dsn" || (($? == 2))
"${psql[@]}" --echo-queries -f "$root/scripts/demo.sql"
echo "The server is still running; \`make down\` stops it. To go on:"
echo "  $prefix/bin/psql '$dsn'"
