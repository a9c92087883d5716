"""k-means under other metrics and in batches; bisecting, threshold and competitive learning."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.cluster import hierarchy
from scipy.spatial.distance import cdist
from sklearn import cluster

import covey
from samples import blobs, squared_distances, tables

SEARCHES = [covey.KMeans, covey.GeneticKMeans]


def at_most_distinct(k, x):
    return min(k, len(np.unique(x + 0.0, axis=0)))


def unit(x):
    return x / np.linalg.norm(x, axis=-1, keepdims=True)


@given(tables(), st.integers(1, 9), st.sampled_from(SEARCHES))
def test_manhattan_ends_at_medians(x, k, search):
    brief = {"max_generations": 2} if search is covey.GeneticKMeans else {}
    model = search(at_most_distinct(k, x), metric="manhattan", tol=0, **brief).fit(x)
    distances = cdist(x, model.cluster_centers_, "cityblock")
    assert_array_equal(model.predict(x), model.labels_)
    assert_allclose(model.transform(x), distances, rtol=1e-5)
    assert_allclose(model.nearest(x)[1], distances.min(axis=1), rtol=1e-5)
    assert_allclose([model.inertia_, -model.score(x)], distances.min(axis=1).sum(), rtol=1e-5)
    if (x != x.round()).any():  # or numbering may settle ties anew
        medians = [np.median(x[model.labels_ == i], axis=0) for i in range(model.n_clusters)]
        assert_allclose(model.cluster_centers_, medians, rtol=1e-6, atol=1e-7)


@pytest.mark.filterwarnings("ignore::covey.ConvergenceWarning")
@pytest.mark.parametrize("metric", ["cosine", "cityblock"])
def test_steps_are_the_naive_ones(metric, simd_level):
    x = blobs(3000, 9, spread=0.5)
    centres = x[:7]
    for _ in range(8):
        labels = cdist(x, centres, metric).argmin(axis=1)
        parts = [x[labels == i] for i in range(7)]
        centres = [unit(unit(p).sum(0)) if metric == "cosine" else np.median(p, 0) for p in parts]
    model = covey.KMeans(7, init=x[:7], metric=metric, tol=0, max_iter=8).fit(x)
    assert_allclose(model.cluster_centers_, centres, atol=1e-12)
    assert_allclose(model.transform(x), cdist(x, centres, metric), atol=1e-12)
    assert_allclose(model.inertia_, cdist(x, centres, metric).min(axis=1).sum())


@pytest.mark.parametrize("metric", ["cosine", "manhattan"])
def test_the_genetic_search_beats_restarts(metric):
    x = blobs(600, 3, groups=12, spread=3)
    model = covey.GeneticKMeans(20, metric=metric).fit(x)
    assert model.inertia_ < covey.KMeans(20, metric=metric, n_init=50).fit(x).inertia_
    assert model.history_["best"][-1] == pytest.approx(model.inertia_, rel=1e-3)


def test_the_cosine_ignores_lengths_and_refuses_zero():
    x = blobs()
    stretched = x * np.geomspace(1e-9, 1e9, len(x))[:, None]
    model = covey.KMeans(3, metric="cosine")
    assert_array_equal(model.fit_predict(stretched), model.fit_predict(x))
    assert covey.KMeans(1, metric="cosine").fit([[1, 0], [-1, 0]]).inertia_ == 2
    x[5] = 0
    for call in (model.predict, model.transform, model.fit):
        with pytest.raises(ValueError, match="row 5"):
            call(x)


def test_batches_give_running_means():
    model = covey.KMeans(3, init=[[10.0], [0.0], [99.0]]).partial_fit([[1.0], [2.0], [9.0]])
    model.partial_fit([[3.0]], sample_weight=[2]).partial_fit([[12.0]])
    assert_allclose(model.cluster_centers_, [[10.5], [2.25], [99]])
    assert model.labels_.tolist() == [0]


@pytest.mark.parametrize(
    "model",
    [
        *(covey.KMeans(3, metric=metric) for metric in ("euclidean", "cosine", "manhattan")),
        covey.GeneticKMeans(3),
        covey.CompetitiveLearning(3),
    ],
    ids=repr,
)
def test_a_stream_of_batches_ends_near_the_whole_fit(model, tmp_path):
    frame = pl.DataFrame(blobs(6000, spread=3), schema=list("abcd"), orient="row")
    model.partial_fit(frame[:100]).save(tmp_path / "model.covey")
    streamed, first = covey.load(tmp_path / "model.covey"), model.labels_
    for batch in frame[100:].select(*"dcba").iter_slices(200):
        streamed.partial_fit(batch)
    assert (streamed.predict(frame[:100]) == first).mean() > 0.9
    assert streamed.score(frame) > 1.01 * model.fit(frame).score(frame)


@given(tables(), st.integers(1, 12), st.sampled_from(["biggest_inertia", "largest_cluster"]))
def test_bisecting_keeps_its_tree(x, k, strategy):
    k = at_most_distinct(k, x)
    model = covey.BisectingKMeans(k, bisecting_strategy=strategy, tol=0).fit(x)
    assert_array_equal(model.predict(x), model.labels_)
    assert len(set(model.labels_)) == model.tree_.n_leaves == k
    assert_allclose(-model.score(x), model.inertia_, rtol=1e-9)
    assert_allclose(covey.metrics.dispersion(x, model.labels_), model.inertia_, 1e-4, 1e-6)
    if k > 2:
        assert hierarchy.is_valid_linkage(np.asarray(model.tree_))
        earlier = covey.BisectingKMeans(k - 1, bisecting_strategy=strategy, tol=0).fit_predict(x)
        assert (
            covey.metrics.adjusted_rand_score(model.tree_.cut(k - 1)[model.labels_], earlier) == 1
        )


def test_bisecting_splits_as_scikit_learn_does():
    x = blobs(600, 2, groups=5, spread=30)
    ours = covey.BisectingKMeans(5, n_init=20).fit(x)
    theirs = cluster.BisectingKMeans(5, n_init=20, random_state=0).fit(x)
    assert covey.metrics.adjusted_rand_score(ours.labels_, theirs.labels_) == 1
    assert_allclose(
        [ours.inertia_, ours.tree_.heights[-1]], [theirs.inertia_, len(x) * x.var(0).sum()]
    )


@given(tables(), st.sampled_from([1e-9, 0.7, 2, 5, 1e5]))
def test_every_row_ends_within_the_threshold(x, threshold):
    model = covey.ThresholdKMeans(threshold).fit(x)
    assert squared_distances(x, model.cluster_centers_).min(axis=1).max() <= threshold**2 * (
        1 + 1e-12
    )
    assert len(set(model.labels_)) == model.n_clusters_ == len(model.cluster_centers_)
    assert_array_equal(model.predict(x), model.labels_)


def test_a_threshold_finds_few_clusters():
    x = blobs(spread=20)
    assert_allclose(
        covey.ThresholdKMeans(6).fit(x).cluster_centers_, covey.KMeans(3).fit(x).cluster_centers_
    )
    # The thinnest known cover of a unit square by circles of this radius has 16.
    square = np.random.default_rng(0).random((4000, 2))
    assert covey.ThresholdKMeans(0.17).fit(square).n_clusters_ <= 18


def test_no_unit_stays_dead():
    x, far = blobs(2000), np.arange(5)[:, None] * np.full(4, 1e3)
    for train in ("fit", "partial_fit"):
        model = getattr(covey.CompetitiveLearning(5, init=far), train)(x)
        assert np.bincount(model.labels_, minlength=5).min() > 40


def test_the_conscience_leaves_a_small_distant_group_its_unit():
    x = np.vstack([blobs(4000, groups=2), blobs(20, groups=1) + 100])
    assert covey.CompetitiveLearning(3).fit(x).inertia_ < 1.01 * covey.KMeans(3).fit(x).inertia_


def test_a_constant_rate_follows_drift():
    x = blobs(groups=1)
    model = covey.CompetitiveLearning(1, learning_rate=0.05).fit(x).partial_fit(x + 50)
    assert_allclose(model.cluster_centers_[0], x.mean(axis=0) + 50, atol=0.6)
