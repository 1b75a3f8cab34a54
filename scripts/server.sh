#!/usr/bin/env bash
# server.sh up|down|dsn|host: a private PostgreSQL server, reachable only by its Unix socket.
# The tests choose another directory, port or PostgreSQL with SERVER_DIR, SERVER_PORT and PG_BIN.
. "$(dirname "$0")/common.sh"

directory=${SERVER_DIR:-$state/server}
bin=${PG_BIN:-$prefix/bin}
port=${SERVER_PORT:-5432}
dsn="host=$directory port=$port user=postgres dbname=postgres"

# PostgreSQL refuses to run as root.
as_server_user() {
  if ((EUID == 0)); then
    (cd / && HOME=$directory setpriv --reuid=nobody --regid="$(id -g nobody)" --clear-groups "$@")
  else
    "$@"
  fi
}

is_running() {
  [[ -d $directory/data ]] && as_server_user "$bin/pg_ctl" status -D "$directory/data" >/dev/null
}

start_server() {
  mkdir -p "$directory"
  chmod 700 "$directory"
  ((EUID != 0)) || [[ -f $directory/log ]] || chown -R nobody "$directory"
  if [[ ! -f $directory/data/PG_VERSION ]]; then
    as_server_user "$bin/initdb" -D "$directory/data" --username=postgres --auth=trust \
      --encoding=UTF8 --locale=C.UTF-8 --no-sync >/dev/null
    cat >>"$directory/data/postgresql.conf" <<CONF
listen_addresses = ''
port = $port
unix_socket_directories = '$directory'
jit = on
CONF
  fi
  is_running || as_server_user "$bin/pg_ctl" start -D "$directory/data" -l "$directory/log" --silent
  "$bin/psql" "$dsn" -Xq -v ON_ERROR_STOP=1 <<'SQL'
SELECT 'CREATE EXTENSION pg_annotate'
WHERE NOT EXISTS (SELECT FROM pg_extension WHERE extname = 'pg_annotate') \gexec
SELECT 'ALTER EXTENSION pg_annotate UPDATE' FROM pg_available_extensions
WHERE name = 'pg_annotate' AND installed_version <> default_version \gexec
SQL
}

case ${1:-} in
  up) start_server ;;
  down) ! is_running || as_server_user "$bin/pg_ctl" stop -D "$directory/data" --silent ;;
  dsn) echo "$dsn" ;;
  host) echo "$directory" ;;
  *) die "usage: $0 up|down|dsn|host" ;;
esac
