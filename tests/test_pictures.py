from html.parser import HTMLParser

import numpy as np
import polars as pl
import pytest

import covey
from covey.plot import canvas
from customers import customers

AWKWARD = ["<script>alert(1)</script>", r"$\nosuch{x_1}$", "[red]\x1b[31m"]
TABLE = (
    customers(300)
    .select(
        "spend", "visits", "segment", pl.col("plan").replace(["basic", "gold", "silver"], AWKWARD)
    )
    .rename(dict(zip(["spend", "visits", "segment"], AWKWARD, strict=True)))
)


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.addresses, self.text = set(), [], ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.addresses += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, text):
        self.text += text


@pytest.fixture(scope="module")
def groups():
    return covey.cluster(TABLE, response=AWKWARD[2])


def test_the_report_is_self_contained_and_keeps_text_as_text(groups, tmp_path):
    groups.report(tmp_path / "r.html")
    page = Page((tmp_path / "r.html").read_text(encoding="utf-8"))
    assert [address[:19] for address in page.addresses] == ["data:image/svg+xml;"] * 3
    assert "script" not in page.tags
    for words in (*AWKWARD[:2], "3 clusters of 300 rows", "Profiles", "Choice of k", "Columns"):
        assert words in page.text


def test_a_loaded_model_reports_without_its_rows(groups, tmp_path):
    groups.save(tmp_path / "m.covey")
    covey.load(tmp_path / "m.covey").report(tmp_path / "r.html")
    assert len(Page((tmp_path / "r.html").read_text(encoding="utf-8")).addresses) == 1


@pytest.mark.parametrize("k", [1, 3])
def test_a_report_on_three_rows_of_one_column(tmp_path, k):
    covey.cluster([0, 1, 5], k).report(tmp_path / "r.html")
    assert "of 3 rows" in (tmp_path / "r.html").read_text(encoding="utf-8")


def test_terminal_and_notebook_keep_text_as_text(groups):
    assert "\x1b" not in str(groups)
    assert r"[red]\x1b[31m" in str(groups)
    page = Page(groups._repr_html_())
    assert "script" not in page.tags
    assert AWKWARD[0] in page.text


@pytest.mark.parametrize("name", ["clusters", "candidates", "profile", "convergence"])
def test_each_plot_draws_on_the_given_axes(groups, tmp_path, name):
    ax = canvas.offscreen()
    assert getattr(covey.plot, name)(groups, ax=ax) is ax
    assert ax.has_data()
    canvas.save(ax, tmp_path / "p.svg")
    with pytest.raises(TypeError):
        getattr(covey.plot, name)(np.eye(3), ax=ax)


def test_clusters_of_a_table_are_named_at_their_middles():
    x = np.array([[0.0, 0], [0, 1], [10, 0], [10, 1], [20, 0], [20, 1]])
    ax = covey.plot.clusters(x, list("aabbcc"), ax=canvas.offscreen())
    assert {text.get_text(): round(text.xy[0]) for text in ax.texts} == {"a": -10, "b": 0, "c": 10}
