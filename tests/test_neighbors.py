"""Exact neighbours, by a tree, on a sketch and by tiles."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial import KDTree, distance

import covey
from samples import blobs, tables


def by_sorting(x, k, query=None, **metric):
    cells = covey.cdist(x if query is None else query, x, **metric)
    if query is None:
        np.fill_diagonal(cells, np.inf)
    indices = np.argsort(cells, axis=1, kind="stable")[:, :k]
    return indices, np.take_along_axis(cells, indices, axis=1)


def assert_exact(x, k, query=None, **metric):
    found = covey.neighbors(x, k, query=query, **metric)
    indices, distances = by_sorting(x, k, query, **metric)
    assert_array_equal(found.indices, indices)
    assert_array_equal(found.distances, distances)


@given(tables(400), st.integers(1, 6), st.sampled_from(["euclidean", "manhattan", "hamming"]))
def test_any_table(x, k, metric):
    assert_exact(np.float64(x), min(k, len(x) - 1), metric=metric)


@pytest.mark.parametrize("metric", ["euclidean", "sqeuclidean", "cosine", "chebyshev"])
@pytest.mark.parametrize("columns", [3, 12, 40])
def test_ties_go_to_the_lower_row(metric, columns, simd_level):
    x = blobs(700, columns, spread=1).round() + 0.5
    assert_exact(x, 7, metric=metric)
    assert_exact(x[:500], 3, x[450:], metric=metric)


@pytest.mark.parametrize("k", [1, 60, 1099])
def test_few_or_many_neighbours(k):
    assert_exact(blobs(1100, 2), k, metric="euclidean")
    assert_exact(blobs(2000, 30)[:: 1 if k < 100 else -1], k, blobs(40, 30), metric="euclidean")


@pytest.mark.parametrize(("columns", "far"), [(3, 1), (8, 1), (30, 1), (30, 1e6)])
def test_larger_tables_agree_with_scipy(columns, far):
    x = blobs(4500, columns, spread=3 * far)
    distances, indices = KDTree(x).query(x[:300], 6)
    found = covey.neighbors(x, 5)
    assert_array_equal(found.indices[:300], indices[:, 1:])
    assert_allclose(found.distances[:300], distances[:, 1:], rtol=1e-12)


@pytest.mark.parametrize("columns", [2, 30])
def test_a_twin_is_kept_and_the_row_itself_is_not(columns):
    found = covey.neighbors(np.tile(blobs(3, columns), (23_000, 1)), 2)
    assert not found.distances.any()
    assert found.indices[[0, 3, 4, -1]].tolist() == [[3, 6], [0, 6], [1, 7], [2, 5]]


def test_places_on_a_sphere():
    places = np.random.default_rng(0).uniform(-1.5, 1.5, (600, 2)) * [1, 2]
    assert_exact(places, 4, metric="haversine")


def test_precomputed():
    x, query = blobs(90), blobs(20, seed=1)
    flat = covey.pdist(x)
    for matrix in (flat, distance.squareform(flat)):
        assert_array_equal(covey.neighbors(matrix, 3, metric="precomputed"), covey.neighbors(x, 3))
        found = covey.neighbors(matrix, 3, query=covey.cdist(query, x), metric="precomputed")
        assert_array_equal(found, covey.neighbors(x, 3, query=query))


def test_a_mixed_table_keeps_its_ranges_for_a_query():
    x = pl.DataFrame({"size": [0.0, 10.0, 4.0], "kind": ["a", "b", "a"]})
    found = covey.neighbors(x, 3, query=pl.DataFrame({"kind": ["new"], "size": [20]}))
    assert found.indices.tolist() == [[1, 2, 0]]
    assert_allclose(found.distances, [[1, 1.3, 1.5]])


def test_float32_stays_float32():
    assert covey.neighbors(blobs().astype(np.float32), 2).distances.dtype == np.float32


def test_senseless_requests():
    with pytest.raises(ValueError, match=r"3 neighbours .* 2 other rows"):
        covey.neighbors([[0], [1], [2]], 3)
    with pytest.raises(ValueError, match="k must be at least 1"):
        covey.neighbors([[0], [1]], 0)
    with pytest.raises(ValueError, match="column 0, row 1"):
        covey.neighbors([[0], [1]], 1, query=[[0], [np.nan]])
    with pytest.raises(MemoryError, match="ask for fewer"):
        covey.neighbors(np.zeros((10**6, 1)), 900_000)
