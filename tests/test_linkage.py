"""Agglomerative trees. Over 500 rows take the parallel algorithms, so sizes straddle that."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.cluster import hierarchy
from scipy.spatial.distance import pdist, squareform
from sklearn import cluster
from sklearn.metrics import adjusted_rand_score

import covey
from covey.hierarchy.building import LINKAGES
from samples import blobs

each_method = pytest.mark.parametrize("method", LINKAGES)
RANDOM = np.random.default_rng(0)


def assert_same_tree(tree, expected, tolerance=1e-9):
    merges = np.asarray(tree)
    assert_array_equal(merges[:, [0, 1, 3]], expected[:, [0, 1, 3]])
    assert_allclose(merges[:, 2], expected[:, 2], rtol=tolerance)


def assert_greedy(tree, x, method):
    """Replays the merges: each must join a closest pair, whichever way ties were broken."""
    covey.Tree(tree)
    power = 2 if method in ("ward", "centroid", "median") else 1
    d = squareform(pdist(x)) ** power
    slack = 1e-9 * d.max()
    np.fill_diagonal(d, np.inf)
    places, sizes, nearest = list(range(len(x))), np.ones(len(x)), d.min(axis=1)
    for left, right, height, _ in np.asarray(tree):
        i, j = places[int(left)], places[int(right)]
        a, b, between = sizes[i], sizes[j], d[i, j]
        assert abs(between - height**power) <= slack
        assert between <= nearest.min() + slack
        new = {
            "single": np.minimum(d[i], d[j]),
            "complete": np.maximum(d[i], d[j]),
            "average": (a * d[i] + b * d[j]) / (a + b),
            "weighted": (d[i] + d[j]) / 2,
            "ward": ((a + sizes) * d[i] + (b + sizes) * d[j] - sizes * between) / (a + b + sizes),
            "centroid": (a * d[i] + b * d[j] - a * b * between / (a + b)) / (a + b),
            "median": (d[i] + d[j]) / 2 - between / 4,
        }[method]
        new[[i, j]] = np.inf
        touched = (np.minimum(new, np.minimum(d[i], d[j])) <= nearest) & (nearest < np.inf)
        touched[[i, j]] = True
        d[i], d[:, i], d[j], d[:, j] = new, new, np.inf, np.inf
        nearest[touched] = d[touched].min(axis=1)
        sizes[i] += b
        places.append(i)


@each_method
@settings(max_examples=12)
@given(
    rows=st.one_of(st.integers(2, 90), st.integers(501, 1300)),
    columns=st.sampled_from([1, 2, 3, 5, 9, 40]),
    spread=st.sampled_from([0, 3, 1e3]),
    precomputed=st.booleans(),
)
def test_the_tree_is_scipys(method, rows, columns, spread, precomputed):
    x = blobs(rows, columns, spread=spread, seed=rows)
    source = (pdist(x), method, "precomputed") if precomputed else (x, method)
    assert_same_tree(covey.linkage(*source), hierarchy.linkage(x, method), 1e-7)


@each_method
@pytest.mark.parametrize("columns", [2, 3, 4, 20])
def test_every_instruction_set(method, columns, simd_level):
    x = blobs(700, columns, spread=2).astype(np.float32)
    assert_same_tree(covey.linkage(x, method), hierarchy.linkage(x, method))


@pytest.mark.parametrize("method", ["single", "complete", "average", "weighted"])
@pytest.mark.parametrize("metric", ["cityblock", "cosine", "sqeuclidean"])
def test_other_metrics(method, metric):
    x = blobs(900, 4, spread=1)
    expected = hierarchy.linkage(x, method, metric)
    assert_same_tree(covey.linkage(x, method, metric=metric), expected, 1e-7)


@pytest.mark.parametrize(
    ("method", "metric"),
    [("complete", "euclidean"), ("average", "cosine"), ("weighted", "cityblock")],
)
def test_rows_that_are_paired_before_there_is_a_matrix(method, metric):
    x = blobs(2111, 4, spread=1)
    assert_same_tree(covey.linkage(x, method, metric), hierarchy.linkage(x, method, metric), 1e-6)
    coarse = x[:, :2].round(1)
    assert_greedy(covey.linkage(coarse, method), coarse, method)


@pytest.mark.parametrize(("columns", "metric"), [(8, "euclidean"), (3, "cityblock")])
def test_single_linkage_of_many_rows_in_a_plane(columns, metric):
    """The tree prunes well here though there are many columns, and the sieve's sample recurses."""
    x = blobs(4000, 2, groups=9, spread=20) @ RANDOM.normal(size=(2, columns))
    assert_same_tree(covey.linkage(x, "single", metric), hierarchy.linkage(x, "single", metric))


