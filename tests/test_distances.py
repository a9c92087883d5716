"""`pdist`, `cdist`, and the intake that every `metric=` goes through."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial import distance
from sklearn.metrics.pairwise import haversine_distances

import covey
from samples import blobs, tables

SCIPY_METRICS = [
    *[(name, {}) for name in ("euclidean", "sqeuclidean", "cityblock", "chebyshev", "hamming")],
    *[(name, {}) for name in ("cosine", "correlation", "mahalanobis", "jaccard")],
    *[("minkowski", {"p": p}) for p in (0.5, 1, 1.5, 2, 3, 4, 7, np.inf)],
]


@pytest.mark.parametrize(("metric", "params"), SCIPY_METRICS, ids=str)
@pytest.mark.parametrize("columns", [7, 70])
def test_every_metric_agrees_with_scipy(metric, params, columns, simd_level):
    x = blobs(131, columns, spread=1).round()
    a, b = x[:54], x[54:]
    expected = distance.cdist(a, b, metric, **params)
    assert_allclose(covey.cdist(a, b, metric, **params), expected, rtol=1e-11, atol=1e-14)
    expected = distance.pdist(x, metric, **params)
    assert_allclose(covey.pdist(x, metric, **params), expected, rtol=1e-11, atol=1e-14)


@given(tables(), st.sampled_from(["euclidean", "manhattan", "chebyshev", "gower", "jaccard"]))
def test_a_pair_has_the_same_bits_however_it_is_asked_for(x, metric):
    square = covey.cdist(x, x, metric)
    assert square.dtype == x.dtype
    assert_array_equal(square, distance.squareform(covey.pdist(x, metric)))
    assert_array_equal(square[-1:], covey.cdist(x[-1:], x, metric))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_tables_of_many_tiles(dtype):
    x = blobs(1300, 40).astype(dtype)
    tolerance = 4 * np.finfo(dtype).eps
    assert_allclose(covey.pdist(x), distance.pdist(x), rtol=tolerance)
    assert_allclose(covey.cdist(x[:203], x), distance.cdist(x[:203], x), rtol=tolerance)


def test_haversine(simd_level):
    places = np.random.default_rng(0).uniform(-1, 1, (90, 2)) * [np.pi / 2, np.pi]
    assert_allclose(covey.cdist(places, places, "haversine"), haversine_distances(places), 1e-11)
    assert_allclose(covey.pdist([[0, 0], [0, np.pi]], "haversine"), np.pi)
    with pytest.raises(ValueError, match=r"row 1 .* radians"):
        covey.pdist([[0.1, 0.2], [48.9, 2.4]], "haversine")
    with pytest.raises(ValueError, match="two columns"):
        covey.pdist(blobs(), "haversine")


def test_mahalanobis_with_a_given_matrix_or_a_constant_column():
    x = blobs(60) * [1e-6, 1, 1e6, 1]
    inverse = np.linalg.inv(np.cov(x[:30].T))
    expected = distance.pdist(x, "mahalanobis", VI=inverse)
    assert_allclose(covey.pdist(x, "mahalanobis", VI=inverse), expected, rtol=1e-10)
    padded = np.column_stack([x, np.full(60, 0.1)])
    assert_allclose(covey.pdist(padded, "mahalanobis"), covey.pdist(x, "mahalanobis"))
    with pytest.raises(ValueError, match="negative eigenvalue"):
        covey.pdist(x, "mahalanobis", VI=-inverse)


@pytest.mark.parametrize(("metric", "params"), SCIPY_METRICS, ids=str)
def test_identical_rows_are_at_exactly_zero(metric, params):
    x = blobs(403, 300) + 1e3
    x[-1] = x[0]
    assert covey.cdist(x[:1], x, metric, **params)[0, [0, -1]].tolist() == [0, 0]


def test_an_offset_costs_no_digits():
    x = blobs(100, 300).round(2) + 1.7e9
    assert_allclose(covey.pdist(x), distance.pdist(x - 1.7e9), rtol=1e-13)


@pytest.mark.parametrize("unit", [1e-9, 1e9])
@pytest.mark.parametrize("p", [100, 60.5])
def test_a_high_power_neither_overflows_nor_vanishes(unit, p):
    x = blobs(40, spread=1)
    expected = distance.pdist(x, "minkowski", p=p)
    assert_allclose(covey.pdist(x * unit, "minkowski", p=p) / unit, expected, rtol=1e-12)


def test_a_row_without_a_direction_is_named():
    with pytest.raises(ValueError, match=r"row 1 .* all zeros"):
        covey.pdist([[1, 2], [0, 0], [0, 0]], "cosine")
    with pytest.raises(ValueError, match=r"row 2 .* constant"):
        covey.pdist([[1, 2, 3], [3, 1, 2], [0.1, 0.1, 0.1]], "correlation")


def test_hamming_compares_text():
    frame = pl.DataFrame({"a": ["x", "y", "x"], "b": [1.5, 1.5, 2.0]})
    assert covey.pdist(frame, "hamming").tolist() == [0.5, 0.5, 1]
    with pytest.raises(ValueError, match="column 'a', row 1"):
        covey.pdist(frame.with_columns(a=pl.Series(["x", None, "x"])), "hamming")


def test_cdist_matches_columns_by_name():
    a = pl.DataFrame({"x": [0.0], "y": [10.0]})
    assert covey.cdist(a, pl.DataFrame({"y": [14], "note": ["n"], "x": [3]})).tolist() == [[5]]
    with pytest.raises(ValueError, match="3 features"):
        covey.cdist(a, [[1, 2, 3]])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"metric": "euclid"}, "metric must be one of"),
        ({"metric": len}, "metric must be one of"),
        ({"metric": "cosine", "p": 3}, "p belongs to"),
        ({"metric": "minkowski", "p": 0}, "p must be"),
        ({"metric": "mahalanobis", "VI": [[1]]}, "VI must be"),
    ],
)
def test_senseless_arguments(arguments, message):
    with pytest.raises(ValueError, match=message):
        covey.pdist(blobs(), **arguments)


def test_a_matrix_that_cannot_fit_is_refused_at_once():
    x = np.zeros((1_000_000, 1))
    for call in (lambda: covey.pdist(x), lambda: covey.cdist(x, x)):
        with pytest.raises(MemoryError, match=r"[48].0 TB.*KMedoids"):
            call()


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_precomputed_is_square_or_condensed(dtype, simd_level):
    flat = covey.pdist(blobs(300).astype(dtype))
    square = distance.squareform(flat)
    assert_array_equal(covey.pdist(flat, "precomputed"), flat)
    assert_array_equal(covey.pdist(square, "precomputed"), flat)
    rounded = square + np.tril(square + 1) * np.finfo(dtype).eps
    assert_array_equal(covey.pdist(rounded, "precomputed"), flat)


def test_what_may_be_distances_is_not_taken_for_rows():
    flat = covey.pdist(blobs(9))
    for x in (flat, flat.tolist(), pl.Series(flat), distance.squareform(flat)):
        with pytest.raises(ValueError, match='metric="precomputed"'):
            covey.pdist(x)
    assert len(covey.pdist(distance.squareform(flat), "euclidean")) == len(flat)


@pytest.mark.parametrize(("row", "column"), [(3, 7), (200, 17), (17, 200), (299, 130), (5, 5)])
@pytest.mark.parametrize("value", [np.nan, np.inf, -1.0, 77.0])
def test_a_bad_entry_is_named(row, column, value, simd_level):
    square = distance.squareform(covey.pdist(blobs(300)))
    square[row, column] = value
    with pytest.raises(ValueError, match=rf"\({row}, {column}\)"):
        covey.pdist(square, "precomputed")


def test_a_bad_condensed_matrix_or_shape():
    with pytest.raises(ValueError, match=r"entry \(1, 3\) .* -2"):
        covey.pdist([1, 1, 1, 1, -2, 1], "precomputed")
    with pytest.raises(ValueError, match="4 is no such number"):
        covey.pdist([1, 1, 1, 1], "precomputed")
    with pytest.raises(ValueError, match="square, not 3 by 2"):
        covey.pdist(np.ones((3, 2)), "precomputed")
