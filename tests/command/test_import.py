import io
import os
import signal
import subprocess

import pytest
from command_runner import Command, create_files, encode_solid_image, fetch_photos
from PIL import Image
from support.polling import wait_until
from support.queries import fetch_value

COLUMN_NAMES_QUERY = """SELECT array_agg(attname::text ORDER BY attnum) FROM pg_attribute
             WHERE attrelid = 'photos'::regclass AND attnum > 0"""


def test_plain_import_needs_no_extension_and_skips_existing_paths(db, command, tmp_path):
    db.execute("DROP EXTENSION pg_annotate")
    large_image = encode_solid_image() + os.urandom(300_000)
    create_files(tmp_path, "sub/it's a cat.PNG", content=large_image)
    arguments = ["import", tmp_path, "--table", 'public."My; pics"']
    assert command.run(*arguments).stdout == "1 imported, 0 already there, 0 unreadable\n"
    assert command.run(*arguments).stdout == "0 imported, 1 already there, 0 unreadable\n"
    rows = db.execute('SELECT * FROM "My; pics"').fetchall()
    assert rows == [(1, str(tmp_path / "sub/it's a cat.PNG"), large_image)]


def test_directory_scan_handles_unusual_names_links_and_unreadable_files(db, command, tmp_path):
    directory = tmp_path / "images"
    expected_names = ["a.jpg", "cafe\u0301.jpg", "caf\xe9.jpg", "line\nbreak.jpg", "sub.jpg/b.HEIF"]
    create_files(directory, *expected_names, os.fsdecode(b"latin\xe9.jpg"))
    create_files(directory, "._a.jpg", ".thumbnails/c.png", "@eaDir/SYNO.jpg", "a.jpg.xmp", "d.CR2")
    create_files(directory, "empty.jpg", content=b"")
    create_files(directory, "page\x1b[2J.jpg", content=b"<html>Not found</html>")
    create_files(tmp_path, "elsewhere/e.jpg", "beside.jpg")
    with open(directory / "huge.tif", "wb") as huge_file:
        huge_file.truncate(1 << 40)
    os.mkfifo(directory / "pipe.jpg")
    links = {"up": "..", "here": ".", "alias": "sub.jpg", "other": "../elsewhere"}
    links |= {"other/back": directory, "gone.jpg": "nothing", "loop.jpg": "loop.jpg"}
    for name, target in links.items():
        (directory / name).symlink_to(target)

    result = command.run("import", directory, "--table", "photos", exit_code=2)
    assert set(fetch_photos(db, directory)) == {*expected_names, "latin\\xe9.jpg"}
    assert "other links to another directory" in result.stderr
    assert ".cr2 .xmp" in result.stderr
    assert "page\\x1b[2J.jpg" in result.stderr

    report = command.run_json(
        "import", directory, "--table", "photos", "--follow-links", exit_code=2
    )
    assert (report["imported"], report["already_there"]) == (1, 6)
    assert "other/e.jpg" in fetch_photos(db, directory)
    causes = {os.path.basename(file["path"]): file["cause"] for file in report["unreadable"]}
    assert causes == {
        "empty.jpg": "image is empty",
        "gone.jpg": "No such file or directory",
        "huge.tif": f"image of {1 << 40} bytes exceeds the limit of 256 MB",
        "loop.jpg": "Too many levels of symbolic links",
        "page\x1b[2J.jpg": "unsupported image format: the value is an HTML page",
        "pipe.jpg": "not a regular file",
    }


def test_rejected_row_does_not_affect_others_and_row_level_security_applies(db, command, tmp_path):
    create_files(tmp_path, "a.jpg", "bad.jpg", "c.jpg")
    db.execute("CREATE TABLE photos (id serial, path text CHECK (path !~ 'bad.jpg'), image bytea)")
    assert (
        "violates check constraint"
        in command.run("import", tmp_path, "-t", "photos", exit_code=2).stderr
    )
    assert list(fetch_photos(db, tmp_path)) == ["a.jpg", "c.jpg"]

    db.execute(
        """CREATE ROLE importer LOGIN; GRANT ALL ON photos, photos_id_seq TO importer;
           ALTER TABLE photos ENABLE ROW LEVEL SECURITY;
           CREATE POLICY jpegs ON photos USING (path ~ 'jpg$')"""
    )
    (tmp_path / "bad.jpg").unlink()
    create_files(tmp_path, "d.jpg", "e.png")
    result = Command(command.dsn + " user=importer").run(
        "import", tmp_path, "-t", "photos", exit_code=1
    )
    assert "row-level security" in result.stderr
    assert list(fetch_photos(db, tmp_path)) == ["a.jpg", "c.jpg", "d.jpg"]


