import json

import pytest
from command_runner import Command, create_files, fetch_photos

IMAGE_NAMES = ["a.jpg", "sub/b.jpg", "sub/cafe\u0301.png", "x/same.jpg", "y/same.jpg"]
PLAIN_CSV = 'path,labels\na.jpg,"dog, sofa"\nsub/b.jpg,chat noir\nsub/cafe\u0301.png,été\n'
EXPECTED_LABELS = {
    "a.jpg": {"dog": 1, "sofa": 1},
    "sub/b.jpg": {"chat noir": 1},
    "sub/cafe\u0301.png": {"été": 1},
}
CSV_ROWS = PLAIN_CSV.partition("\n")[2]


@pytest.fixture(scope="module")
def db(server):
    """Shared by the module, since creating a database takes longer than these tests."""
    with server.connect() as admin:
        admin.execute("CREATE DATABASE label_files TEMPLATE template0")
    with server.connect("label_files") as connection:
        connection.execute("CREATE SCHEMA off_path; CREATE EXTENSION pg_annotate SCHEMA off_path")
        yield connection


class ImportFixture:
    """A directory with IMAGE_NAMES, which is imported into `photos` with a label file."""

    def __init__(self, db, command, base_directory):
        self.db, self.command, self.base_directory = db, command, base_directory
        self.directory = base_directory / "images"
        create_files(self.directory, *IMAGE_NAMES)
        db.execute("DROP TABLE IF EXISTS photos")

    def import_labels(self, content, *options, name="labels.csv", exit_code=0):
        (self.base_directory / name).write_bytes(
            content.encode() if isinstance(content, str) else content
        )
        arguments = [
            "import",
            self.directory,
            "-t",
            "photos",
            "--labels",
            self.base_directory / name,
        ]
        return self.command.run(*arguments, *options, exit_code=exit_code)

    def fetch_labels(self):
        rows = fetch_photos(self.db, self.directory, "labels::jsonb")
        return {name: labels for name, labels in rows.items() if labels is not None}


@pytest.fixture
def importer(server, db, tmp_path):
    return ImportFixture(db, Command(server.get_dsn(db.info.dbname)), tmp_path)


CSV_VARIANTS = {
    "plain": PLAIN_CSV,
    "byte-order mark and CRLF": "\ufeff" + PLAIN_CSV.replace("\n", "\r\n"),
    "old Macintosh line ends": PLAIN_CSV.replace("\n", "\r"),
    "UTF-16 with tabs": "File\tTags\na.jpg\tdog; sofa\nb.jpg\tchat noir\ncafé.png\tété".encode(
        "utf-16"
    ),
    "title, semicolons and blank rows": "sep=;\nOur photos, 2024;;\n;;\n FILE NAME ;Notes;Keywords"
    '\na.jpg;"a ""b"";\nc";dog, sofa\n;;\n\nb.jpg;;chat noir;\nCAFÉ.PNG;;été\nx/same.jpg;;N/A\n',
    "no header": CSV_ROWS,
    "a header in German": "Datei,Schlagwörter\n" + CSV_ROWS,
    "unquoted commas": PLAIN_CSV.replace('"', ""),
    "a row for each label": "label,image\ndog,a.jpg\nsofa,a.jpg\nDOG,a.jpg\nchat noir,b.jpg\n"
    "été,café.png",
    "numbered columns, no extensions": "id,Label 1,Label 2\na,dog,sofa\nb,chat noir\ncafé,,été",
    "a column for each label": "photo,dog,sofa,chat noir,été\na.jpg,x,1.00\nb.jpg,,,TRUE\n"
    "café.png,,,,yes",
    "list literals": ",path,labels\n0,a.jpg,\"['dog', 'sofa']\"\n1,b.jpg,{chat noir}\n"
    '2,café.png,"[""\\u00e9t\\u00e9""]"',
    "paths from another machine": "path,labels\nC:\\Users\\me\\Images\\a.jpg,dog|sofa\n"
    "images/sub/b.jpg,chat noir\n.\\sub\\café.png,été",
}


@pytest.mark.parametrize("variant", CSV_VARIANTS)
def test_csv_variants_yield_the_same_labels(importer, variant):
    importer.import_labels(CSV_VARIANTS[variant])
    assert importer.fetch_labels() == EXPECTED_LABELS


