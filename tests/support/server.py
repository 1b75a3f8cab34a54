"""Private PostgreSQL servers, for the tests and the benchmarks."""

import os
import pwd
import shutil
import subprocess
import tempfile
from pathlib import Path

import psycopg

from support.paths import PG_BIN, ROOT


class Server:
    """A private cluster, which start() creates and leaving the `with` block deletes."""

    def __init__(self, port=5432, bin_directory=PG_BIN, directory=None):
        self.port = port
        self.bin_directory = bin_directory
        self.dbname = "postgres"
        self.directory = directory or Path(
            tempfile.mkdtemp(prefix="test-", dir=os.environ["STATE"])
        )
        self.data_directory = self.directory / "data"

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self.directory)

    def _run_script(self, action):
        environment = os.environ | {
            "SERVER_DIR": str(self.directory),
            "SERVER_PORT": str(self.port),
        }
        environment["PG_BIN"] = str(self.bin_directory)
        subprocess.run([ROOT / "scripts/server.sh", action], env=environment, check=True)

    def run_command(self, *command):
        """Runs `command` as the server's system user, in its directory."""
        owner = pwd.getpwuid(self.directory.stat().st_uid)
        subprocess.run(
            command, user=owner.pw_uid, group=owner.pw_gid, cwd=self.directory, check=True
        )

    def start(self):
        self._run_script("up")
        return self

    def stop(self):
        self._run_script("down")

    def restart(self, **settings):
        """Appends `settings` to the configuration. In their names, __ stands for a dot."""
        self.stop()
        with open(self.data_directory / "postgresql.auto.conf", "a") as file:
            file.writelines(f"{k.replace('__', '.')} = {v}\n" for k, v in settings.items())
        return self.start()

    def get_dsn(self, dbname=None, user="postgres"):
        return f"host={self.directory} port={self.port} user={user} dbname={dbname or self.dbname}"

    def connect(self, dbname=None, user="postgres"):
        return psycopg.connect(self.get_dsn(dbname, user), autocommit=True)

    def read_log(self):
        return (self.directory / "log").read_text(errors="replace")