@pytest.mark.parametrize(
    ("encoding", "expected_names"),
    [("LATIN1", ["a.png", "é.png"]), ("SQL_ASCII", ["a.png", "é.png", "猫.png"])],
)
def test_paths_in_other_server_encodings(server, db, tmp_path, encoding, expected_names):
    dbname = f"{db.info.dbname}_encoded"
    db.execute(f"CREATE DATABASE {dbname} TEMPLATE template0 ENCODING {encoding} LOCALE 'C'")
    with server.connect(dbname) as encoded_db:
        encoded_db.execute("CREATE EXTENSION pg_annotate; SET client_encoding = UTF8")
        create_files(tmp_path, "a.png", "é.png", "猫.png")
        exit_code = 0 if len(expected_names) == 3 else 2
        for _ in range(2):
            Command(server.get_dsn(dbname)).run(
                "import", tmp_path, "-t", "photos", exit_code=exit_code
            )
        assert list(fetch_photos(encoded_db, tmp_path)) == expected_names


def test_commit_failure_is_not_counted_as_imported(db, command, tmp_path):
    create_files(tmp_path, "a.png", "same.png")
    db.execute("CREATE TABLE photos (path text, image bytea UNIQUE INITIALLY DEFERRED)")
    assert "duplicate key" in command.run("import", tmp_path, "-t", "photos", exit_code=1).stderr
    assert fetch_value(db, "SELECT count(*) FROM photos") == 1


def test_interrupted_import_keeps_committed_batches_and_resumes(server, db, command, tmp_path):
    create_files(tmp_path, "1.png", "2.png", "3.png")
    os.truncate(tmp_path / "1.png", 64 << 20)  # Fills a batch.
    db.execute("CREATE TABLE photos (id serial, path text UNIQUE, image bytea)")
    lock_waiter_count_query = "SELECT count(*) FROM pg_locks WHERE NOT granted"
    with server.connect(db.info.dbname) as blocker, blocker.transaction(force_rollback=True):
        blocker.execute("INSERT INTO photos (path) VALUES (%s)", [str(tmp_path / "3.png")])
        with subprocess.Popen(command.build_argv("import", tmp_path, "-t", "photos")) as process:
            wait_until(lambda: fetch_value(db, lock_waiter_count_query))
            process.send_signal(signal.SIGINT)
        assert process.returncode == -signal.SIGINT
        wait_until(lambda: not fetch_value(db, lock_waiter_count_query))
    assert list(fetch_photos(db, tmp_path, "id")) == ["1.png"]
    report = command.run_json("import", tmp_path, "-t", "photos")
    assert (report["imported"], report["already_there"]) == (2, 1)


def test_max_side_stores_upright_previews_under_the_original_paths(db, command, tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6  # Orientation: rotate by 90 degrees.
    photo = encode_solid_image("blue", (1200, 900), "JPEG", exif=exif)
    create_files(tmp_path, "rotated.jpg", content=photo)
    create_files(tmp_path, "truncated.jpg", content=photo[: len(photo) // 2])
    create_files(tmp_path, *(f"small{n:02}.png" for n in range(40)))
    report = command.run_json("import", tmp_path, "-t", "photos", "--max-side", "200", exit_code=2)
    assert [file["path"] for file in report["unreadable"]] == [str(tmp_path / "truncated.jpg")]
    previews = {
        name: Image.open(io.BytesIO(data)) for name, data in fetch_photos(db, tmp_path).items()
    }
    assert list(previews) == sorted(previews)
    assert [preview.size for preview in previews.values()] == [(150, 200)] + [(16, 16)] * 40
    assert previews["rotated.jpg"].getpixel((9, 9))[2] > 250


def test_watch_setup_is_atomic(db, command, tmp_path):
    db.execute("DROP EXTENSION pg_annotate")
    create_files(tmp_path, "a.png")
    result = command.run(
        "import", tmp_path, "-t", "photos", "--watch", "--model", "birds", exit_code=1
    )
    assert 'model "birds" does not exist' in result.stderr
    assert fetch_value(db, "SELECT to_regclass('photos')") is None
    command.run("import", tmp_path, "-t", "photos", "--watch")
    assert fetch_value(db, COLUMN_NAMES_QUERY) == ["id", "path", "image", "labels", "tags"]
    create_files(tmp_path, "b.png")
    assert command.run_json("import", tmp_path)["table"] == "photos"
    assert command.run_json("status", "--wait")["progress"][0]["phase"] == "idle"
    assert fetch_value(db, "SELECT count(tags) FROM photos") == 2


def test_progress_bar_is_drawn_only_on_a_terminal(command, tmp_path):
    create_files(tmp_path, "a.png", "b.png")
    assert "importing [" in command.run_on_terminal("import", tmp_path, "-t", "on_terminal")
    assert command.run("import", tmp_path, "-t", "on_pipe").stderr == ""
