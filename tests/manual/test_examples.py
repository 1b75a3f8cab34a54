"""Runs the SQL blocks of each page of the manual, in order, in a new database."""

import re
import subprocess

import pytest
from support.fixtures import add_fixtures
from support.paths import PG_BIN, ROOT

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
# Pages whose examples need other servers, and the tests that start those.
TESTED_ELSEWHERE = {"recipes.md": "tests/recipes", "scaling.md": "tests/watch"}
SQL_BLOCK = re.compile(r"^ *```sql\n(.*?)^ *```", re.MULTILINE | re.DOTALL)
CREATE_TABLES = """
    CREATE TABLE labelled_photos (id int PRIMARY KEY, image bytea, labels text[]);
    INSERT INTO labelled_photos
    SELECT n, make_image(colors[n % 3 + 1], n), ARRAY[labels[n % 3 + 1]]
    FROM generate_series(1, 18) n,
      (SELECT '{red,green,blue}'::text[], '{sunset,dog,beach}'::text[]) AS t(colors, labels);
    CREATE TABLE photos (id int PRIMARY KEY, image bytea);
    INSERT INTO photos SELECT id + 36, image FROM colors;
    CREATE TABLE test_photos AS SELECT * FROM labelled_photos LIMIT 6"""


@pytest.mark.parametrize(
    "page",
    [p for p in PAGES if p.name not in TESTED_ELSEWHERE and SQL_BLOCK.search(p.read_text())],
    ids=lambda page: str(page.relative_to(ROOT)),
)
def test_sql_blocks_run(request, server, db, page):
    script = "\n".join(SQL_BLOCK.findall(page.read_text()))
    if "ALTER SYSTEM" in script:
        server = request.getfixturevalue("own_server")
        db = server.connect()
    add_fixtures(db)
    db.execute(CREATE_TABLES)
    result = subprocess.run(
        [PG_BIN / "psql", server.get_dsn(db.info.dbname), "-Xq", "-vON_ERROR_STOP=1"]
        + ["-vVERBOSITY=verbose", "--echo-errors"],
        input=script,
        capture_output=True,
        text=True,
    )
    if missing := re.search(r"ERROR:  58P01: (.*)", result.stderr):
        pytest.skip(f"the rest of {page.name} needs a backbone: {missing[1]}")
    assert result.returncode == 0, result.stderr
