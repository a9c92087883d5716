import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import mixture

import covey
from covey.partition.mixture import COVARIANCE_TYPES
from samples import blobs, tables

KINDS = pytest.mark.parametrize("kind", COVARIANCE_TYPES)
UNCONVERGED = pytest.mark.filterwarnings("ignore:.*converge")


def same_start(x, k, kind, steps):
    width = x.shape[1]
    shapes = {"full": [np.eye(width)] * k, "tied": np.eye(width), "diag": np.ones((k, width))}
    return {
        "n_components": k,
        "covariance_type": kind,
        "weights_init": np.full(k, 1 / k),
        "means_init": x[:k],
        "precisions_init": np.array(shapes.get(kind, np.ones(k))) / 4,
        "reg_covar": 1e-3,
        "tol": 0,
        "max_iter": steps,
    }


@KINDS
@UNCONVERGED
@pytest.mark.parametrize(("rows", "width", "k"), [(70, 1, 2), (700, 5, 3), (1300, 18, 5)])
def test_steps_are_scikit_learns(kind, rows, width, k, simd_level):
    x = blobs(rows, width, k, spread=1)
    options = same_start(x, k, kind, 4)
    ours, theirs = (
        covey.GaussianMixture(**options).fit(x),
        mixture.GaussianMixture(**options).fit(x),
    )
    for name in "weights means covariances precisions precisions_cholesky lower_bounds".split():  # noqa: SIM905
        assert_allclose(getattr(ours, f"{name}_"), getattr(theirs, f"{name}_"), 1e-8, 1e-10)
    for name in ("predict", "predict_proba", "score_samples", "score", "bic", "aic"):
        assert_allclose(getattr(ours, name)(x), getattr(theirs, name)(x), 1e-8, 1e-12)
    single = covey.GaussianMixture(**options).fit(x.astype(np.float32))
    assert single.means_.dtype == single.predict_proba(x.astype(np.float32)).dtype == np.float32
    assert_allclose(single.covariances_, theirs.covariances_, atol=2e-4)


def test_a_tolerance_stops_where_scikit_learn_does():
    x = blobs(500, spread=1.5)
    options = same_start(x, 3, "full", 100) | {"tol": 1e-3}
    ours, theirs = (
        covey.GaussianMixture(**options).fit(x),
        mixture.GaussianMixture(**options).fit(x),
    )
    assert (ours.n_iter_, ours.converged_) == (theirs.n_iter_, True)


@UNCONVERGED
def test_the_default_waits_out_creeping():
    random = np.random.default_rng(0)
    x = np.r_[random.normal(0, 1, 7000), random.normal(1.5, 0.7, 3000)][:, None]
    model, patient = (
        covey.GaussianMixture(2).fit(x),
        covey.GaussianMixture(2, tol=1e-14, max_iter=20_000).fit(x),
    )
    assert model.converged_
    assert model.n_iter_ < 200
    assert_allclose(np.sort(model.weights_), np.sort(patient.weights_), atol=2e-3)
    assert (
        patient.score(x) - model.score(x)
        < 1e-6
        < 1e-3
        < model.score(x) - covey.GaussianMixture(2, tol=1e-3).fit(x).score(x)
    )
    assert (np.diff(model.lower_bounds_) > -1e-9).all()


@UNCONVERGED
@given(tables(), st.sampled_from(COVARIANCE_TYPES), st.integers(1, 6))
def test_any_table_gives_a_finite_mixture(x, kind, k):
    x = np.column_stack([x, 2 * x[:, 0], np.full(len(x), 3, x.dtype)])
    k = min(k, len(np.unique(x + 0.0, axis=0)))
    model = covey.GaussianMixture(k, covariance_type=kind, max_iter=30).fit(x)
    assert np.isfinite(model.score_samples(x)).all()
    assert_allclose(model.predict_proba(x).sum(axis=1), 1, rtol=1e-5)
    assert_array_equal(model.predict(x), model.labels_)


def test_the_floor_follows_each_column():
    x = np.tile([[0, 0, 7], [2e-9, 2e3, 7]], (20, 1))
    model = covey.GaussianMixture(2, covariance_type="diag").fit(x)
    assert_allclose(model.covariances_, [[1e-24, 1, 0.5]] * 2, rtol=1e-6)
    with pytest.raises(ValueError, match="raise reg_covar"):
        covey.GaussianMixture(2, reg_covar=0).fit(x)


@KINDS
@pytest.mark.parametrize(("dtype", "offset", "factor"), [("f8", 1.7e9, 1), ("f4", 0, 1e-25)])
def test_likelihoods_follow_offsets_and_units(kind, dtype, offset, factor):
    x = blobs()
    moved = (x * factor + offset).astype(dtype)
    model = covey.GaussianMixture(3, covariance_type=kind)
    assert_allclose(model.fit(moved).score(moved) + 4 * np.log(factor), model.fit(x).score(x), 1e-5)


