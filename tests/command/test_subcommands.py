import csv
import io
import re
import signal
import subprocess

import pytest
from command_runner import PROGRAM, Command, create_files
from support.fixtures import add_fixtures, create_large_table
from support.paths import PHOTO_DIRECTORY, PREFIX
from support.polling import wait_until
from support.queries import fetch_value

TRAINING_COUNT_QUERY = "SELECT count(*) FROM annotate.progress WHERE task <> 'watch'"


@pytest.fixture
def image_directory(db, tmp_path):
    """Images in subdirectories that are named after their colors."""
    add_fixtures(db)
    for key, image, (color,) in db.execute("SELECT * FROM colors"):
        create_files(tmp_path, f"{color}/{key}.bmp", content=image)
    return tmp_path


def test_import_train_evaluate_tag_and_status_end_to_end(db, command, image_directory):
    command.run("import", image_directory, "-t", "photos", "--folder-labels")
    method_arguments = ["--method", "logistic", "-o", "seed=3", "-o", "optimize=macro_f1"]
    model = command.run_json("train", "-t", "photos", "--backbone", "resnet18", *method_arguments)
    assert (model["method"], model["images"], model["labels"]) == ("logistic", 9, 3)
    summary = fetch_value(db, "SELECT summary::text FROM annotate.models WHERE model = 'default'")
    assert '"seed": 3' in summary and '"optimize": "macro_f1"' in summary
    command.run("import", image_directory, "-t", "photos", "--watch")
    assert command.run_json("evaluate", "--top-k", "1")["f1"] == 1
    assert re.search(r"\nred +3 +3 +3 +1.000", command.run("evaluate", "-k0", "--per-label").stdout)

    create_files(
        image_directory, "truncated.bmp", content=(image_directory / "red/3.bmp").read_bytes()[:99]
    )
    output = command.run_json(
        "tag", image_directory, image_directory / "absent.jpg", "--top-k", "1", exit_code=2
    )
    predictions = [(row["path"].split("/")[-2], *row["tags"]) for row in output["pictures"]]
    assert predictions == [(color, color) for color in ("blue", "green", "red") for _ in range(3)]
    assert len(output["problems"]) == 2
    assert re.fullmatch(
        r".*/3.bmp: red \d.\d{3}\n", command.run("tag", image_directory / "red/3.bmp").stdout
    )

    command.run("import", image_directory)
    status = command.run_json("status", "--wait", exit_code=2)
    assert "damaged" in status["failures"][0]["cause"]
    assert "default@1" in command.run("status").stdout
    findings = {(entry["check"], entry["state"]) for entry in command.run_json("doctor")}
    assert {("model default@1", "ok"), ("watch on photos", "warning")} <= findings
    assert "does not know: rde" in command.run("search", "rde").stderr
    db.execute("SELECT annotate.pause('photos'); UPDATE photos SET tags = NULL")
    assert "is paused" in command.run("status", "--wait", exit_code=1).stderr


def test_train_and_tag_with_words(db, command, image_directory):
    command.run("import", image_directory, "-t", "photos", "--folder-labels")
    db.execute("ALTER TABLE photos ADD terms text[]; UPDATE photos SET terms = labels::text[]")
    train_arguments = ["train", "-t", "photos", "--backbone", "resnet18", "--words-column", "terms"]
    assert (
        command.run_json(*train_arguments, "--method", "weak", "-o", 'classes=["red", "blue"]')[
            "labels"
        ]
        == 2
    )
    command.run(*train_arguments, "--method", "mkl")
    image_path = image_directory / "red/3.bmp"
    (output,) = command.run_json("tag", "--words", "blue,sky", image_path, "-k3")["pictures"]
    query = "SELECT annotate_image(%b, top_k => 3, words => '{blue,sky}')::jsonb"
    assert output["tags"] == fetch_value(db, query, image_path.read_bytes())


@pytest.mark.skipif(
    not (PREFIX / "share/pg_annotate/siglip-base.spiece.model").exists(),
    reason="siglip-base is not installed",
)
def test_train_zero_shot_from_label_names(db, command, image_directory):
    names = ["--names", "cat,rocket", "--describe", "SKU-1=a cup of coffee, on a saucer"]
    model = command.run_json("train", *names, "--table", "colors", "-o", "max_rows=4")
    assert (model["method"], model["labels"]) == ("names", 3)
    output = command.run_json(
        "tag", PHOTO_DIRECTORY / "chelsea.png", PHOTO_DIRECTORY / "coffee.png", "-k1"
    )
    assert [list(row["tags"]) for row in output["pictures"]] == [["cat"], ["SKU-1"]]


@pytest.fixture
def tagged_photos(db):
    db.execute(
        r"""CREATE TABLE photos (id int PRIMARY KEY, path text, image bytea, labels labelvec,
                                 tags labelvec);
            INSERT INTO photos VALUES
              (1, '=cmd()', NULL, NULL, '{"dog": 0.5, "night sky": 0.25}'),
              (2, 'b', NULL, '{"dog": 0}', '{"dog": 0.9}'),
              (3, E'c\x1b[2J\u009b', NULL, '{"dog": 1, "@a\"; -b": 1}', '{"cat": 0.7}'),
              (-4, 'é,d', NULL, NULL, '{"dog": 0.75, "cat": 0.5}');
            SELECT annotate.watch('photos', NULL, 'tags', options => '{"existing": "keep"}');
            GRANT SELECT ON photos TO PUBLIC"""
    )


