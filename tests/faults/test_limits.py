"""Expensive images and bulk work are throttled, and do not affect other callers."""

import re
from pathlib import Path

import pytest
from expensive_images import make_huge_bmp, make_slow_png
from processes import FEATURES_QUERY, apply_settings, start_query, wait_for_cpu_use, wait_for_engine
from psycopg import errors
from support.polling import wait_until
from support.queries import fetch_engine_status, fetch_value
from support.watches import create_watch, insert_images, set_up_photos, wait_for_tags

IMAGE_FEATURES_QUERY = "SELECT annotate.features(%b, 'resnet18')"


def get_peak_megabytes(pid):
    return int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) >> 10


def test_memory_budget_throttles_200_megapixel_images(own_server, admin):
    # With a thread for each image, only the memory budget limits them. They total 4,000 MB.
    apply_settings(admin, threads="20", max_memory="3GB")
    fetch_value(admin, FEATURES_QUERY, 1)
    pid = fetch_engine_status(admin, "pid")
    baseline = get_peak_megabytes(pid)
    futures = [
        start_query(own_server, IMAGE_FEATURES_QUERY, make_huge_bmp(10 * n))[1] for n in range(20)
    ]
    wait_until(lambda: fetch_engine_status(admin, "waiting") >= 5, 60)
    assert len(fetch_value(admin, FEATURES_QUERY, 2)) == 512
    assert not all(future.done() for future in futures)
    assert len({tuple(future.result(300)) for future in futures}) == 20
    assert 150 < get_peak_megabytes(pid) - baseline < 1024
    # None ran out of memory and was tried again.
    assert admin.execute("SELECT pid, images FROM annotate.engine").fetchone() == (pid, 22)


def test_decode_timeout_fails_only_its_row(own_server, model):
    with own_server.connect() as db:
        set_up_photos(db, model)
        insert_images(db, "red", "green", "blue", "red", "green", "blue")
        db.execute("UPDATE photos SET image = %b WHERE id = 4", [make_slow_png()])
        db.execute("CLUSTER photos USING photos_pkey")
        apply_settings(db, decode_timeout="1s")
        expected = ["red", "green", "blue", None, "green", "blue"]

        with pytest.raises(errors.DataException, match="decode_timeout"):
            db.execute("SELECT annotate_image(image) FROM photos WHERE id = 4")
        on_error_null_query = (
            "SELECT (annotate_image(image, on_error => 'null')::text[])[1] FROM photos"
        )
        assert [label for (label,) in db.execute(on_error_null_query)] == expected
        create_watch(db)
        assert fetch_value(db, "SELECT annotate.wait('photos', '2 min')")
        assert wait_for_tags(db) == expected
        [(key, cause)] = db.execute("SELECT key, cause FROM annotate.failures")
        assert key == "4" and "decode_timeout" in cause
    assert "reinitializing" not in own_server.read_log()


@pytest.mark.parametrize(
    "bulk_statement",
    [
        "UPDATE photos SET tags = annotate_image(image)",
        "SELECT annotate.watch('photos')",
        "SELECT train_wrsvm('photos', labels_column => 'note', backbone => 'resnet18')",
    ],
    ids=["update", "backfill", "training"],
)
def test_bulk_work_does_not_starve_interactive_calls(own_server, model, bulk_statement):
    """Each row after the first occupies the only bulk thread for seconds, yet no call waits."""
    with own_server.connect() as db:
        set_up_photos(db, model).execute("CREATE ROLE other LOGIN")
        apply_settings(db, threads="1")
        insert_images(db, "red")
        slow_rows = "INSERT INTO photos SELECT n, %b || int4send(n) FROM generate_series(2, 9) n"
        db.execute(slow_rows, [make_slow_png()])
        db.execute("UPDATE photos SET note = 'label'")
        assert fetch_value(db, "SELECT predict_label('default', 'blue')") == "blue"
        process = wait_for_engine(db)
        start_query(own_server, bulk_statement)
        wait_for_cpu_use(process)

        before = fetch_engine_status(db, "images")
        with own_server.connect(user="other") as other:
            for color in ("red", "green", "blue"):
                assert fetch_value(other, "SELECT predict_label('default', %s)", color) == color
        # The three calls, and at most one batch that finished meanwhile.
        assert fetch_engine_status(db, "images") - before <= 3 + 2
        assert fetch_engine_status(db, "pid") == process.pid
