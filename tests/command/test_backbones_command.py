import hashlib
import json
import time
from email.utils import formatdate

import pytest
from command_runner import Command
from mock_hub import run_hub

FILES = {"model.safetensors": b"weights" * 9999, "spiece.model": b"pieces"}
WEIGHTS = FILES["model.safetensors"]
REVISION = "0123456789abcdef0123456789abcdef01234567"


@pytest.fixture
def hub(monkeypatch):
    with run_hub(FILES) as server:
        monkeypatch.setenv("HF_ENDPOINT", server.url + "/")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.delenv("HF_TOKEN", raising=False)
        yield server


@pytest.fixture
def run_backbones(tmp_path, hub):
    """Runs the subcommand on a weights directory with one manifest, for the backbone "mine"."""
    weights, tokenizer = (hashlib.sha256(content).hexdigest() for content in FILES.values())
    manifest = {"architecture": "siglip", "repository": "us/mine", "sha256": weights}
    manifest |= {"tokenizer": "spiece.model", "tokenizer_sha256": tokenizer}
    (tmp_path / "mine.json").write_text(json.dumps(manifest))
    return lambda *arguments, exit_code=0: Command().run(
        "backbones", *arguments, "--directory", tmp_path, "--json", exit_code=exit_code
    )


def get_state(result):
    return {row["name"]: row["state"] for row in json.loads(result.stdout)}["mine"]


def test_every_manifest_file_is_downloaded_verified_and_repaired(run_backbones, hub, tmp_path):
    assert (
        get_state(run_backbones())
        == get_state(run_backbones("verify", "mine", exit_code=1))
        == "missing"
    )
    assert get_state(run_backbones("download", "mine")) == "installed"
    assert [request.path for request in hub.requests[::2]] == [
        f"/us/mine/resolve/main/{name}" for name in FILES
    ]
    assert (tmp_path / "mine.spiece.model").read_bytes() == b"pieces"
    assert get_state(run_backbones("verify")) == "verified"
    (tmp_path / "mine.spiece.model").write_bytes(b"other")
    assert get_state(run_backbones("verify", exit_code=1)) == "damaged"
    run_backbones("download", "mine")
    assert get_state(run_backbones("verify")) == "verified"
    assert len(hub.storage.requests) == 3


def test_cache_avoids_second_download(run_backbones, hub, tmp_path):
    for _ in range(2):
        run_backbones("download", "mine", "--cache", tmp_path / "cache")
        assert get_state(run_backbones("verify")) == "verified"
        (tmp_path / "mine.safetensors").unlink()
    assert len(hub.storage.requests) == 2


def test_failed_download_leaves_no_files(run_backbones, hub, tmp_path):
    hub.storage.revisions["main"]["model.safetensors"] = b"<html>Please log in</html>"
    assert "checksum" in run_backbones("download", "mine", exit_code=1).stderr
    hub.storage.revisions.clear()
    assert "404" in run_backbones("download", "mine", exit_code=1).stderr
    assert [file.name for file in tmp_path.iterdir()] == ["mine.json"]
    assert "no repository" in run_backbones("download", "alexnet", exit_code=1).stderr
    assert '"resnet18"' in run_backbones("download", "resnet19", exit_code=1).stderr


def pin_revision(directory):
    manifest = directory / "mine.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"revision": REVISION}))


def get_range_headers(hub):
    """Returns the Range header of each request for the weights."""
    return [r.headers["Range"] for r in hub.storage.requests if r.path.endswith("safetensors")]


def test_the_pinned_revision_is_used_after_main_has_changed(run_backbones, hub, tmp_path):
    pin_revision(tmp_path)
    hub.storage.revisions = {REVISION: FILES, "main": dict.fromkeys(FILES, b"newer")}
    run_backbones("download", "mine")
    assert [request.path for request in hub.storage.requests] == [f"/{REVISION}/{n}" for n in FILES]


@pytest.mark.parametrize("pinned_files", [{}, dict.fromkeys(FILES, b"other")])
def test_main_is_the_fallback(run_backbones, hub, tmp_path, pinned_files):
    pin_revision(tmp_path)
    hub.storage.revisions[REVISION] = pinned_files
    assert "falling back to main" in run_backbones("download", "mine").stderr
    assert get_state(run_backbones("verify")) == "verified"