def test_search_accepts_words_or_labelquery_and_human_labels_override_tags(
    db, command, tagged_photos
):
    db.execute("CREATE ROLE searcher LOGIN")
    searcher = Command(command.dsn + " user=searcher")

    def search_scores(*arguments):
        return [(row["id"], row["score"]) for row in searcher.run_json("search", *arguments)]

    assert search_scores("dog") == [(3, 1), (-4, 0.75), (1, 0.5)]
    assert search_scores("dog", "--limit", "2") == [(3, 1), (-4, 0.75)]
    assert search_scores("dog & !cat") == search_scores("dog -cat") == [(1, 0.5)]
    assert search_scores('"night sky"', "or", "cat") == [(3, 0.7), (-4, 0.5), (1, 0.25)]
    assert "c\\x1b[2J\\xc2\\x9b" in searcher.run("search", "cat").stdout
    assert "labelquery" in searcher.run("search", "dog &", exit_code=1).stderr


def test_export_is_exact_in_json_and_escapes_formulas_in_csv(command, tagged_photos):
    rows = command.run_json("export")
    assert [row["path"] for row in rows] == ["é,d", "=cmd()", "b", "c\x1b[2J\x9b"]
    assert rows[2] == {"id": 2, "path": "b", "labels": {"dog": 0}, "tags": {"dog": 0.9}}
    assert list(csv.reader(io.StringIO(command.run("export").stdout.removeprefix("\ufeff")))) == [
        ["id", "path", "labels", "rejected", "tags", "scores"],
        ["-4", "é,d", "", "", "dog; cat", "0.75; 0.5"],
        ["1", "'=cmd()", "", "", "dog; night sky", "0.5; 0.25"],
        ["2", "b", "", "dog", "dog", "0.9"],
        ["3", "c\x1b[2J\x9b", "'@a\"; '-b; dog", "", "cat", "0.7"],
    ]
    assert "\x1b" not in command.run_on_terminal("export")


def test_a_key_with_an_invalid_index_is_skipped(db, command):
    db.execute(
        """CREATE TABLE parent (a int NOT NULL, b int NOT NULL, tags labelvec, UNIQUE (a, b))
             PARTITION BY RANGE (a);
           CREATE TABLE child PARTITION OF parent DEFAULT;
           ALTER TABLE ONLY parent ADD PRIMARY KEY (a);  -- Invalid, so not enforced.
           INSERT INTO parent VALUES (1, 1), (1, 2)"""
    )
    rows = command.run_json("export", "-t", "parent")
    assert rows == [{"a": 1, "b": 1, "tags": None}, {"a": 1, "b": 2, "tags": None}]


def test_errors_state_the_cause_and_a_hint(db, command, image_directory):
    assert (
        "no table that you can read is watched" in command.run("search", "dog", exit_code=1).stderr
    )
    lines = command.run(
        "train", "-t", "colors", "--method", "nope", exit_code=1
    ).stderr.splitlines()
    assert len(lines) == 2 and '"nope"' in lines[0] and "logistic" in lines[1]
    assert "NAME=VALUE" in command.run("train", "-o", "seed", exit_code=64).stderr
    command.run("import", image_directory, "-t", "photos")
    assert 'column "labels"' in command.run("train", "-t", "photos", exit_code=1).stderr
    assert "has no tags" in command.run("export", "-t", "photos", exit_code=1).stderr
    db.execute("SELECT annotate.make_searchable(t) FROM unnest('{colors,photos}'::regclass[]) t")
    assert "watched: colors, photos" in command.run("export", exit_code=1).stderr


def test_doctor_reports_problems_with_hints(db, command, tmp_path):
    (finding,) = Command(f"host={tmp_path}").run_json("doctor", exit_code=1)
    assert (finding["check"], finding["state"]) == ("server", "problem")
    db.execute("UPDATE pg_extension SET extversion = '0.2.0' WHERE extname = 'pg_annotate'")
    assert "ALTER EXTENSION pg_annotate UPDATE" in command.run("doctor", exit_code=1).stdout
    db.execute("DROP EXTENSION pg_annotate")
    assert "CREATE EXTENSION pg_annotate" in command.run("doctor", exit_code=1).stdout


def test_train_shows_progress_and_sigint_cancels_it(db, command, image_directory):
    create_large_table(db, 100_000)
    arguments = ["train", "-t", "many", "--backbone", "resnet18"]
    with subprocess.Popen(command.build_argv(*arguments)) as process:
        wait_until(lambda: fetch_value(db, TRAINING_COUNT_QUERY))
        process.send_signal(signal.SIGINT)
    assert process.returncode == -signal.SIGINT
    wait_until(lambda: not fetch_value(db, TRAINING_COUNT_QUERY), timeout=5)
    assert fetch_value(db, "SELECT count(*) FROM annotate.models") == 1

    output = command.run_on_terminal(
        *arguments, stop_pattern=r"\[.*\] +\d+/\d+, [\d.]+/s, \d\d:\d\d:\d\d left"
    )
    assert "left" in output


def test_every_subcommand_has_examples_and_the_program_links_no_torch_or_opencv():
    subcommand_list = Command().run("--help").stdout.partition("SUBCOMMANDS:")[2]
    names = re.findall(r"^  (\w+) ", subcommand_list, re.MULTILINE)
    assert len(names) >= 10
    for name in names:
        assert (
            f"pg_annotate {name}" in Command().run(name, "--help").stdout.partition("Examples:")[2]
        )
    assert not re.search("torch|opencv", subprocess.check_output(["ldd", PROGRAM], text=True))
