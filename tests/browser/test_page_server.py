"""`pg_annotate serve`, without a browser."""

import io
import json
import subprocess

import psutil
import pytest
from PIL import Image
from support.paths import PHOTO_DIRECTORY, ROOT
from support.polling import wait_until
from support.queries import fetch_value
from support.web import build_serve_command


def search_keys(site, **parameters):
    page = site.get("search", **parameters)
    return [row["key"] for row in page["rows"][: page["per_page"]]]


def test_requests_need_the_token_and_an_allowed_host_and_origin(photos, start_site):
    site, other_site = start_site(), start_site()
    port = site.address.port
    listen_addresses = [c.laddr.ip for c in psutil.net_connections() if c.laddr.port == port]
    assert set(listen_addresses) == {"127.0.0.1"}

    page = site.request("GET", "")
    assert page.status == 200
    assert "default-src 'none'" in page.getheader("Content-Security-Policy")
    for path in (
        "/",
        "/app.js",
        "/api/table",
        other_site.address.path,
        site.address.path[:-2] + "/",
    ):
        assert site.request("GET", path).status == 403
    for headers, status in [
        ({"Host": f"localhost:{port + 1}"}, 200),
        ({"Host": f"example.test:{port}"}, 403),
        ({"Host": "127.0.0.1.example.test"}, 403),
        ({"Origin": f"http://127.0.0.1:{port}"}, 200),
        ({"Origin": f"http://127.0.0.1:{port + 1}"}, 403),
        ({"Origin": "null"}, 403),
    ]:
        assert site.request("GET", "api/table", headers=headers).status == status, headers
    aliased_site = start_site("--allow-host", "photos.test")
    assert aliased_site.request("GET", "", headers={"Host": "Photos.test"}).status == 200

    assert site.call_api("GET", "add-labels-column").status == 404
    assert not site.get("table")["has_labels"]
    oversized_headers = {"Content-Length": str((64 << 20) + 1)}
    assert site.request("POST", "api/annotate", headers=oversized_headers).status == 413
    assert site.call_api("GET", "search", page="x").status == 400
    assert site.call_api("GET", "row", key="1\0").status == 400


def test_startup_errors_state_their_cause(server, photos, start_site):
    def get_startup_error(*options):
        command = build_serve_command(server.get_dsn(photos.info.dbname), *options)
        result = subprocess.run(command, capture_output=True, text=True, timeout=30)
        assert (result.returncode, result.stdout) == (1, "")
        return result.stderr

    assert "could not listen" in get_startup_error("--port", str(start_site().address.port))
    photos.execute("CREATE TABLE keyless (image bytea); SELECT annotate.make_searchable('colors')")
    assert "colors, photos" in get_startup_error()
    assert "keyless has no key" in get_startup_error("--table", "keyless")


def test_stored_image_is_served_as_jpeg_or_fails_individually(photos, start_site):
    files = {
        20: (ROOT / "tests/images/heic/plain.heic").read_bytes(),
        21: (PHOTO_DIRECTORY / "multipage.tif").read_bytes(),
        22: (PHOTO_DIRECTORY / "rocket.jpg").read_bytes() + b"<script>alert(1)</script>",
        23: b"<svg xmlns='http://www.w3.org/2000/svg'><script>alert(1)</script></svg>",
        24: (PHOTO_DIRECTORY / "rocket.jpg").read_bytes()[:5000],
        25: None,
    }
    for row in files.items():
        photos.execute("INSERT INTO photos (id, image) VALUES (%s, %b)", row)
    site = start_site()
    for key, status in [
        (23, 400),
        (24, 400),
        (25, 404),
        (26, 404),
        (20, 200),
        (21, 200),
        (22, 200),
    ]:
        response = site.call_api("GET", "image", key=key, side=100)
        assert (response.status, b"<script" in response.body) == (status, False)
        if status == 200:
            assert response.getheader("Content-Type") == "image/jpeg"
            assert max(Image.open(io.BytesIO(response.body)).size) <= 100


def test_pagination_returns_each_tied_row_once(db, start_site):
    db.execute(
        """CREATE TABLE tied (name int PRIMARY KEY, image bytea, tags labelvec);
           INSERT INTO tied SELECT n * 37 % 151, NULL, '{"a": 1}' FROM generate_series(1, 150) n;
           CREATE INDEX ON tied USING gist (tags)"""
    )
    site = start_site("--table", "tied")
    for query, first in [({}, 1), ({"q": "a"}, 1), ({"q": "-b"}, 1), ({"like": 1}, 2)]:
        result_keys = [
            key for page in (1, 2, 3, 4) for key in search_keys(site, page=page, **query)
        ]
        assert result_keys == [str(n) for n in range(first, 151)], query