def test_a_distant_group_or_a_wild_row_does_not_blur_the_others():
    x = blobs(900)
    sizes = np.bincount(covey.GaussianMixture(3).fit_predict(x)).tolist()
    wild = covey.GaussianMixture(4).fit_predict(np.vstack([x, np.full(4, 1e7)]))
    assert np.bincount(wild).tolist() == [*sizes, 1]
    means = covey.KMeans(3).fit(x).cluster_centers_
    twins = covey.GaussianMixture(6, means_init=np.vstack([means, means + 1e5])).fit_predict(
        np.vstack([x, x + 1e5])
    )
    assert np.bincount(twins).tolist() == 2 * sizes


@pytest.mark.parametrize("kind", ["full", "diag"])
@pytest.mark.parametrize("seed", range(3))
def test_a_large_table_gets_groups_that_k_means_would_cut_otherwise(kind, seed):
    # k-means halves the wide group, and gives the two tight ones a single centre.
    means, spreads = np.array([[0, 0], [30, 0], [30, 2]]), np.array([[5], [0.3], [0.3]])
    random = np.random.default_rng(0)
    group = random.choice(3, 60_000, p=[0.6, 0.2, 0.2])
    x = means[group] + spreads[group] * random.normal(size=(len(group), 2))
    model = covey.GaussianMixture(3, covariance_type=kind, random_state=seed).fit(x)
    assert covey.metrics.adjusted_rand_score(group, model.labels_) > 0.99
    assert model.n_iter_ < 20


def test_rounding_in_many_single_columns_does_not_keep_em_going():
    x = np.random.default_rng(0).normal(size=(2000, 800)).astype(np.float32)
    x[:900] += 0.15
    single, double = (
        covey.GaussianMixture(2, covariance_type="diag").fit(x.astype(dtype))
        for dtype in (np.float32, np.float64)
    )
    assert single.n_iter_ < 100
    assert single.lower_bound_ == pytest.approx(double.lower_bound_, abs=1e-3)


def test_starts_on_a_summary_keep_a_handful_of_distant_rows():
    x = np.vstack([blobs(40_000, 3), 100 + blobs(8, 3, groups=1)])
    model = covey.GaussianMixture(4).fit(x)
    assert np.bincount(model.labels_)[-1] == 8
    assert model.score(x) > covey.GaussianMixture(4, tol=1e-6, n_init=3).fit(x).score(x) - 1e-6


@KINDS
def test_a_far_row_or_a_lost_component_makes_no_nan(kind):
    x = blobs()
    means = np.vstack([covey.KMeans(3).fit(x).cluster_centers_, np.full(4, 1e6)])
    model = covey.GaussianMixture(4, covariance_type=kind, means_init=means).fit(x)
    assert model.weights_[3] < 1e-12
    assert np.isfinite(model.covariances_).all()
    assert_allclose(model.predict_proba(np.full((1, 4), 3e38, np.float32)).sum(), 1)


@pytest.mark.parametrize("start", ["kmeans", "k-means++", "random", "random_from_data"])
def test_every_start_can_reach_the_groups(start):
    x = blobs(groups=2)
    model = covey.GaussianMixture(2, init_params=start, n_init=5).fit(x)
    assert_array_equal(model.labels_, covey.KMeans(2).fit_predict(x))


@KINDS
def test_samples_come_from_the_mixture(kind):
    model = covey.GaussianMixture(3, covariance_type=kind).fit(blobs() @ np.tril(np.ones((4, 4))))
    rows, labels = model.sample(30_000)
    again = covey.GaussianMixture(3, covariance_type=kind, means_init=model.means_).fit(rows)
    assert_allclose(np.bincount(labels) / len(rows), model.weights_, atol=0.02)
    assert_allclose(again.covariances_, model.covariances_, atol=0.25)


@UNCONVERGED
def test_a_warm_start_goes_on():
    x = blobs(spread=1)
    options = same_start(x, 3, "full", 2)
    twice = covey.GaussianMixture(**options, warm_start=True).fit(x).fit(x)
    assert_allclose(twice.means_, covey.GaussianMixture(**options | {"max_iter": 4}).fit(x).means_)


@pytest.mark.parametrize(
    "options",
    [
        {"n_components": 241},
        {"covariance_type": "round"},
        {"tol": -1},
        {"reg_covar": "none"},
        {"weights_init": [0.5]},
        {"means_init": [[0, 0]]},
        {"precisions_init": [-np.eye(4)]},
        {"precisions_init": [np.tril(np.ones((4, 4))) + 3 * np.eye(4)]},
    ],
    ids=str,
)
def test_bad_arguments_are_named(options):
    with pytest.raises((ValueError, TypeError), match=next(iter(options))):
        covey.GaussianMixture(**options).fit(blobs())


def test_a_mixture_too_wide_for_memory_is_refused():
    with covey.config(memory_limit="10MB"), pytest.raises(MemoryError, match="diag"):
        covey.GaussianMixture(3).fit(blobs(10, 1000))
