"""Every link in the README and the manual, and every mention of the manual elsewhere, leads somewhere."""

import os
import re
from functools import cache
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest
from markdown_it import MarkdownIt

ROOT = Path(__file__).resolve().parents[2]
MANUAL = ROOT / "docs"
PAGES = [ROOT / "README.md", *sorted(MANUAL.rglob("*.md"))]
# A path into the manual, unless it is the end of a URL or of some other path.
MENTION = re.compile(r"(?<![\w/.-])(?:\.\./)*(docs/[\w./#-]*\w)")
# Builds and runs make these folders, and saved runs are never edited.
GENERATED = {"__pycache__", "build", "corpus", "data", "dist", "results", "ssbench-results", "target", "venv"}


@cache
def tokens(page):
    return MarkdownIt("commonmark").enable("table").parse(page.read_text(encoding="utf-8"))


def links(page):
    """The relative targets of a page's links and images."""
    inline = (child for token in tokens(page) for child in token.children or ())
    targets = (child.attrs.get("href") or child.attrs.get("src") for child in inline)
    return [unquote(target) for target in targets if target and not urlsplit(target).scheme]


def anchors(page):
    """The anchors that GitHub makes of a page's headings."""
    found = tokens(page)
    headings = (found[at + 1] for at, token in enumerate(found) if token.type == "heading_open")
    titles = ("".join(child.content for child in heading.children) for heading in headings)
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


def resolve(page, target):
    path, _, anchor = target.partition("#")
    return (page.parent / path).resolve() if path else page, anchor


def exists(page, target):
    path, anchor = resolve(page, target)
    return path.is_file() and anchor in anchors(path) if anchor else path.exists()


def source_files():
    for folder, folders, names in os.walk(ROOT):
        folders[:] = [name for name in folders if name == ".ci" or not (name in GENERATED or name[0] == ".")]
        yield from (Path(folder, name) for name in names)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.relative_to(ROOT).as_posix())
def test_links_and_anchors_exist(page):
    assert [target for target in links(page) if not exists(page, target)] == []


def test_the_index_lists_every_page():
    index = MANUAL / "README.md"
    listed = {resolve(index, target)[0] for target in links(index)}
    assert set(MANUAL.rglob("*.md")) - listed == {index}


def test_every_page_that_a_file_names_exists():
    mentions = [
        (file.relative_to(ROOT).as_posix(), target)
        for file in source_files()
        for target in MENTION.findall(file.read_text(encoding="utf-8", errors="replace"))
    ]
    assert any(file.startswith("src/") for file, _ in mentions)
    assert [(file, target) for file, target in mentions if not exists(ROOT / "README.md", target)] == []


def test_a_missing_page_or_anchor_is_noticed(tmp_path):
    page = tmp_path / "page.md"
    page.write_text(
        "# The `run` folder's files\n\n```sh\n# comment\n```\n\n"
        "[a](#the-run-folders-files) [b](#comment) [c](gone.md) ![d](gone.png) [e](https://example.com)\n"
    )
    assert [link for link in links(page) if not exists(page, link)] == ["#comment", "gone.md", "gone.png"]
