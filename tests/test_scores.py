"""The silhouette and the other scores of a clustering."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial import distance
from sklearn import metrics as theirs

import covey
from covey import metrics
from covey.plot import canvas
from samples import blobs, tables


def their_silhouettes(x, labels, metric="euclidean"):
    cells = distance.cdist(x, x, metric)
    return theirs.silhouette_samples(cells, labels, metric="precomputed")


@given(tables(), st.integers(2, 40), st.sampled_from(["euclidean", "cityblock"]))
def test_silhouettes_of_any_table(x, clusters, metric):
    x = np.vstack([x, x[:1]])
    labels = np.random.default_rng(0).permutation(len(x)) % min(clusters, len(x) - 1)
    actual = metrics.silhouette_samples(x, labels, metric=metric)
    assert actual.dtype == x.dtype
    assert_allclose(actual, their_silhouettes(x, labels, metric), atol=100 * np.finfo(x.dtype).eps)


@pytest.mark.parametrize("clusters", [2, 9, 900])
def test_silhouettes_across_tiles_and_threads(clusters, simd_level):
    x = blobs(2300)
    labels = np.random.default_rng(0).geometric(1 / clusters, len(x)) % clusters
    with covey.config(threads=7):
        actual = metrics.silhouette_samples(x, labels)
    assert_allclose(actual, their_silhouettes(x, labels), atol=1e-13)
    with covey.config(threads=1):
        assert_array_equal(metrics.silhouette_samples(x, labels), actual)


@pytest.mark.parametrize("offset", [0, 1.7e9])
def test_the_worked_silhouette(offset):
    x = np.array([[0], [1], [10], [11]]) + offset
    assert metrics.silhouette_score(x, [0, 0, 1, 1]) == pytest.approx(0.899749, abs=1e-6)


def test_a_lone_row_and_rows_at_zero_score_zero():
    assert metrics.silhouette_samples([[0], [1], [9]], [0, 0, 1])[2] == 0
    assert metrics.silhouette_samples(np.ones((4, 2)), [0, 0, 1, 1]).tolist() == [0] * 4


def test_the_silhouette_of_a_matrix_a_mixed_table_or_a_sample():
    x = blobs(300)
    labels = np.where(x[:, 0] > x[:, 0].mean(), "high", "low")
    frame = pl.DataFrame({"a": x[:, 0], "b": labels, "c": x[:, 1] > 0})
    flat = covey.pdist(frame)
    expected = theirs.silhouette_score(distance.squareform(flat), labels, metric="precomputed")
    sampled = metrics.silhouette_score(frame, labels, sample_size=100)
    assert metrics.silhouette_score(frame, labels) == pytest.approx(expected)
    assert 0 < abs(sampled - expected) < 0.05
    for matrix in (flat, distance.squareform(flat)):
        options = {"X": matrix, "labels": labels, "metric": "precomputed"}
        assert metrics.silhouette_score(**options) == pytest.approx(expected)
        assert metrics.silhouette_score(**options, sample_size=100) == pytest.approx(sampled)


@pytest.mark.parametrize("name", ["calinski_harabasz_score", "davies_bouldin_score"])
@pytest.mark.parametrize("clusters", [2, 7, 300])
def test_scores_about_the_means(name, clusters):
    x = blobs(900)
    labels = covey.KMeans(clusters).fit_predict(x)
    expected = getattr(theirs, name)(x, labels)
    assert getattr(metrics, name)(x, labels) == pytest.approx(expected, rel=1e-6)
    assert getattr(metrics, name)(x + 1.7e9, labels * 3 - 1) == pytest.approx(expected, rel=1e-5)
    assert getattr(metrics, name)(x * 1e-9, labels) == pytest.approx(expected, rel=1e-6)


@pytest.mark.parametrize("name", ["silhouette", "calinski_harabasz", "davies_bouldin"])
def test_senseless_labels_and_cells(name):
    score = getattr(metrics, f"{name}_score")
    with pytest.raises(ValueError, match="at least 2 clusters"):
        score(blobs(5), [1] * 5)
    with pytest.raises(ValueError, match="each of 5 rows"):
        score(blobs(5), [0, 1])
    with pytest.raises(ValueError, match="column 0, row 2"):
        score([[0], [1], [np.nan]], [0, 1, 1])


@given(st.lists(st.tuples(st.integers(-1, 3), st.integers(0, 30)), min_size=1, max_size=60))
def test_adjusted_rand_agrees_with_scikit_learn(pairs):
    a, b = zip(*pairs, strict=True)
    assert metrics.adjusted_rand_score(a, b) == pytest.approx(theirs.adjusted_rand_score(a, b))


def test_adjusted_rand_does_not_overflow():
    rows = np.arange(400_000)
    assert metrics.adjusted_rand_score(rows % 2, rows % 4) == pytest.approx(0.5, abs=1e-5)
    assert metrics.adjusted_rand_score(rows // 2, rows[::-1] // 2) == 1


def test_the_silhouette_plot_has_a_band_for_each_cluster():
    x, names = [[0], [1], [10], [11]], ["$a$", "$a$", "b", "b"]
    ax = covey.plot.silhouette(x, names, ax=canvas.offscreen())
    assert [tick.get_text() for tick in ax.get_yticklabels()] == [r"\$a\$  (0.90)", "b  (0.90)"]
    assert ax.lines[0].get_xdata()[0] == pytest.approx(0.899749)
    ax = covey.plot.silhouette(covey.cluster(blobs(), 3), ax=canvas.offscreen())
    assert len(ax.collections) == 3


def test_the_dissimilarity_plot_puts_like_rows_together():
    x = np.arange(1500)[:, None] % 2 * 5.0
    model = covey.KMedoids(2, metric="sqeuclidean").fit(x)
    for labels, apart in [(None, 5), (model, 25)]:
        cells = covey.plot.dissimilarity(x, labels, ax=canvas.offscreen()).images[0].get_array()
        assert cells.shape == (1000, 1000)
        assert np.diff(cells[0])[np.diff(cells[0]) != 0].tolist() == [apart]
