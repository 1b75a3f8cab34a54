"""The web page's latency from submitting a search to displaying its thumbnails."""

import io
import os
import random
import statistics

from PIL import Image
from support.paths import CAMERA_PATHS, PHOTO_DIRECTORY
from support.server import Server
from support.web import launch_chromium, run_web_server

ROW_COUNT = int(os.environ.get("ROWS", 100_000))
TRIAL_COUNT = int(os.environ.get("TRIALS", 5))
LABEL_COUNT = 1000

# Times are the browser's own, from the key to a decoded image.
TIME_SEARCH = """async (query) => {
  const input = document.querySelector("input");
  const old = document.querySelector(".grid");
  input.value = query;
  const start = performance.now();
  input.form.requestSubmit();
  const grid = await new Promise((resolve) => new MutationObserver(() => {
    const found = document.querySelector(".grid");
    if (found && found !== old) resolve(found);
  }).observe(document.body, { childList: true, subtree: true }));
  const results = performance.now() - start;
  const visible = [...grid.querySelectorAll("img")].filter(
    (image) => image.getBoundingClientRect().top < innerHeight);
  const loaded = await Promise.all(
    visible.map((image) => image.decode().then(() => performance.now() - start)));
  const columns = getComputedStyle(grid).gridTemplateColumns.split(" ").length;
  return [results, Math.max(...loaded.slice(0, columns)), Math.max(...loaded), loaded.length];
}"""

QUERIES = {
    "a frequent label": "w1",
    "a rarer one": "w60",
    "two labels": "w1 w2",
    "only an exclusion": "-w1",
}


def encode_jpegs(paths, size):
    for path in paths:
        file = io.BytesIO()
        Image.open(path).convert("RGB").resize(size).save(file, "JPEG", quality=85)
        yield file.getvalue()


def load_rows(db):
    """Draws four labels per row from a Zipf distribution, with random scores."""
    generator = random.Random(1)
    words = [f"w{n}" for n in range(1, LABEL_COUNT + 1)]
    weights = [1 / n for n in range(1, LABEL_COUNT + 1)]
    db.execute("CREATE TABLE photos (id int PRIMARY KEY, image bytea, tags labelvec)")
    db.execute("ALTER TABLE photos ALTER image SET STORAGE EXTERNAL")
    with db.cursor().copy("COPY photos (id, tags) FROM STDIN") as copy:
        for key in range(ROW_COUNT):
            labels = sorted(set(generator.choices(words, weights, k=4)))
            scores = ", ".join(f'"{label}": {generator.uniform(0.05, 1):.4f}' for label in labels)
            copy.write_row((key, "{" + scores + "}"))
    db.execute("CREATE INDEX ON photos USING gist (tags); ANALYZE photos")


def store_images(db, client, files):
    """Fills only the rows that will be shown, since no other image is read."""
    results = [client.get("search", q=query)["rows"] for query in QUERIES.values()]
    keys = {row["key"] for rows in results for row in rows}
    for index, key in enumerate(sorted(keys)):
        db.execute("UPDATE photos SET image = %b WHERE id = %s", [files[index % len(files)], key])
    db.execute("VACUUM photos")


def time_search(browser, client, query):
    """Uses a new browser profile, so that no thumbnail is cached."""
    with browser.new_context(viewport={"width": 1280, "height": 800}) as context:
        page = context.new_page()
        page.goto(client.url + "search?q=nothing", wait_until="networkidle")
        return page.evaluate(TIME_SEARCH, query)


def print_results(browser, client, case, queries):
    for name in queries:
        times = [time_search(browser, client, QUERIES[name]) for _ in range(TRIAL_COUNT)]
        results, line, screen, count = map(statistics.median, zip(*times, strict=True))
        print(f"| {case} | {name} | {results:.0f} | {line:.0f} | {screen:.0f} ({count:.0f}) |")


def main():
    sources = CAMERA_PATHS or [
        PHOTO_DIRECTORY / name for name in ("astronaut.png", "coffee.png", "chelsea.png")
    ]
    web, originals = (list(encode_jpegs(sources, size)) for size in [(1024, 768), (4000, 3000)])
    with Server() as server, server.start().connect() as db, launch_chromium() as browser:
        load_rows(db)
        with run_web_server(server.get_dsn(), "--table", "photos") as client:
            sizes = [statistics.mean(map(len, files)) / 1000 for files in (web, originals)]
            print(f"{ROW_COUNT:,} rows; JPEGs of {sizes[0]:.0f} and {sizes[1]:.0f} kB. In ms:\n")
            print("| images | query | results | first line | whole screen (thumbnails) |")
            print("|---|---|---|---|---|")
            store_images(db, client, web)
            time_search(browser, client, "w1")  # Starts the engine.
            print_results(browser, client, "1024 × 768", QUERIES)
            db.execute("ALTER TABLE photos ADD labels labelvec")
            print_results(browser, client, "1024 × 768, `labels` not indexed", ["a frequent label"])
            db.execute("ALTER TABLE photos DROP labels")
            client.get("table")  # Makes the command reload the columns.
            store_images(db, client, originals)
            print_results(browser, client, "12 megapixels", ["a frequent label"])


if __name__ == "__main__":
    main()
