"""k-medoids."""

from datetime import UTC, date, datetime
from itertools import combinations

import numpy as np
import polars as pl
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse.csgraph import shortest_path
from scipy.spatial import distance

import covey
from covey import KMedoids
from samples import blobs, tables


def cost(cells, medoids):
    return cells[list(medoids)].min(axis=0).sum()


def best_swap(cells, medoids):
    """The least cost after replacing one medoid by any row."""
    kept = (cells[np.delete(medoids, i)].min(axis=0, initial=np.inf) for i in range(len(medoids)))
    return min(np.minimum(cells, others).sum(axis=1).min() for others in kept)


@given(tables(16), st.integers(1, 4), st.sampled_from(["euclidean", "cityblock", "sqeuclidean"]))
def test_a_tiny_table_gets_its_optimum(x, k, metric):
    assume(len(np.unique(x, axis=0)) >= k)
    cells = distance.cdist(x, x, metric)
    model = KMedoids(k, metric=metric).fit(x)
    best = min(cost(cells, medoids) for medoids in combinations(range(len(x)), k))
    assert model.inertia_ == pytest.approx(best, rel=1e-6)
    assert model.inertia_ == pytest.approx(cost(cells, model.medoid_indices_))
    assert_array_equal(model.cluster_centers_, x[model.medoid_indices_])


@pytest.mark.parametrize(
    ("rows", "k", "slack"), [(300, 30, 1e-6), (1800, 1, 1e-6), (1800, 12, 1e-4)]
)
def test_no_swap_lowers_the_cost(rows, k, slack, simd_level):
    x = blobs(rows, groups=7, spread=2)
    model = KMedoids(k).fit(x)
    assert best_swap(distance.cdist(x, x), model.medoid_indices_) >= model.inertia_ * (1 - slack)


@pytest.mark.parametrize("rows", [200, 1700])
def test_a_matrix_gives_the_medoids_of_its_rows(rows):
    x = blobs(rows, 50, spread=0.3)
    expected, flat = KMedoids(6).fit(x), covey.pdist(x)
    for matrix in (flat, distance.squareform(flat)):
        model = KMedoids(6, metric="precomputed").fit(matrix)
        assert_array_equal(model.medoid_indices_, expected.medoid_indices_)
        assert_array_equal(model.predict(covey.cdist(x[:9], x)), expected.labels_[:9])
        assert_array_equal(model.transform(covey.cdist(x[:9], x)), expected.transform(x[:9]))
    assert model.cluster_centers_ is None


def test_too_little_memory_for_a_matrix_changes_no_bit():
    x = blobs(2500, 50, spread=0.3)
    expected = KMedoids(4).fit(x).medoid_indices_
    with covey.config(memory_limit="10MB"):
        assert_array_equal(KMedoids(4).fit(x).medoid_indices_, expected)
    with covey.config(memory_limit="1MB"), pytest.raises(MemoryError, match="sample_size"):
        KMedoids(4).fit(x)


@pytest.mark.parametrize("rows", [200, 3000])
@pytest.mark.parametrize("far", [1e6, 1e40])
def test_a_wild_row_hides_nothing(rows, far):
    x = blobs(rows)
    model = KMedoids(4).fit(np.vstack([x, np.full(4, far)]))
    assert model.inertia_ == pytest.approx(KMedoids(3).fit(x).inertia_)


def test_a_sample_comes_close_and_keeps_a_small_distant_group():
    x = np.vstack([blobs(6000, groups=5), blobs(3, groups=1) + 1e4])
    exact, sampled = KMedoids(6).fit(x), KMedoids(6, sample_size=150).fit(x)
    assert (exact.sample_size_, sampled.sample_size_) == (6003, 150)
    assert sampled.inertia_ == pytest.approx(exact.inertia_, rel=1e-3)
    assert_array_equal(sampled.predict(x), sampled.labels_)


def test_samples_that_see_few_rows_come_close_in_many_columns():
    x = np.random.default_rng(0).normal(size=(6000, 20))
    exact = KMedoids(8).fit(x).inertia_
    sampled = [KMedoids(8, sample_size=600, random_state=seed).fit(x).inertia_ for seed in range(4)]
    assert np.mean(sampled) < 1.005 * exact


