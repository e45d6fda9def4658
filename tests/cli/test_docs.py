"""The docs agree with the tree."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
PASSES = sorted(ROOT.glob("plugins/passes/*/*/"))


def prose_of(page):
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.DOTALL | re.MULTILINE)


def links_in(text):
    return re.findall(r"\]\(([^)\s]+)\)", re.sub(r"`[^`]*`", "", text))


def sections_of(page):
    """The text under each heading, by the anchor that GitHub gives it."""
    _, *parts = re.split(r"^#+ (.*)$", prose_of(page), flags=re.MULTILINE)
    anchors = [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in parts[::2]]
    return dict(zip(anchors, parts[1::2], strict=True))


def test_a_pass_has_a_page_and_cases_of_its_name():
    names = {folder.name for folder in PASSES}
    assert "prune" in names
    assert {page.stem for page in ROOT.glob("docs/passes/*.md")} == names
    assert {case.parent.name for case in ROOT.glob("tests/passes/*/*.graph")} == names


def test_the_index_lists_a_pass_under_its_family():
    families = sections_of(ROOT / "docs/passes.md")
    for folder in PASSES:
        assert f"passes/{folder.name}.md" in links_in(families[folder.parent.name])


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_relative_links_resolve(page):
    for link in links_in(prose_of(page)):
        if "://" in link:
            continue
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        assert target.exists(), link
        assert not anchor or anchor in sections_of(target), link
