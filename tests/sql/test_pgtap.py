"""Runs each pgTAP file of this directory in a database of its own."""

import os
import re
import subprocess
from pathlib import Path

import pytest
from support.paths import PG_BIN, PHOTO_DIRECTORY

FILES = sorted(Path(__file__).parent.glob("*.sql"))


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.stem)
def test_pgtap(server, db, path):
    psql = [PG_BIN / "psql", server.get_dsn(db.info.dbname), "-XqAt", "-v", "ON_ERROR_STOP=1"]
    subprocess.run([*psql, "-1", "-f", os.environ["PGTAP"]], check=True, capture_output=True)
    result = subprocess.run(
        [*psql, "-v", f"photos={PHOTO_DIRECTORY}", "-f", path], capture_output=True, text=True
    )
    problems = re.findall(r"^(?:not ok|#).*", result.stdout, re.MULTILINE)
    assert result.returncode == 0, "\n".join([*problems, result.stderr])
    assert not problems, "\n".join(problems)
    passed_count = len(re.findall(r"^ok \d+", result.stdout, re.MULTILINE))
    assert passed_count > 0
    assert f"1..{passed_count}" in result.stdout.splitlines()
