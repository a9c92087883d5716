import numpy as np
import polars as pl
import pytest
import sklearn.cluster
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

import covey
from samples import blobs, squared_distances, tables


@given(tables(), st.integers(1, 12), st.sampled_from(["k-means++", "random"]))
def test_a_fit_is_a_fixed_point_of_naive_lloyd(x, k, init):
    k = min(k, len(np.unique(x, axis=0)))
    model = covey.KMeans(k, init=init, tol=0).fit(x)
    distances = squared_distances(x, model.cluster_centers_)
    own = distances[np.arange(len(x)), model.labels_]
    assert_allclose(own, distances.min(axis=1), rtol=1e-12)
    assert_array_equal(model.predict(x), model.labels_)
    assert model.inertia_ == pytest.approx(own.sum())
    assert model.score(x) == pytest.approx(-own.sum())
    assert_allclose(model.transform(x), np.sqrt(distances), rtol=1e-6)
    assert_allclose(model.nearest(x)[1], np.sqrt(own))
    sizes = np.bincount(model.labels_, minlength=k)
    assert sizes.min() > 0
    assert (np.diff(sizes) <= 0).all()
    if x.dtype == np.float64 and not (x == x.round()).all():
        means = [x[model.labels_ == cluster].mean(axis=0) for cluster in range(k)]
        assert_allclose(model.cluster_centers_, means, atol=1e-9)


@pytest.mark.parametrize(("columns", "k"), [(2, 7), (11, 40), (50, 5)])
def test_the_same_start_gives_scikit_learns_result(columns, k, simd_level):
    x = blobs(6000, columns, groups=6, spread=1)
    weights = np.random.default_rng(0).uniform(0.5, 2, len(x))
    ours, theirs = (
        library.KMeans(k, init=x[:k], n_init=1, tol=0).fit(x, sample_weight=weights)
        for library in (covey, sklearn.cluster)
    )
    assert_array_equal(ours.labels_, theirs.labels_)
    assert_allclose(ours.cluster_centers_, theirs.cluster_centers_, atol=1e-10)
    assert ours.inertia_ == pytest.approx(theirs.inertia_)
    assert ours.n_iter_ == theirs.n_iter_


def test_empty_clusters_are_refilled():
    x = blobs(200, 2)
    start = np.array([[0, 0], [1e3, 1e3], [1e3, 1e3], [-1e6, 0]])
    assert len(np.unique(covey.KMeans(4, init=start).fit(x).labels_)) == 4
    with pytest.warns(covey.ConvergenceWarning, match="max_iter=1"):
        assert len(np.unique(covey.KMeans(4, init=start, max_iter=1).fit(x).labels_)) == 4


def test_a_wild_value_leaves_no_trace_in_the_cluster_it_passed_through():
    x = np.vstack([blobs(300, 2), [[1e25, 0]]])
    model = covey.KMeans(4, init=np.vstack([x[:3], [[-1e3, 0]]]), tol=0).fit(x)
    means = [x[model.labels_ == cluster].mean(axis=0) for cluster in range(4)]
    assert_allclose(model.cluster_centers_, means, rtol=1e-9)


def test_given_centres_keep_their_order_and_are_matched_by_name():
    frame = pl.DataFrame({"a": [0.0, 1, 2, 10], "b": [5.0, 5, 5, 7]})
    start = pl.DataFrame({"b": [7.0, 5], "a": [10.0, 0]})
    assert covey.KMeans(2, init=start).fit(frame).cluster_centers_.tolist() == [[10, 7], [1, 5]]


def test_more_starts_are_never_worse():
    x = blobs(500, 2, groups=12)
    costs = [covey.KMeans(12, n_init=starts).fit(x).inertia_ for starts in (1, 3, 30)]
    assert costs == sorted(costs, reverse=True)
    assert costs[-1] < costs[0]