@pytest.mark.parametrize(
    ("columns", "key"),
    [
        ('"{tags} é" text NOT NULL UNIQUE', "'a/b&c=\"' || id"),
        (
            "t char(3), key timestamptz, PRIMARY KEY (t, key)",
            "'\",' || id, '2020-01-02 03:04:05.6'",
        ),
    ],
)
def test_any_key_type_is_supported(photos, start_site, columns, key):
    photos.execute(
        f"""CREATE SCHEMA "my things"; CREATE TABLE "my things"."It's" (content bytea, {columns});
            INSERT INTO "my things"."It's" SELECT image, {key} FROM colors;
            INSERT INTO "my things"."It's" SELECT 'text', {key} FROM (SELECT 0) AS bad (id)"""
    )
    table = '"my things"."It\'s"'
    site = start_site("--table", table)
    site.post("start-tagging")
    site.post("add-labels-column")
    photos.execute("SELECT annotate.wait(%s)", [table])
    assert site.get("table")["has_labels"]
    first, *other_keys = search_keys(site, q="red")
    assert sorted(search_keys(site, like=first)) == sorted(other_keys) != []
    assert site.call_api("GET", "image", key=first).status == 200
    assert site.post("set-label", key=first, label="red", score=0) == {"red": 0}
    assert search_keys(site, q="red") == other_keys
    suggested_keys = {row["key"] for row in site.get("suggestions")}
    assert suggested_keys >= set(other_keys) and first not in suggested_keys
    assert [site.get("row", key=row["key"])["bytes"] for row in site.get("failures")] == [4]


def test_set_label_changes_only_one_label(photos, start_site):
    site = start_site()
    site.post("add-labels-column")
    site.get("table")
    photos.execute("""UPDATE photos SET labels = '{"Straße": 0.3, "b": 0}' WHERE id = 1""")
    assert site.post("set-label", key=1, label="c", score=1) == {"Straße": 0.3, "b": 0, "c": 1}
    assert site.post("set-label", key=1, label="B") == {"Straße": 0.3, "c": 1}
    assert site.call_api("POST", "set-label", key=1, label=" ", score=1).status == 400
    assert site.post("set-label", key=1, label="STRASSE") == {"c": 1}
    assert site.post("set-label", key=1, label="c") is None
    assert fetch_value(photos, "SELECT count(labels) FROM photos") == 0


def test_requests_run_with_the_roles_privileges(photos, start_site):
    reader = f"reader_{photos.info.dbname}"
    photos.execute(
        f"""CREATE ROLE {reader} LOGIN; GRANT SELECT ON photos TO {reader};
            ALTER ROLE {reader} SET default_transaction_read_only = on;
            ALTER TABLE photos ADD labels labelvec, ENABLE ROW LEVEL SECURITY;
            CREATE POLICY early ON photos USING (id <= 6)"""
    )
    site = start_site(user=reader)
    table_info = site.get("table")
    assert (table_info["model"], table_info["may_teach"], site.get("queue")) == (
        "default@1",
        False,
        None,
    )
    assert sorted(search_keys(site, q="red")) == ["3", "6"]
    assert site.get("facets")["labels"] == {"red": 2, "green": 2, "blue": 2}
    assert [site.call_api("GET", "image", key=key).status for key in (6, 9)] == [200, 404]
    assert site.call_api("POST", "set-label", key=3, label="a", score=1).status in (400, 403)
    assert site.call_api("POST", "retry").status == 403


def test_lost_connections_are_replaced_and_abandoned_queries_are_cancelled(
    server, photos, start_site
):
    site = start_site()
    sessions_clause = (
        "FROM pg_stat_activity WHERE application_name = 'pg_annotate' AND datname = %s"
    )
    database = photos.info.dbname
    photos.execute(f"SELECT pg_terminate_backend(pid, 5000) {sessions_clause}", [database])
    assert len(search_keys(site)) == 12

    lock_waiter_count_query = f"SELECT count(*) {sessions_clause} AND wait_event_type = 'Lock'"
    with server.connect(database) as blocker, blocker.transaction():
        blocker.execute("LOCK photos")
        connection = site.connect()
        connection.request("GET", site.address.path + "api/search")
        wait_until(lambda: fetch_value(photos, lock_waiter_count_query, database) == 1)
        connection.close()
        wait_until(lambda: fetch_value(photos, lock_waiter_count_query, database) == 0)


def test_retraining_treats_absent_labels_as_unknown_and_can_be_cancelled(
    server, photos, start_site
):
    site = start_site()
    site.post("add-labels-column")
    photos.execute(
        """UPDATE photos SET labels = CASE id % 3 WHEN 0 THEN '{"warm": 1}'::labelvec
                                      ELSE '{"cool": 1, "warm": 0}' END"""
    )

    def wait_for_training_result():
        return wait_until(
            lambda: "is_running" not in (state := site.get("training-status")) and state
        )

    with server.connect(photos.info.dbname) as blocker, blocker.transaction():
        blocker.execute("LOCK annotate_catalog.model IN EXCLUSIVE MODE")
        site.post("start-training")
        assert site.call_api("POST", "start-training").status == 409
        wait_until(lambda: fetch_value(photos, "SELECT count(*) FROM pg_locks WHERE NOT granted"))
        site.post("cancel-training")
        assert "stopped" in wait_for_training_result()
    site.post("start-training")
    assert wait_for_training_result()["model"]["version"] == 2
    settings = fetch_value(
        photos, "SELECT summary -> 'settings' FROM annotate.models WHERE version = 2"
    )
    assert settings["absent"] == "unknown"
    photos.execute("SELECT annotate.wait('photos')")
    assert site.get("facets", **{"with": json.dumps(["warm"])})["labels"] == {"warm": 4}

    site.post("use-model", model="imagenet", version=1)
    table_info = site.get("table")
    assert (table_info["model"], table_info["trains"]) == ("imagenet", "photos")
