"""The examples in the manual and the docstrings run as written, and the links lead somewhere."""

import doctest
import pkgutil
import re
import runpy
import shlex
import shutil
from importlib import import_module
from pathlib import Path

import polars as pl
import pytest

import covey
from covey.cli import main
from customers import customers

ROOT = Path(__file__).parent.parent
MANUAL = sorted((ROOT / "docs").glob("*.md"))
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *MANUAL]
MODULES = [m.name for m in pkgutil.walk_packages(covey.__path__, "covey.") if "__" not in m.name]
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```", re.DOTALL | re.MULTILINE)

every_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


@pytest.fixture
def scratch_folder(tmp_path, monkeypatch):
    """Holds the files that the examples name."""
    (tmp_path / "docs").mkdir()
    shutil.copy(ROOT / "docs" / "penguins.csv", tmp_path / "docs")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "agg")
    table = customers(300).rename({"customer": "customer_id"})
    table = table.with_columns(churned=(pl.col("segment") == "old") ^ (pl.col("visits") % 9 == 0))
    table.write_csv("customers.csv")
    table.write_parquet("today.parquet")
    table.write_parquet("this-month.parquet")


@every_page
def test_examples(page, scratch_folder):
    names = {}
    with covey.config():
        for language, example in BLOCK.findall(page.read_text(encoding="utf-8")):
            if language == "python":
                exec(compile(example, page.name, "exec"), names)
            elif language == "sh":
                for line in re.findall(r"^covey (.*)", example.replace("\\\n", ""), re.MULTILINE):
                    if "--dask" not in line:  # which names a cluster of the reader's
                        assert main(shlex.split(line, comments=True)) == 0, line


@every_page
def test_links(page):
    for name, anchor in links(page):
        target = page.parent / name if name else page
        assert target.exists(), f"{page.name} links to {name}"
        assert not anchor or anchor in anchors(target), f"{page.name} links to {name}#{anchor}"


def test_the_readme_lists_every_page():
    assert set(MANUAL) <= {ROOT / name for name, _ in links(ROOT / "README.md")}


def test_the_reference_follows_the_docstrings():
    script = runpy.run_path(ROOT / "docs" / "reference.py")
    is_current = script["PAGE"].read_text(encoding="utf-8") == script["page"]()
    assert is_current, "docs/reference.md is stale: run make reference"


def test_docstrings(scratch_folder):
    results = [doctest.testmod(import_module(name)) for name in MODULES]
    assert sum(result.attempted for result in results) > 0
    assert sum(result.failed for result in results) == 0


def prose(page):
    return BLOCK.sub("", page.read_text(encoding="utf-8"))


def links(page):
    return re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", re.sub("`.*?`", "", prose(page)))


def anchors(page):
    """The headings, as GitHub spells them in an address."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading).lower().replace(" ", "-") for heading in headings}
