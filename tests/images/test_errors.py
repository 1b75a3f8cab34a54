"""SQL errors for values that are not valid images."""

import base64

import psycopg
import pytest
from support.queries import fetch_value
from synthetic_images import encode_image, make_gradient

JPEG = encode_image(make_gradient(), "JPEG")
HUGE_GIF = b"GIF89a\xff\xff\xff\xff" + encode_image(make_gradient(), "GIF")[10:]
# Each value, with a substring of its error message and of its hint.
INVALID_IMAGES = [
    (b"", "empty", "NULL"),
    (JPEG[:-200], "JPEG image is truncated", "original"),
    (b"P6 1 1 255 abc", "unsupported image format", "JPEG, PNG"),
    (base64.b64encode(JPEG), "base64", "decode(value, 'base64')"),
    (b"/srv/photos/dog.jpg", "file path", "pg_read_binary_file"),
    (encode_image(make_gradient(), "PDF"), "PDF", "pdftoppm"),
    (HUGE_GIF, "65535 x 65535 exceeds the limit", "scaled-down"),
]


def test_error_has_a_message_and_a_hint(db):
    for data, message, hint in INVALID_IMAGES:
        with pytest.raises(psycopg.DataError, match=message) as raised:
            fetch_value(db, "SELECT annotate_image(%s)", data)
        assert hint in raised.value.diag.message_hint


def test_on_error_null_keeps_the_valid_rows(db):
    images = [image for data, *_ in INVALID_IMAGES for image in (data, JPEG)]
    query = """SELECT annotate_image(image, top_k => 3, on_error => 'null')::text
               FROM unnest(%s::bytea[]) image"""
    tags = fetch_value(db, "SELECT annotate_image(%s, top_k => 3)::text", JPEG)
    assert db.execute(query, [images]).fetchall() == [(None,), (tags,)] * len(INVALID_IMAGES)
