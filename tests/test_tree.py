"""`Tree` and its picture, apart from the methods that build one."""

import pickle
from io import StringIO

import numpy as np
import pytest
from Bio import Phylo
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from scipy.cluster import hierarchy

import covey
from covey.plot import canvas
from samples import blobs, tables

MERGES = hierarchy.linkage(blobs(20), "ward")


def chain(leaves):
    steps = np.arange(leaves - 1.0)
    joined = np.where(steps == 0, 0, leaves + steps - 1)
    return covey.Tree(np.column_stack([steps + 1, joined, steps + 1, steps + 2]))


def same_groups(a, b):
    return len(set(zip(a, b, strict=True))) == len(set(a)) == len(set(b))


@given(tables(), st.sampled_from(["single", "ward", "centroid"]), st.floats(0, 1))
def test_cuts_and_leaves_agree_with_scipy(x, method, share):
    merges = hierarchy.linkage(x, method)
    tree = covey.Tree(merges)
    assert_array_equal(tree.leaves(), hierarchy.leaves_list(merges))
    height = merges[int(share * (len(merges) - 1)), 2]
    assert same_groups(tree.cut(height=height), hierarchy.fcluster(merges, height, "distance"))

    count = 1 + int(share * len(merges))
    merges[:, 2] = np.arange(len(merges))
    labels = tree.cut(n_clusters=count)
    assert same_groups(labels, hierarchy.fcluster(merges, len(x) - count - 0.5, "distance"))
    assert labels.dtype == np.int32
    assert labels.max() == count - 1
    assert (np.diff(np.bincount(labels)) <= 0).all()


@pytest.mark.parametrize(
    ("cut", "cause"),
    [
        ({}, "exactly one"),
        ({"n_clusters": 2, "height": 1}, "exactly one"),
        ({"n_clusters": 21}, "21.*20 leaves"),
        ({"n_clusters": 0}, "n_clusters"),
        ({"n_clusters": 2.5}, "whole number"),
        ({"height": np.nan}, "height"),
    ],
)
def test_a_senseless_cut_is_refused(cut, cause):
    with pytest.raises(ValueError, match=cause):
        covey.Tree(MERGES).cut(**cut)


@pytest.mark.parametrize(
    ("merges", "cause"),
    [
        ([[0, 1, 1]], "4 columns"),
        ([[0, 2, 1, 2]], "node 2"),
        ([[0, 0.5, 1, 2]], "node 0.5"),
        ([[0, 1, 1, 2], [1, 2, 1, 2]], "second time"),
        ([[0, 1, np.nan, 2]], "height"),
        ([[0, 1, 1, 3]], "counts 3"),
    ],
)
def test_a_matrix_that_is_no_tree_is_refused(merges, cause):
    with pytest.raises(ValueError, match=cause):
        covey.Tree(merges)


def test_a_tree_of_one_leaf():
    tree = covey.Tree(np.empty((0, 4)))
    assert (tree.cut(1).tolist(), tree.leaves().tolist(), tree.to_newick()) == ([0], [0], "0;")
    assert len(covey.plot.dendrogram(tree, ax=canvas.offscreen()).get_xticks()) == 1


def test_editing_the_matrix_leaves_the_tree_whole():
    tree = covey.Tree(MERGES)
    np.asarray(tree)[:] = 0
    assert_array_equal(tree, MERGES)


def test_saving_and_pickling(tmp_path):
    covey.Tree(MERGES).save(tmp_path / "tree.covey")
    assert_array_equal(covey.load(tmp_path / "tree.covey"), MERGES)
    assert_array_equal(pickle.loads(pickle.dumps(covey.Tree(MERGES))), MERGES)


def test_newick_is_read_back_the_same():
    names = ["a b", "it's", "x,y", "(p)", "[q]", "a:b;", "snake_case", '"', "Zoë", "007"]
    merges = hierarchy.linkage(blobs(len(names)), "average")
    tree = covey.Tree(merges)
    read = Phylo.read(StringIO(tree.to_newick(names)), "newick")
    assert [leaf.name for leaf in read.get_terminals()] == [names[i] for i in tree.leaves()]
    assert [read.distance(leaf) for leaf in read.get_terminals()] == pytest.approx(
        [merges[-1, 2]] * len(names)
    )
    with pytest.raises(ValueError, match="9 entries for 10"):
        tree.to_newick(names[1:])


def test_a_long_chain_needs_no_recursion():
    tree = chain(100_001)
    assert np.bincount(tree.cut(3)).tolist() == [99_999, 1, 1]
    assert tree.leaves()[0] == 100_000
    assert tree.to_newick().count("(") == 100_000
    ax = covey.plot.dendrogram(tree, n_clusters=3, ax=canvas.offscreen())
    assert [text.get_text() for text in ax.get_xticklabels()][-2:] == ["99942", "(99,942)"]


def test_the_dendrogram_has_scipys_shape():
    ax = covey.plot.dendrogram(MERGES, ax=canvas.offscreen())
    theirs = hierarchy.dendrogram(MERGES, no_plot=True)
    assert [text.get_text() for text in ax.get_xticklabels()] == theirs["ivl"]
    corners = {tuple(elbow[1]) for elbow in ax.collections[0].get_segments()}
    pairs = zip(theirs["icoord"], theirs["dcoord"], strict=True)
    assert corners == {((x[i] - 5) / 10, y[i]) for x, y in pairs for i in (1, 2)}


def test_the_dendrogram_colours_a_cut_and_counts_every_row():
    tree = covey.Tree(hierarchy.linkage(blobs(500), "ward"))
    ax = covey.plot.dendrogram(tree, n_clusters=3, max_leaves=12, ax=canvas.offscreen())
    assert sum(int(text.get_text().strip("()")) for text in ax.get_xticklabels()) == 500
    assert len(np.unique(ax.collections[1].get_facecolor(), axis=0)) == 3
    assert tree.heights[-3] < ax.lines[0].get_ydata()[0] < tree.heights[-2]


def test_names_are_all_shown_while_they_fit():
    ax = covey.plot.dendrogram(chain(100), range(100), ax=canvas.offscreen())
    assert len(ax.get_xticks()) == 100


def test_names_stay_text(tmp_path):
    ax = covey.plot.dendrogram(chain(3), ["$x_{1$", "$a$", None], ax=canvas.offscreen())
    canvas.save(ax, tmp_path / "tree.png")
    assert [text.get_text() for text in ax.get_xticklabels()] == ["", r"\$a\$", r"\$x_{1\$"]
