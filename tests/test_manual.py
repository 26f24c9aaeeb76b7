"""The manual's links, and the code's mentions of its pages."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md"), *ROOT.glob("examples/*/*.md")])
SOURCES = [
    file
    for folder in ("benchmarks", "dags", "deploy", "examples", "include", "plugins", "scripts")
    for file in (ROOT / folder).rglob("*")
    if file.suffix in (".py", ".yaml", ".html")
]


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)


def anchors(page):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"^#+ (.+)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    """The file and the anchor of each link within the project."""
    for link in re.findall(r"\]\((?!https?:)([^)\s]+)\)", prose(page)):
        path, _, anchor = link.partition("#")
        yield (page.parent / path).resolve() if path else page, anchor


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_every_link_leads_to_a_file_and_a_heading(page):
    broken = [
        f"{file}#{anchor}"
        for file, anchor in links(page)
        if not file.exists() or (anchor and anchor not in anchors(file))
    ]
    assert broken == []


def test_every_page_is_linked_from_another():
    linked = {file for page in PAGES for file, _ in links(page) if file != page}
    assert {page.resolve() for page in PAGES} - linked - {ROOT / "README.md"} == set()


def test_the_pages_that_the_code_names_exist():
    text = "".join(file.read_text() for file in SOURCES)
    named = set(re.findall(r"(?<![\w/])docs/[\w/-]+\.md", text))
    assert named
    assert {name for name in named if not (ROOT / name).exists()} == set()
