"""The page's four views, in headless Chromium."""

import io
import re

from PIL import Image
from playwright.sync_api import expect
from support.queries import fetch_value

expect.set_options(timeout=30_000)

MARKUP = '<img src=x onerror="alert(1)">'


def has_no_horizontal_overflow(page):
    return page.evaluate("() => document.documentElement.scrollWidth <= screen.width")


def fetch_labels(db, key):
    return fetch_value(db, "SELECT labels::jsonb FROM photos WHERE id = %s", key)


def test_search_view(photos, start_site, open_page):
    photos.execute(
        """INSERT INTO photos SELECT n, %s, CASE WHEN n > 13 THEN make_image('red', n) ELSE 'x' END,
             jsonb_build_object('palm tree', n / 100.0, %s::text, n %% 2)::labelvec
           FROM generate_series(13, 80) n""",
        [MARKUP, MARKUP],
    )
    page = open_page(start_site())
    tiles, search_box = page.locator(".tile"), page.get_by_role("combobox")
    expect(page.locator(".result-summary")).to_have_text("80 pictures")
    expect(tiles.nth(12)).to_contain_text("Cannot be shown")

    page.keyboard.type("palm t")
    expect(page.get_by_role("option")).to_have_text(["palm tree68"])
    page.keyboard.press("ArrowDown")
    page.keyboard.press("Enter")
    expect(search_box).to_have_value('"palm tree"')
    expect(tiles.first).to_contain_text("80%")
    page.get_by_role("link", name="Next").click()
    expect(tiles).to_have_count(8)
    assert page.url.endswith("search?q=%22palm+tree%22&page=2")
    page.reload()
    expect(tiles.first).to_contain_text("20%")
    page.locator(".chip", has_text=MARKUP).click()
    expect(page.locator(".result-summary")).to_have_text("34 pictures")
    tiles.first.click()
    expect(page.locator("dialog h2")).to_have_text(MARKUP)
    page.keyboard.press("Escape")
    page.go_back()
    expect(tiles).to_have_count(8)

    page.get_by_role("link", name="Search").click()
    expect(search_box).to_be_empty()
    search_box.fill("gren")
    search_box.press("Enter")
    expect(page.locator("p.notice")).to_have_text(
        "The model does not know “gren”. Did you mean green?"
    )
    page.get_by_role("link", name="green").click()
    expect(tiles).to_have_count(4)
    tiles.first.press("ArrowRight")
    page.keyboard.press("Enter")
    page.get_by_role("link", name="More like this").click()
    expect(page.locator(".caption > span")).to_have_text(["green"] * 3)


# The green channel of the heat map, near its left and its right edge.
READ_HEAT_SCRIPT = """(canvas) => [0.1, 0.9].map((x) =>
  canvas.getContext("2d").getImageData(x * canvas.width, canvas.height / 2, 1, 1).data[1])"""

DISPATCH_FILE_SCRIPT = """([type, bytes]) => {
  const data = new DataTransfer();
  data.items.add(new File([Uint8Array.from(bytes)], "upload.bmp"));
  dispatchEvent(type === "drop" ? new DragEvent(type, { dataTransfer: data })
                                : new ClipboardEvent(type, { clipboardData: data }));
}"""


def test_recognise_view(photos, start_site, open_page):
    def make_image(color):
        return fetch_value(photos, "SELECT make_image(%s, 1)", color)

    two_color_image, buffer = Image.new("RGB", (32, 32)), io.BytesIO()
    for x, y in [(0, 0), (0, 16), (16, 0), (16, 16)]:
        two_color_image.paste(Image.open(io.BytesIO(make_image("blue" if x else "red"))), (x, y))
    two_color_image.save(buffer, "TIFF")
    page = open_page(start_site(), "recognise")
    upload = {"name": "halves.tif", "mimeType": "image/tiff", "buffer": buffer.getvalue()}
    page.set_input_files("input", upload)
    expect(page.get_by_text("look most like")).to_be_visible()
    page.locator(".label-bar[aria-pressed=true]").click()
    expect(page.locator("canvas")).to_be_hidden()
    for label, side in [("red", 0), ("blue", 1)]:
        page.locator(".label-bar", has_text=label).click()
        heat = page.locator("canvas").evaluate(READ_HEAT_SCRIPT)
        assert heat[side] > 3 * heat[1 - side]

    page.evaluate(DISPATCH_FILE_SCRIPT, ["drop", list(b"not an image")])
    expect(page.get_by_role("alert")).to_contain_text("unsupported image format")
    page.evaluate(DISPATCH_FILE_SCRIPT, ["paste", list(make_image("green"))])
    expect(page.locator(".label-bar").first).to_contain_text("green")


