"""Every SQL object has a comment, and the SQL reference lists every function and view."""

import re

from support.paths import ROOT

MEMBERS_QUERY = """
    SELECT o.type, o.identity, obj_description(d.objid, d.classid::regclass::name)
    FROM pg_extension e
    JOIN pg_depend d ON (d.refclassid, d.refobjid, d.deptype) = (e.tableoid, e.oid, 'e'),
      pg_identify_object(d.classid, d.objid, 0) o
    WHERE e.extname = 'pg_annotate' AND o.identity NOT LIKE '%[]'"""


def test_every_object_has_a_comment(db):
    members = db.execute(MEMBERS_QUERY).fetchall()
    assert len(members) > 200
    assert [(kind, name) for kind, name, comment in members if not comment] == []


def test_reference_names_every_function_and_view(db):
    expected_names = {
        name.split("(")[0]
        for kind, name, _ in db.execute(MEMBERS_QUERY)
        if kind in ("function", "aggregate", "view") and re.match(r"annotate\.(?!facets_)", name)
    }
    page_text = (ROOT / "docs/reference/sql.md").read_text()
    assert set(re.findall(r"(?:`|^)(annotate\.\w+)", page_text, re.MULTILINE)) == expected_names
