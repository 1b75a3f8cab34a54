#!/bin/sh
set -e
[ "$1" = configure ] || exit 0
update-alternatives --quiet --install /usr/bin/pg_annotate pg_annotate @command@ @major@
[ -z "$2" ] ||
  echo "Restart PostgreSQL @major@, then run ALTER EXTENSION pg_annotate UPDATE in each database."