@pytest.mark.parametrize(
    ("content", "message", "options"),
    [
        (
            PLAIN_CSV.replace("e\u0301", "é").encode("cp1252"),
            "4 is not UTF-8",
            "--encoding cp1252",
        ),
        (
            PLAIN_CSV.replace("labels", "tags,category"),
            '"tags", "category"',
            "--labels-column Tags",
        ),
        (PLAIN_CSV.replace("labels", "what,when"), "which column holds", "--labels-column what"),
        (PLAIN_CSV.replace("noir", "noir;"), 'by "," (line 2) or by ";"', "--label-separator ,;"),
        (
            "n,what\n" + CSV_ROWS.replace(".jpg", "").replace(".png", ""),
            "no column",
            "--path-column n",
        ),
    ],
)
def test_ambiguity_is_reported_and_resolved_by_an_option(importer, content, message, options):
    stderr = importer.import_labels(content, exit_code=1).stderr
    assert message in stderr
    assert options.split()[0] in stderr
    importer.import_labels(content, *options.split())
    assert importer.fetch_labels() == EXPECTED_LABELS


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (PLAIN_CSV + "same.jpg,cat", 'line 5: "same.jpg" may be'),
        (PLAIN_CSV + 'x/same.jpg,"cat\ny/same.jpg,dog', "quote on line 5 is not closed"),
        (PLAIN_CSV + ",cat", "line 5 has labels but names no image"),
        (PLAIN_CSV + "a.jpg," + "long" * 300, "line 5 has an invalid label"),
        ("path,dog\na.jpg,1\na.jpg,0", "line 3 contradicts"),
        ("path,dog\na.jpg,1\nb.jpg,0\nTotal,2", 'line 4 has "2" in the column "dog"'),
        ("path,label,score\na.jpg,dog,0.4", 'line 2 has the score "0.4"'),
        ("path,labels,place\na.jpg,dog,sofa,home", "line 2 has more cells than the header"),
        ("a.jpg,dog,2024-01-01", "no header says"),
        ("path,labels\nother/a.jpg,dog", "none of its images"),
        (b"PK\3\4", "Save the sheet as CSV"),
        ("", "found no column"),
    ],
)
def test_invalid_file_leaves_the_database_unchanged(importer, content, message):
    assert message in importer.import_labels(content, exit_code=1).stderr
    assert importer.db.execute("SELECT to_regclass('photos')").fetchone() == (None,)


def test_coco_file_is_imported_and_validated(importer):
    coco = {
        "annotations": [
            {"image_id": 1, "category_id": 7, "segmentation": [[1, 2]]},
            {"image_id": 1, "category_id": 7},
            {"image_id": "1", "segments_info": [{"category_id": 8}]},
        ],
        "images": [{"id": n, "file_name": x} for n, x in enumerate(["b.jpg", "a.jpg", "gone.jpg"])],
        "categories": [{"id": 7, "name": "dog"}, {"id": 8, "name": "sofa"}],
        "info": {"images": {"id": 5}},
    }
    result = importer.import_labels(json.dumps(coco), "--json", name="coco.JSON", exit_code=2)
    assert [file["path"] for file in json.loads(result.stdout)["missing"]] == ["gone.jpg"]
    assert importer.fetch_labels() == {"a.jpg": {"dog": 1, "sofa": 1}, "sub/b.jpg": {}}
    del coco["categories"][1]
    assert (
        "not listed"
        in importer.import_labels(json.dumps(coco), name="coco.json", exit_code=1).stderr
    )
    assert "no list of images" in importer.import_labels("[]", name="coco.json", exit_code=1).stderr


def test_existing_option_controls_how_labels_are_merged(importer):
    importer.command.run("import", importer.directory, "-t", "photos", "--folder-labels")
    assert importer.fetch_labels()["sub/b.jpg"] == {"sub": 1}
    importer.db.execute("""UPDATE photos SET labels = '{"dog": 0}' WHERE path ~ 'b.jpg$'""")
    content = "path,labels\na.jpg,dog\nb.jpg,Dog;cat"
    assert "1 image had other labels" in importer.import_labels(content).stderr
    assert [importer.fetch_labels()[name] for name in IMAGE_NAMES[:2]] == [{"dog": 1}, {"dog": 0}]
    importer.import_labels(content, "--existing", "add")
    assert importer.fetch_labels()["sub/b.jpg"] == {"dog": 0, "cat": 1}
    assert importer.import_labels(content, "--existing", "replace").stderr == ""
    assert importer.fetch_labels()["sub/b.jpg"] == {"Dog": 1, "cat": 1}
    assert importer.fetch_labels()["x/same.jpg"] == {"x": 1}


def test_export_round_trips_with_rejected_labels(importer):
    importer.import_labels("path,dog,été\na.jpg,1,0\nb.jpg,0,1")
    expected = {"a.jpg": {"dog": 1, "été": 0}, "sub/b.jpg": {"dog": 0, "été": 1}}
    assert importer.fetch_labels() == expected
    assert len(importer.command.run_json("search", "dog", "-t", "photos")) == 1
    exported = importer.command.run("export", "-t", "photos").stdout
    importer.db.execute("DROP TABLE photos")
    importer.import_labels(exported)
    assert importer.fetch_labels() == expected
