"""META.json, and the installer on stub files. installed.py tests the real packages."""

import json
import os
import shutil
import subprocess

import pytest
from support.paths import PG_BIN, ROOT
from support.queries import fetch_value


def test_meta_json_has_the_projects_version(db):
    meta = json.loads((ROOT / "META.json").read_text())
    provided = meta["provides"]["pg_annotate"]
    version = fetch_value(db, "SELECT extversion FROM pg_extension WHERE extname = 'pg_annotate'")
    assert meta["version"] == provided["version"] == version
    assert (ROOT / provided["file"]).exists()


@pytest.fixture
def install(db, tmp_path):
    """A function that installs an archive with `libraries`, and returns the installed files."""
    target = tmp_path / "a server"

    def run_installer(*arguments, libraries=(), major=db.info.server_version // 10000):
        archive = tmp_path / "an archive"
        shutil.rmtree(archive, ignore_errors=True)
        names = ["lib/pg_annotate.so", "lib/pg_annotate/bin/pg_annotate", "share/extension/x.sql"]
        for name in names + [f"lib/pg_annotate/lib/{library}" for library in libraries]:
            (archive / name).parent.mkdir(parents=True, exist_ok=True)
            (archive / name).touch()
        (archive / "postgresql-version").write_text(f"{major}\n")
        environment = os.environ | {"DESTDIR": str(target), "PG_CONFIG": str(PG_BIN / "pg_config")}
        script = shutil.copy(ROOT / "packaging/install.sh", archive)
        subprocess.run([script, *arguments], env=environment, check=True, capture_output=True)
        return {path.name: path for path in target.rglob("*") if not path.is_dir()}

    return run_installer


def test_upgrading_and_uninstalling_remove_only_what_was_installed(install):
    install(libraries=["old.so"])["installed-files"].with_name("own.safetensors").touch()
    assert {"old.so", "new.so", "own.safetensors"} & set(install(libraries=["new.so"])) == {
        "new.so",
        "own.safetensors",
    }
    assert set(install("--uninstall")) == {"own.safetensors"}


def test_files_for_another_server_version_are_rejected(install, tmp_path):
    with pytest.raises(subprocess.CalledProcessError) as raised:
        install(major=14)
    assert b"These files are for PostgreSQL 14" in raised.value.stderr
    assert not (tmp_path / "a server").exists()
