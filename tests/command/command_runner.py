"""Runs the pg_annotate command, and creates the files that it reads."""

import contextlib
import io
import json
import os
import pty
import re
import subprocess

from PIL import Image
from support.paths import PREFIX

PROGRAM = PREFIX / "bin/pg_annotate"


class Command:
    def __init__(self, dsn=""):
        self.dsn = dsn

    def build_argv(self, *arguments):
        return [PROGRAM, *arguments, "--dsn", self.dsn]

    def run(self, *arguments, exit_code=0):
        """Asserts that the process exits with `exit_code`, and returns its CompletedProcess."""
        result = subprocess.run(self.build_argv(*arguments), capture_output=True, timeout=60)
        # text=True would translate the line endings.
        result.stdout, result.stderr = result.stdout.decode(), result.stderr.decode()
        assert result.returncode == exit_code, result.stderr
        return result

    def run_json(self, *arguments, exit_code=0):
        return json.loads(self.run(*arguments, "--json", exit_code=exit_code).stdout)

    def run_on_terminal(self, *arguments, stop_pattern=None):
        """Returns the output on a pseudoterminal. Sends SIGTERM once it matches `stop_pattern`."""
        controller_fd, terminal_fd = pty.openpty()
        argv = self.build_argv(*arguments)
        output = b""
        with (
            subprocess.Popen(argv, stdout=terminal_fd, stderr=terminal_fd) as process,
            open(controller_fd, "rb", buffering=0) as reader,
            contextlib.suppress(OSError),  # EIO, once the process has closed the terminal.
        ):
            os.close(terminal_fd)
            while chunk := reader.read(65536):
                output += chunk
                if stop_pattern and re.search(stop_pattern.encode(), output):
                    process.terminate()
        return output.decode()


def encode_solid_image(color="red", size=(16, 16), file_format="PNG", **save_options):
    buffer = io.BytesIO()
    Image.new("RGB", size, color).save(buffer, file_format, **save_options)
    return buffer.getvalue()


def create_files(directory, *names, content=None):
    """`content` defaults to a PNG image."""
    for name in names:
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_bytes(encode_solid_image() if content is None else content)


def fetch_photos(db, directory, column="image"):
    """Maps the path of each row of `photos`, relative to `directory`, to its `column`."""
    rows = db.execute(f"SELECT path, {column} FROM photos ORDER BY id")
    return {path.removeprefix(f"{directory}/"): field for path, field in rows}