@pytest.mark.parametrize("method", ["single", "complete", "average", "weighted", "ward"])
def test_small_tables_break_ties_as_scipy_does(method):
    x = blobs(300, 3, spread=2).round()
    assert_same_tree(covey.linkage(x, method), hierarchy.linkage(x, method))


TIED = {
    "coarse": blobs(700, 3, spread=2).round(),
    "coarse and wide": RANDOM.integers(0, 2, (600, 12)).astype(float),
    "grid": np.indices((25, 26)).reshape(2, -1).T * 0.1,
    "copies": np.tile(blobs(5), (120, 1)),
    "equidistant": np.eye(520, 521),
    "all alike": np.ones((520, 2)),
    "widening gaps": np.arange(600.0)[:, None] ** 2,
}


@each_method
@pytest.mark.parametrize("name", TIED)
def test_ties_give_a_valid_tree(method, name):
    x = TIED[name]
    assert_greedy(covey.linkage(x, method), x, method)
    if method in ("single", "ward", "centroid"):
        assert_greedy(covey.linkage(pdist(x), method, "precomputed"), x, method)


@pytest.mark.parametrize("method", ["single", "ward", "centroid", "median"])
def test_large_degenerate_tables_need_no_matrix(method):
    copies = np.tile(blobs(5), (14_000, 1))
    grid = np.indices((260, 260)).reshape(2, -1).T
    with covey.config(memory_limit="40MB"):
        tree = covey.Tree(covey.linkage(copies, method))
        assert np.count_nonzero(tree.heights) == 4
        assert np.bincount(tree.cut(5)).tolist() == [14_000] * 5
        tree = covey.Tree(covey.linkage(grid, method))
        assert tree.heights[:20_000].max() == 1
        assert tree.cut(7).max() == 6


def test_a_chain_of_merges():
    tree = covey.linkage(np.arange(100_001.0).cumsum()[:, None], "single")
    assert_array_equal(tree.heights, np.arange(1, 100_001))
    assert_array_equal(np.asarray(tree)[:, 3], np.arange(2, 100_002))


def test_published_values():
    x = [(100, 100), (90, 90), (10, 10), (10, 20), (90, 70), (50, 50)]
    tree = covey.linkage(x, "single")
    assert_allclose(tree.heights, [10, 14.142, 20, 44.721, 50], atol=1e-3)
    assert tree.cophenetic_correlation(x) == pytest.approx(0.809623, abs=1e-6)
    assert_allclose(covey.linkage([[0], [2], [10]]).heights, [2, 10.3923], atol=1e-4)


@each_method
def test_offset_and_units_change_nothing(method):
    shifted = blobs(800, 3) + np.array([1.7e9, 0, 0])
    x = shifted - [1.7e9, 0, 0]
    expected = np.asarray(covey.linkage(x, method))
    assert_same_tree(covey.linkage(shifted, method), expected)
    for factor in (1e-9, 1e9, 1e130):
        assert_same_tree(covey.linkage(x * factor, method), expected * [1, 1, factor, 1])


@each_method
@pytest.mark.parametrize("columns", [3, 20])
def test_threads_change_no_bit_even_with_ties(method, columns):
    x = blobs(2500, columns).round()
    with covey.config(threads=1):
        expected = covey.linkage(x, method)
    with covey.config(threads=7):
        assert_array_equal(covey.linkage(x, method), expected)