@pytest.mark.parametrize("estimator", [covey.KMeans, covey.GeneticKMeans])
def test_a_summary_keeps_a_handful_of_distant_rows(estimator):
    x = np.vstack([blobs(500_000, 3), 1e4 + blobs(3, 3, groups=1)])
    model = estimator(4).fit(x)
    assert model.sample_size_ < len(x) / 3
    assert np.bincount(model.labels_)[-1] == 3


def test_sample_size_overrides_the_shape():
    x = blobs(30_000)
    assert covey.KMeans(3, sample_size=None).fit(x).sample_size_ == len(x)
    assert 400 < covey.KMeans(3, sample_size=500).fit(x).sample_size_ < 600


@pytest.mark.parametrize("estimator", [covey.KMeans, covey.GeneticKMeans])
def test_a_large_table_of_few_distinct_rows(estimator):
    x = np.zeros((60_000, 2))
    x[[5, 30_000, 59_999], 0] = [1, 2, 3]
    assert estimator(4).fit(x).inertia_ == 0


@pytest.mark.parametrize("estimator", [covey.KMeans, covey.GeneticKMeans])
def test_rows_without_weight_neither_attract_nor_count(estimator):
    x, weights = [[0.0], [2.0], [10.0], [1e6]], [1, 1, 1, 0]
    assert estimator(2).fit(x, sample_weight=weights).cluster_centers_.tolist() == [[1], [10]]
    with pytest.raises(ValueError, match="only 3 distinct"):
        estimator(4).fit(x, sample_weight=weights)


@pytest.mark.parametrize("factor", [1e-20, 1e20])
def test_the_units_of_weights_change_nothing(factor):
    x, weights = blobs(400, 2, groups=9), np.random.default_rng(0).uniform(1, 2, 400)
    plain, scaled = (covey.KMeans(9).fit(x, sample_weight=weights * f) for f in (1, factor))
    assert_array_equal(scaled.labels_, plain.labels_)


@pytest.mark.parametrize(
    "bad",
    [
        {"init": "best"},
        {"init": np.zeros((2, 4))},
        {"init": np.zeros((3, 2))},
        {"init": np.full((3, 4), np.nan)},
        {"n_init": 0},
        {"max_iter": 0},
        {"tol": -1},
        {"sample_size": 2},
        {"random_state": -1},
        {"random_state": "seed"},
    ],
    ids=lambda bad: next(iter(bad)),
)
def test_a_bad_argument_is_named(bad):
    with pytest.raises((ValueError, TypeError), match=next(iter(bad))):
        covey.KMeans(3, **bad).fit(blobs())


def test_inside_scikit_learns_tools():
    pipeline = make_pipeline(covey.Scaler(), covey.KMeans())
    search = GridSearchCV(pipeline, {"kmeans__n_clusters": [1, 3]}, cv=2).fit(blobs())
    assert search.best_params_ == {"kmeans__n_clusters": 3}


def test_dispersion():
    x, dispersion = [[0.0], [4.0], [10.0]], covey.metrics.dispersion
    assert dispersion(x, [7, 7, -1]) == 8
    assert dispersion(np.add(x, 1.7e9), pl.Series(["a", "a", "b"])) == 8
    assert dispersion(x, [0, 0, 1], squared=False) == 4
    assert dispersion(x, [0, 0, 1], [[1.0], [8.0]]) == 1 + 9 + 4
    assert dispersion(x, [0, 0, 1], sample_weight=[3, 1, 1]) == 3 * 1 + 9
    for labels, cause in [([0, 1], "3 rows"), ([0, None, 1], "row 1"), ([0, 0, 2], "row 2")]:
        with pytest.raises(ValueError, match=cause):
            dispersion(x, labels, [[1.0], [8.0]])


@pytest.mark.parametrize("bad", [np.nan, -np.inf, 1e200])
@pytest.mark.parametrize("row", [0, 777, 2999])
def test_an_unusable_cell_of_a_wide_table_is_named(row, bad):
    x = np.random.default_rng(0).normal(size=(3000, 41))
    model = covey.KMeans(3).fit(x)
    x[row, 40] = bad
    for call in (model.predict, model.fit):
        with pytest.raises(ValueError, match=f"column 40, row {row}"):
            call(x)
