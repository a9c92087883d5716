import shutil
import subprocess
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.cluster.hierarchy import cophenet
from scipy.spatial.distance import pdist, squareform

import covey
from samples import blobs


def naive_cophenetic(d):
    heights = np.zeros_like(d)
    pending = [list(range(len(d)))]
    while pending:
        rest = pending.pop()
        if len(rest) < 2:
            continue
        within = d[np.ix_(rest, rest)]
        heights[np.ix_(rest, rest)] = within.max()
        splinter = [rest.pop(within.sum(axis=1).argmax())]
        while len(rest) > 1:
            to_rest = d[np.ix_(rest, rest)].sum(axis=1) / (len(rest) - 1)
            gains = to_rest - d[np.ix_(rest, splinter)].mean(axis=1)
            if gains.max() <= 0:
                break
            splinter.append(rest.pop(gains.argmax()))
        pending += [rest, sorted(splinter)]
    return squareform(heights, checks=False)


@given(st.integers(2, 120), st.sampled_from([1, 3, 20]), st.sampled_from(["plain", "tied", "wild"]))
def test_the_tree_follows_the_definition(rows, columns, kind):
    x = blobs(rows, columns, spread=2, seed=rows)
    x = x.round() if kind == "tied" else x
    x[::29] *= 1e18 if kind == "wild" else 1
    d = pdist(x, "cityblock")
    tree = covey.Tree(covey.diana(d, "precomputed"))
    assert_allclose(cophenet(np.asarray(tree)), naive_cophenetic(squareform(d)))
    assert (np.diff(tree.heights) >= 0).all()


def test_the_five_objects_of_kaufman_and_rousseeuw():
    tree = covey.diana([2, 6, 10, 9, 5, 9, 8, 4, 5, 3], metric="precomputed")
    assert tree.heights.tolist() == [2, 3, 5, 10]
    assert tree.cut(3).tolist() == [0, 0, 2, 1, 1]


R_SCRIPT = """
d <- as.dist(as.matrix(read.table(file("stdin"))))
cat(format(cophenetic(as.hclust(cluster::diana(d))), digits = 17))
"""


@pytest.mark.skipif(not shutil.which("Rscript"), reason="needs R")
@pytest.mark.parametrize("table", ["smooth", "whole", "tenths", "penguins"])
def test_the_tree_is_rs(table):
    x = blobs(300, 3, spread=2)
    x = {"whole": x.round(), "tenths": (x / 4).round(1)}.get(table, x)
    if table == "penguins":
        x = pl.read_csv(Path(__file__).parents[1] / "docs/penguins.csv", null_values="NA")
    text = "\n".join(" ".join(map(float.hex, row)) for row in squareform(covey.pdist(x)).tolist())
    theirs = subprocess.run(["Rscript", "-e", R_SCRIPT], input=text, text=True, capture_output=True)
    if "no package called" in theirs.stderr:
        pytest.skip("needs R's cluster package")
    expected = np.array(theirs.stdout.split(), float)
    assert_allclose(cophenet(np.asarray(covey.diana(x))), expected, rtol=1e-12)


def test_rows_that_leave_one_by_one():
    tree = covey.diana(np.tile(blobs(3), (1000, 1)))
    assert np.count_nonzero(tree.heights) == 2
    assert np.bincount(tree.cut(3)).tolist() == [1000] * 3


def test_a_threshold_bounds_every_diameter():
    x = blobs()
    labels = covey.DivisiveClustering(None, distance_threshold=4).fit_predict(x)
    assert 3 < max(pdist(x[labels == label]).max(initial=0) for label in set(labels)) < 4


def test_a_matrix_that_cannot_fit_is_refused():
    with pytest.raises(MemoryError, match=r"8.0 TB.*ward"):
        covey.diana(np.zeros((1_000_000, 1)))
