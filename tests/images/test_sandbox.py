"""Every decoder works inside the sandbox."""

from support.queries import fetch_value
from variants import FORMATS, get_variants


def test_engine_reads_every_variant(db):
    for image_format in FORMATS:
        for name, file in get_variants(image_format)[0].items():
            assert len(fetch_value(db, "SELECT annotate.features(%b, 'resnet18')", file)) == 512, (
                name
            )
