"""Relative links and anchors resolve, and every page and image of the manual is linked."""

import re

import pytest
from support.paths import ROOT

PAGES = [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/**/*.md"))]


def read_without_code_blocks(page):
    return re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)


def get_anchors(page):
    """The anchors that GitHub derives from the headings of `page`."""
    headings = re.findall(r"^#+ (.*)", read_without_code_blocks(page), re.MULTILINE)
    titles = (re.sub(r"\[(.*?)\]\(.*?\)", r"\1", heading) for heading in headings)
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


def get_links(page):
    """The (target path, anchor) of each relative link in `page`. The anchor may be empty."""
    links = re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", read_without_code_blocks(page))
    return [((page.parent / path).resolve() if path else page, anchor) for path, anchor in links]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_resolve(page):
    broken_links = [
        f"{target}#{anchor}"
        for target, anchor in get_links(page)
        if not target.exists() or (anchor and anchor not in get_anchors(target))
    ]
    assert broken_links == []


def test_readme_links_every_page():
    linked_paths = {target for target, _ in get_links(ROOT / "README.md")}
    assert {page.resolve() for page in ROOT.glob("docs/**/*.md")} - linked_paths == set()


def test_every_image_is_used():
    linked_paths = {target for page in PAGES for target, _ in get_links(page)}
    assert {image.resolve() for image in ROOT.glob("docs/images/*")} - linked_paths == set()
