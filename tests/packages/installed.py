"""Tests the package that scripts/check_packages.sh installed in PG_BIN."""

import json
import os
import re
import subprocess
from contextlib import suppress
from pathlib import Path

import psutil
import pytest
from psycopg import errors
from support.fixtures import add_fixtures
from support.paths import PG_BIN, PHOTO_DIRECTORY, ROOT
from support.queries import fetch_engine_status, fetch_value

LIBRARY_DIRECTORY = Path(
    subprocess.check_output([PG_BIN / "pg_config", "--pkglibdir"], text=True).strip()
)
BUNDLE = LIBRARY_DIRECTORY / "pg_annotate"
WEIGHTS_PATH = BUNDLE / "share/pg_annotate/convnext-tiny.safetensors"
CAT_IMAGE = (PHOTO_DIRECTORY / "chelsea.png").read_bytes()


def can_tag_cat(db):
    return "cat" in fetch_value(db, "SELECT annotate_image(%b)::text[]", CAT_IMAGE)


def can_train(db, method="wrsvm"):
    db.execute("SELECT annotate.train('colors', %s, model => 'own')", [method])
    return fetch_value(db, "SELECT predict_label('own', 'green')") == "green"


def test_package_tags_and_trains_with_its_own_libraries(db):
    add_fixtures(db)
    assert can_tag_cat(db)
    assert can_train(db)
    assert can_train(db, "kernel")  # Its factorizations are MKL's, which opens more libraries.
    for name in ("heic/plain.heic", "heic/10-bit.heic"):
        image = (ROOT / "tests/images" / name).read_bytes()
        assert len(fetch_value(db, "SELECT annotate.features(%b)", image)) == 768
    assert "seccomp" in fetch_engine_status(db, "sandbox")
    mapped = {
        Path(area.path) for area in psutil.Process(fetch_engine_status(db, "pid")).memory_maps()
    }
    foreign = {p.name.split(".")[0] for p in mapped if ".so" in p.name and BUNDLE not in p.parents}
    assert "libc" in foreign
    assert all(re.fullmatch("ld-linux.*|lib(c|m|dl|rt|pthread|resolv|util)", x) for x in foreign)


def test_no_file_names_the_build_environment():
    search = ["grep", "-rlF", os.environ["BUILT_IN"], BUNDLE, LIBRARY_DIRECTORY / "pg_annotate.so"]
    result = subprocess.run(search, capture_output=True, text=True)
    assert (result.returncode, result.stdout) == (1, "")


def test_command_finds_the_weights_and_the_machines_certificates():
    command = [BUNDLE / "bin/pg_annotate", "backbones", "verify", "convnext-tiny", "--json"]
    [result] = json.loads(subprocess.check_output(command))
    assert (result["state"], result["file"]) == ("verified", str(WEIGHTS_PATH))
    assert b"/etc/ssl/certs/ca-certificates.crt\0" in (BUNDLE / "lib/libcurl.so.4").read_bytes()


def test_licenses_are_included():
    directory = BUNDLE / "share/doc"
    listed = (directory / "copyright").read_text().split("\n\n")[-1].splitlines()
    names = {line.split(":")[0].rsplit("-", 2)[0] for line in listed}
    assert names >= {"libtorch", "ffmpeg", "libheif", "libpq", "libstdcxx", "nlohmann_json"}
    assert names == {path.parent.name for path in directory.glob("licences/*/*")}
    assert "Apache License" in (directory / "licences/openssl/LICENSE.txt").read_text()


def test_command_labels_with_its_own_engine(own_server):
    own_server.restart(pg_annotate__enabled="off")
    with own_server.connect() as db:
        db.execute("CREATE TABLE photos (id int PRIMARY KEY, image bytea, tags labelvec)")
        db.execute("INSERT INTO photos VALUES (1, %b)", [CAT_IMAGE])
        db.execute("SELECT annotate.watch('photos')")
        command = [BUNDLE / "bin/pg_annotate", "worker", own_server.get_dsn(), "--until-drained"]
        subprocess.run(command, check=True, timeout=120)
        assert fetch_value(db, "SELECT tags @@ 'cat' FROM photos")


def test_on_debian_the_command_is_on_the_path_and_finds_the_socket(server, db):
    (server.directory / "images").mkdir()
    (server.directory / "images/cat.png").write_bytes(CAT_IMAGE)
    # In a private mount namespace, the default socket directories hold only this server's socket.
    script = """mount -t tmpfs none /tmp && mount -t tmpfs none /run && mkdir /run/postgresql &&
                mount --bind . /run/postgresql && pg_annotate import images --table photos"""
    unshare = ["unshare", "--mount", *(["--map-root-user"] if os.geteuid() else [])]
    environment = {"PATH": "/usr/bin:/bin", "PGUSER": "postgres", "PGDATABASE": db.info.dbname}
    subprocess.run(
        [*unshare, "sh", "-c", script], cwd=server.directory, env=environment, check=True
    )
    assert fetch_value(db, "SELECT image FROM photos") == CAT_IMAGE


def test_without_weights_a_restore_and_searches_work(own_server):
    with own_server.connect() as db:
        add_fixtures(db)
        assert can_train(db)
        db.execute("ALTER TABLE colors ADD tags labelvec")
        db.execute("CREATE INDEX ON colors USING gist (tags)")
        db.execute("SELECT annotate.watch('colors', model => 'own', mode => 'sync')")
        assert fetch_value(db, "SELECT annotate.wait('colors', '60 s')")
        db.execute("CREATE DATABASE restored TEMPLATE template0")
    dump = subprocess.check_output([PG_BIN / "pg_dump", own_server.get_dsn()])
    moved_weights = WEIGHTS_PATH.rename(WEIGHTS_PATH.with_suffix(".aside"))
    try:
        own_server.restart()
        psql = [PG_BIN / "psql", own_server.get_dsn("restored"), "-Xq", "-v", "ON_ERROR_STOP=1"]
        subprocess.run(psql, input=dump, check=True, stdout=subprocess.DEVNULL)
        with own_server.connect("restored") as db:
            search = "SELECT id FROM colors WHERE tags @@ 'red' ORDER BY tags <=> 'red'"
            assert sorted(db.execute(search)) == [(3,), (6,), (9,)]
            for model in ("own", "imagenet"):
                with pytest.raises(errors.UndefinedFile, match=str(WEIGHTS_PATH)):
                    fetch_value(db, "SELECT predict_label(%s)", model)
    finally:
        moved_weights.rename(WEIGHTS_PATH)
    with own_server.connect("restored") as db:
        assert fetch_value(db, "SELECT predict_label('own')") == "red"


def test_reinstalling_does_not_affect_a_running_server(server, db):
    add_fixtures(db)
    assert can_tag_cat(db)
    library = LIBRARY_DIRECTORY / "pg_annotate.so"
    with open(library, "rb") as loaded:
        with subprocess.Popen(os.environ["REINSTALL"], shell=True) as installer:
            while installer.poll() is None:
                # A file may be missing briefly, but is never partially written.
                missing = suppress(errors.UndefinedFile, errors.InternalError_)
                with server.connect(db.info.dbname) as new_connection, missing:
                    new_connection.execute("SELECT '{}'::labelvec, pg_sleep(0.05)")
        assert installer.returncode == 0
        assert os.fstat(loaded.fileno()).st_nlink == 0, "the loaded library was written to"
    assert can_train(db)
    assert can_tag_cat(db)
    assert "reinitializing" not in server.read_log()