def test_a_long_table_is_sampled_the_same_on_any_threads():
    x = blobs(70_000, 3)
    with covey.config(threads=1):
        expected = KMedoids(9).fit(x)
    with covey.config(threads=7):
        assert KMedoids(9).fit(x).inertia_ == expected.inertia_
    assert expected.sample_size_ < 10_000


def test_a_few_distinct_rows_among_many_copies():
    x = np.vstack([np.zeros((70_000, 2)), blobs(3, 2)])
    assert KMedoids(4).fit(x).inertia_ == 0
    with pytest.raises(ValueError, match="n_clusters is 5, but the table has only 4 distinct"):
        KMedoids(5).fit(x)


def test_weights():
    x = [[0], [1], [2], [10]]
    assert KMedoids(1).fit(x, sample_weight=[1, 1, 1, 9]).medoid_indices_.tolist() == [3]
    model = KMedoids(1).fit(x, sample_weight=[2, 0, 0, 1])
    assert (model.medoid_indices_.tolist(), model.inertia_) == ([0], 10)
    assert model.score(x, sample_weight=[2, 0, 0, 1]) == -10


def test_more_starts_are_never_worse():
    x = blobs(2000, groups=30, spread=2)
    assert KMedoids(25, n_init=4).fit(x).inertia_ <= KMedoids(25).fit(x).inertia_


def test_a_mixed_table_is_fitted_saved_and_matched_by_text(tmp_path):
    random = np.random.default_rng(0)
    frame = pl.DataFrame(
        {
            "size": pl.Series(random.integers(0, 4, 300)).scatter([5, 9], None),
            "kind": pl.Series(random.choice(list("abc"), 300), dtype=pl.Categorical),
            "day": [date(2020, 1, 1 + i % 3) for i in range(300)],
            "time": [datetime(2020, 1, 1, i % 2, tzinfo=UTC) for i in range(300)],
        }
    )
    model = KMedoids(5, metric=covey.Gower(ordinal={"size"})).fit(frame)
    assert model.cluster_centers_.rows() == frame[model.medoid_indices_].rows()
    assert (np.diff(np.bincount(model.labels_)) <= 0).all()
    model.save(tmp_path / "model.covey")
    loaded = covey.load(tmp_path / "model.covey")
    assert loaded.cluster_centers_.equals(model.cluster_centers_)
    assert_array_equal(loaded.predict(frame.cast({"kind": pl.Enum(list("cba"))})), model.labels_)
    assert_allclose(loaded.transform(frame[7]), model.transform(frame)[7:8], rtol=0)
    same = loaded.transform(loaded.cluster_centers_.with_columns(kind=pl.lit("new"))).diagonal()
    assert_allclose(same, np.where(loaded.cluster_centers_["size"].is_null(), 1 / 3, 1 / 4))


def test_adult_as_it_is(shared_data):
    path = shared_data / "tables/adult.parquet"
    model = KMedoids(5).fit(path)
    assert model.metric_ == "gower"
    assert_array_equal(model.predict(path), model.labels_)


@pytest.mark.parametrize(("number", "optimum"), [(5, 1355), (15, 1729), (17, 6999), (25, 1828)])
def test_proven_optima(number, optimum, shared_data):
    (size, _, k), *edges = np.loadtxt(shared_data / f"pmedian/pmed{number}.txt", dtype=int)
    graph = np.zeros((size, size))
    for a, b, length in edges:
        graph[a - 1, b - 1] = graph[b - 1, a - 1] = length
    assert KMedoids(k, metric="precomputed").fit(shortest_path(graph)).inertia_ == optimum


def test_the_job_labels_by_medoids():
    x = blobs()
    result = covey.cluster(x, method="medoids")
    assert result.n_clusters == 3
    labelled = result.label(x)
    assert_array_equal(labelled["cluster"], result.labels)
    assert (labelled["distance"] == 0).sum() == 3