@pytest.mark.parametrize(
    ("status", "headers"),
    [
        (429, {"Retry-After": "2", "RateLimit": '"resolvers";r=0;t=300'}),
        (503, {"Retry-After": "2"}),
        (429, {"RateLimit": '"api";r=5;t=300, "resolvers";r=0;t=2'}),
        (429, {"RateLimit": "limit=10, remaining=0, reset=2"}),
        (429, {"RateLimit-Reset": "2"}),
    ],
)
def test_the_requested_delay_is_respected(run_backbones, hub, status, headers):
    hub.errors = [(status, headers)]
    assert "retrying in 2s" in run_backbones("download", "mine").stderr
    assert hub.requests[1].time - hub.requests[0].time >= 2


def test_retry_after_may_be_a_date_from_the_redirect_target(run_backbones, hub):
    retry_time = int(time.time()) + 3
    hub.storage.errors = [(429, {"Retry-After": formatdate(retry_time, usegmt=True)})]
    run_backbones("download", "mine")
    assert hub.storage.requests[1].time >= retry_time


def test_a_long_delay_is_an_error_without_another_request(run_backbones, hub, tmp_path):
    pin_revision(tmp_path)
    hub.errors = [(429, {"Retry-After": "3600"})]
    assert "wait 3600s" in run_backbones("download", "mine", exit_code=1).stderr
    assert len(hub.requests) == 1


def test_token_is_sent_only_to_the_hub(run_backbones, hub, monkeypatch):
    hub.token = "hf_example"
    assert "HF_TOKEN" in run_backbones("download", "mine", exit_code=1).stderr
    monkeypatch.setenv("HF_TOKEN", "hf_example\n")
    hub.storage.sent_sizes = [100]
    assert "hf_example" not in run_backbones("download", "mine").stderr
    assert [request.headers["Authorization"] for request in hub.storage.requests] == [None] * 3


def test_an_expired_token_does_not_block_a_public_file(run_backbones, hub, monkeypatch):
    monkeypatch.setenv("HF_TOKEN", "hf_expired")
    hub.errors = [(401, {})]
    run_backbones("download", "mine")
    assert [r.headers["Authorization"] for r in hub.requests[:2]] == ["Bearer hf_expired", None]


def test_a_download_resumes_for_as_long_as_it_makes_progress(run_backbones, hub):
    hub.storage.sent_sizes = [1000] * 5
    run_backbones("download", "mine")
    assert get_range_headers(hub) == [None] + [f"bytes={n * 1000}-" for n in range(1, 6)]
    assert get_state(run_backbones("verify")) == "verified"


def test_the_next_run_resumes_a_failed_download(run_backbones, hub):
    hub.storage.sent_sizes = [1000, 0, 0, 0]
    run_backbones("download", "mine", exit_code=1)
    assert get_state(run_backbones()) == "missing"
    hub.storage.requests.clear()
    run_backbones("download", "mine")
    assert get_range_headers(hub) == ["bytes=1000-"]


@pytest.mark.parametrize(
    ("partial", "supports_range", "expected_ranges"),
    [
        pytest.param(WEIGHTS[:10], False, ["bytes=10-"], id="range ignored"),
        pytest.param(b"stale", True, ["bytes=5-", None], id="wrong bytes"),
        pytest.param(bytes(99999), True, ["bytes=99999-", None], id="too long"),
        pytest.param(WEIGHTS, True, [], id="complete"),
    ],
)
def test_any_partial_file_yields_the_complete_file(
    run_backbones, hub, tmp_path, partial, supports_range, expected_ranges
):
    (tmp_path / "mine.safetensors.partial").write_bytes(partial)
    hub.storage.supports_range = supports_range
    run_backbones("download", "mine")
    assert get_range_headers(hub) == expected_ranges
    assert (tmp_path / "mine.safetensors").read_bytes() == WEIGHTS
    assert not list(tmp_path.glob("*.partial"))