@pytest.mark.parametrize("method", ["average", "centroid", "single"])
def test_cophenetic_correlation_is_scipys(method):
    x = blobs(1100, 3)
    tree = covey.linkage(x, method)
    expected = pytest.approx(hierarchy.cophenet(np.asarray(tree), pdist(x))[0], rel=1e-10)
    assert tree.cophenetic_correlation(x) == expected
    assert tree.cophenetic_correlation(pdist(x)) == expected
    assert tree.cophenetic_correlation(squareform(pdist(x)), "precomputed") == expected
    with pytest.raises(ValueError, match=r"1099 rows.*1100 leaves"):
        tree.cophenetic_correlation(x[1:])


def test_a_tree_remembers_its_metric(tmp_path):
    x = blobs(50)
    covey.linkage(x, metric="minkowski", p=3).save(tmp_path / "tree")
    tree = covey.load(tmp_path / "tree")
    expected = hierarchy.cophenet(np.asarray(tree), pdist(x, "minkowski", p=3))[0]
    assert (tree.method, tree.cophenetic_correlation(x)) == ("average", pytest.approx(expected))


def test_a_matrix_is_not_taken_for_the_rows_of_a_tree():
    x = blobs(50)
    tree = covey.linkage(pdist(x), "ward", "precomputed")
    assert tree.cophenetic_correlation(x) == pytest.approx(tree.cophenetic_correlation(pdist(x)))
    square = squareform(pdist(x))
    assert covey.linkage(x).cophenetic_correlation(square) == pytest.approx(
        tree.cophenetic_correlation(square)
    )


def test_equal_heights_have_no_correlation():
    x = np.eye(5, 6)
    assert np.isnan(covey.linkage(x, "single").cophenetic_correlation(x))


def test_a_mixed_table_gets_gower_and_average_linkage():
    table = pl.DataFrame({"size": [1.0, None, 3.5, 9, 8], "kind": ["a", "a", None, "b", "b"]})
    assert_same_tree(covey.linkage(table), hierarchy.linkage(covey.pdist(table), "average"))
    with pytest.raises(ValueError, match=r"ward linkage needs Euclidean.*gower"):
        covey.linkage(table, "ward")


def test_bad_input_is_refused():
    with pytest.raises(ValueError, match='metric="precomputed"'):
        covey.linkage(pdist(blobs(9)))
    with pytest.raises(ValueError, match="method must be one of"):
        covey.linkage(blobs(9), "wards")
    with pytest.raises(ValueError, match=r"\(0, 1\)"):
        covey.linkage([[0, 1], [2, 0]], metric="precomputed")
    with pytest.raises(MemoryError, match=r"4.0 TB.*ward"):
        covey.linkage(np.zeros((1_000_000, 1)), "average")


def test_scipy_takes_the_tree():
    merges = np.asarray(covey.linkage(blobs(600)))
    assert hierarchy.is_valid_linkage(merges, throw=True)
    assert hierarchy.fcluster(merges, 3, "maxclust").max() == 3
    assert covey.linkage([[1.0, 2.0]]).n_leaves == 1


@pytest.mark.parametrize("method", ["single", "complete", "average", "ward"])
def test_the_estimator_is_scikit_learns(method):
    x = blobs(200, spread=2)
    threshold = covey.linkage(x, method).heights[-4]
    for cut in ({"n_clusters": 4}, {"n_clusters": None, "distance_threshold": threshold * 0.999}):
        ours = covey.AgglomerativeClustering(linkage=method, **cut).fit(x)
        theirs = cluster.AgglomerativeClustering(linkage=method, compute_distances=True, **cut)
        assert adjusted_rand_score(ours.labels_, theirs.fit_predict(x)) == 1
        assert_allclose(ours.distances_, theirs.distances_)
        assert_array_equal(ours.children_, np.sort(theirs.children_))
        assert (ours.n_clusters_, ours.n_leaves_) == (theirs.n_clusters_, 200)


def test_clusters_at_the_threshold_stay_apart():
    def count(threshold):
        model = covey.AgglomerativeClustering(None, linkage="single", distance_threshold=threshold)
        return model.fit([[0], [0], [2], [10]]).n_clusters_

    assert [count(threshold) for threshold in (0, 2, 2.001, 9)] == [4, 3, 2, 1]
    with pytest.raises(ValueError, match="exactly one"):
        covey.AgglomerativeClustering(distance_threshold=1).fit([[0], [1]])
