"""A PgBouncer in transaction mode, on a Unix socket in a private server's directory."""

import os
import pwd
import shutil
import subprocess
from contextlib import contextmanager

import psycopg
from support.polling import wait_until

# Debian installs it outside an ordinary user's PATH.
PGBOUNCER = shutil.which("pgbouncer") or "/usr/sbin/pgbouncer"
PORT = 6432


def is_accepting_connections(dsn):
    try:
        psycopg.connect(dsn).close()
    except psycopg.OperationalError:
        return False
    return True


@contextmanager
def run_pgbouncer(server, dbname, pool_size):
    """Yields a DSN. Consecutive transactions use the `pool_size` server connections in turn."""
    config = server.directory / "pgbouncer.ini"
    config.write_text(
        f"""[databases]
{dbname} = {server.get_dsn(dbname)}
[pgbouncer]
listen_port = {PORT}
unix_socket_dir = {server.directory}
auth_type = any
pool_mode = transaction
default_pool_size = {pool_size}
server_round_robin = 1
log_connections = 0
log_disconnections = 0
"""
    )
    owner = pwd.getpwuid(server.directory.stat().st_uid)  # PgBouncer refuses to run as root.
    identity = {"user": owner.pw_uid, "group": owner.pw_gid} if os.geteuid() == 0 else {}
    dsn = f"{server.get_dsn(dbname)} port={PORT}"
    with subprocess.Popen([PGBOUNCER, config], cwd=server.directory, **identity) as process:
        try:
            wait_until(lambda: is_accepting_connections(dsn))
            with connect_to_every_session(dsn, pool_size):
                pass  # PgBouncer opens server connections only on demand.
            yield dsn
        finally:
            process.terminate()


@contextmanager
def connect_to_every_session(dsn, pool_size):
    """Yields a client in a transaction on each server connection."""
    clients = [psycopg.connect(dsn) for _ in range(pool_size)]
    try:
        for client in clients:
            client.execute("SELECT")
        yield clients
    finally:
        for client in clients:
            client.rollback()
            client.close()