def test_teach_retrain_and_roll_back(photos, start_site, open_page):
    site = start_site()
    page = open_page(site, "teach?key=3")
    assert not site.get("table")["has_labels"]
    page.get_by_role("button", name="Start teaching").click()
    expect(page.locator(".sidebar h2")).to_have_text("red3.bmp")
    page.keyboard.type("naWarm\n")
    expect(page.get_by_label("Confirm Warm")).to_have_attribute("aria-pressed", "true")
    assert fetch_labels(photos, 3) == {"red": 0, "Warm": 1}
    page.keyboard.type("u")
    expect(page.get_by_label("Reject red")).to_have_attribute("aria-pressed", "false")
    page.keyboard.press("ArrowRight")
    expect(page.get_by_text("would learn much")).to_be_visible()
    color, key = re.match(r"(\D+)(\d+)", page.locator(".sidebar h2").inner_text()).groups()
    page.keyboard.type("y")
    expect(page.get_by_text("2 pictures taught")).to_be_visible()
    assert (fetch_labels(photos, 3), fetch_labels(photos, key)) == ({"Warm": 1}, {color: 1})

    photos.execute(
        """UPDATE photos SET labels = CASE id % 3 WHEN 0 THEN '{"warm": 1, "cool": 0}'::labelvec
                                      ELSE '{"cool": 1, "warm": 0}' END"""
    )
    page.get_by_role("button", name="Retrain").click()
    page.get_by_role("button", name="Train", exact=True).click()
    expect(page.locator(".notice.success")).to_contain_text("“default” version 2 on 12 pictures")
    page.get_by_role("link", name="See how each label does").click()
    expect(page.locator("tbody th")).to_have_text(["cool", "warm"])
    expect(page.locator(".scatter circle")).to_have_count(2)

    photos.execute("INSERT INTO photos VALUES (13, %s, 'not an image')", [MARKUP])
    expect(page.locator(".failures li")).to_have_text(MARKUP + "unsupported image format")
    page.get_by_role("button", name="default, version 1").click()
    page.get_by_role("button", name="Roll back to this").click()
    page.get_by_role("button", name="Tag again").click()
    expect(page.locator(".version", has_text="in use")).to_contain_text("version 1")
    photos.execute("SELECT annotate.wait('photos')")
    assert fetch_value(photos, "SELECT tags::text[] FROM photos WHERE id = 3") == ["red"]
    assert fetch_labels(photos, 3) == {"warm": 1, "cool": 0}


def test_teach_view_queues_a_suspected_label_error(photos, start_site, open_page):
    photos.execute(
        """ALTER TABLE photos ADD labels labelvec;
           INSERT INTO photos (id, image) SELECT n, make_image((tags::text[])[1], n)
           FROM generate_series(13, 36) n JOIN photos ON id = n % 3 + 1"""
    )
    photos.execute("SELECT annotate.wait('photos')")
    photos.execute(
        "UPDATE photos SET labels = CASE id WHEN 3 THEN '{blue}' ELSE tags::text[] END::labelvec"
    )
    page = open_page(start_site(), "teach")
    expect(page.get_by_text("“red” may be missing")).to_be_visible()
    expect(page.locator(".sidebar h2")).to_have_text("red3.bmp")


def test_unwatched_table_in_a_mobile_viewport(photos, start_site, open_page):
    photos.execute(
        """CREATE TABLE plain (id int PRIMARY KEY, path text, image bytea);
           INSERT INTO plain SELECT id, repeat('long', 40), image FROM photos"""
    )
    site = start_site("--table", "plain")
    page = open_page(site, is_mobile=True)
    start_button = page.get_by_role("button", name="Start tagging")
    expect(start_button).to_be_visible()
    assert not site.get("table")["has_tags"]
    start_button.tap()
    expect(page.locator(".tile")).to_have_count(12)
    assert has_no_horizontal_overflow(page)
    page.locator(".tile").first.tap()
    page.get_by_role("link", name="Correct the labels").tap()
    page.get_by_role("button", name="Start teaching").tap()
    expect(page.get_by_role("button", name="Next picture")).to_be_visible()
    assert has_no_horizontal_overflow(page)
    for view, selector in [("Recognise", ".drop-zone"), ("Models", ".scatter")]:
        page.get_by_role("link", name=view).tap()
        expect(page.locator(selector)).to_be_visible()
        assert has_no_horizontal_overflow(page)
