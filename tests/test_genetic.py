import itertools

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import covey
from samples import blobs, tables


def least_cost(x, k):
    """The optimum, by trying every labelling."""
    labels = np.array(list(itertools.product(range(k), repeat=len(x))))
    members = labels[:, :, None] == np.arange(k)
    x = np.float64(x) - np.float64(x).mean(axis=0)
    sums = np.einsum("prk,rc->pkc", members, x)
    explained = ((sums**2).sum(axis=2) / np.maximum(members.sum(axis=1), 1)).sum(axis=1)
    return (x**2).sum() - explained.max()


@given(tables(most_rows=8), st.integers(1, 3))
def test_small_tables_are_solved_exactly(x, k):
    k = min(k, len(np.unique(x, axis=0)))
    assert covey.GeneticKMeans(k).fit(x).inertia_ == pytest.approx(least_cost(x, k), 1e-5, 1e-5)


def test_every_proven_optimum_is_reached(shared_data):
    known = pl.read_csv(shared_data / "mssc/best_known.csv").filter(kind="optimum")
    assert len(known) == 46
    for seed, (name, k, value) in enumerate(known.select("dataset", "k", "value").rows()):
        model = covey.GeneticKMeans(k, random_state=seed).fit(shared_data / f"mssc/{name}.parquet")
        assert model.inertia_ == pytest.approx(value, rel=1e-5), (name, k)


def test_it_beats_a_hundred_restarts():
    x = blobs(1500, 2, groups=25)
    assert covey.GeneticKMeans(40).fit(x).inertia_ < covey.KMeans(40, n_init=100).fit(x).inertia_


def test_each_of_100_separate_groups_gets_a_centre():
    random = np.random.default_rng(0)
    centres = 12.0 * np.array(list(itertools.product(range(10), repeat=2)))
    x = centres[random.integers(100, size=100_000)] + random.normal(size=(100_000, 2))
    assert len(np.unique(covey.GeneticKMeans(100).fit(x).predict(centres))) == 100


@pytest.mark.parametrize("rows", [600, 30_000, 200_000])
def test_history_falls_to_the_result(rows):
    model = covey.GeneticKMeans(8).fit(blobs(rows, 2, groups=5))
    history = model.history_
    assert history.columns == ["generation", "best", "mean"]
    assert history["generation"].to_list() == list(range(len(history)))
    assert history["best"].is_sorted(descending=True)
    assert (history["mean"] >= history["best"]).all()
    assert history["best"][0] > history["best"][-1] == pytest.approx(model.inertia_, rel=1e-6)


@pytest.mark.parametrize("sample_size", [None, 100])
def test_given_centres_are_never_worsened_and_keep_their_numbers(sample_size):
    x = blobs(2000, 2, groups=15)
    good = covey.GeneticKMeans(20).fit(x)
    start = good.cluster_centers_[::-1]
    brief = {"max_generations": 1, "population_size": 2, "sample_size": sample_size}
    model = covey.GeneticKMeans(20, init=start, **brief).fit(x)
    assert model.inertia_ <= good.inertia_ * (1 + 1e-12)
    assert_allclose(model.cluster_centers_, start)
    assert_array_equal(model.labels_, 19 - good.labels_)


def test_limits_end_the_search():
    x = blobs(30_000, 2, groups=15)
    assert len(covey.GeneticKMeans(20, max_generations=5).fit(x).history_) == 6
    assert len(covey.GeneticKMeans(20, time_limit=1e-9).fit(x).history_) == 1


@pytest.mark.parametrize(
    "bad",
    [{"population_size": 1}, {"max_generations": -1}, {"mutation_rate": 2}, {"time_limit": 0}],
)
def test_a_bad_argument_is_named(bad):
    with pytest.raises(ValueError, match=next(iter(bad))):
        covey.GeneticKMeans(3, **bad).fit(blobs())
