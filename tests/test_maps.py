"""Classical scaling, Isomap, SPE, Sammon's mapping, nonlinear PCA, and their scores."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist, pdist, squareform
from sklearn import datasets, manifold

import covey
from samples import blobs, swiss_roll, tables

PENGUINS = Path(__file__).parent.parent / "docs" / "penguins.csv"
MAPS = [covey.ClassicalMDS, covey.Isomap, covey.SPE, covey.Sammon]
apart = pytest.mark.filterwarnings("ignore:the graph of neighbours")


def distortion(coordinates, flat):
    """The relative error of distances after the best rescaling, among up to 1,000 rows."""
    found, true = pdist(coordinates[-1000:]), pdist(flat[-1000:])
    return np.linalg.norm(found * (found @ true) / (found @ found) - true) / np.linalg.norm(true)


def assert_same_but_for_signs(actual, expected, atol):
    assert_allclose(actual * np.sign((actual * expected).sum(axis=0)), expected, atol=atol)


def naive_scaling(distances, dimensions):
    centring = np.eye(len(distances)) - 1 / len(distances)
    values, vectors = np.linalg.eigh(-centring @ distances**2 @ centring / 2)
    return values, (vectors * np.sqrt(values.clip(0)))[:, : -dimensions - 1 : -1]


@pytest.mark.parametrize("rows", [30, 300])
@pytest.mark.parametrize("metric", ["euclidean", "cityblock", "cosine"])
def test_classical_scaling_agrees_with_a_full_decomposition(rows, metric):
    x = blobs(rows, 6)
    mds = covey.ClassicalMDS(3, metric=metric).fit(x)
    values, expected = naive_scaling(cdist(x, x, metric), 3)
    assert_same_but_for_signs(mds.embedding_, expected, 1e-7)
    assert_allclose(mds.eigenvalues_, values[:-4:-1])
    assert_allclose(mds.transform(x), mds.embedding_, atol=1e-9)
    assert mds.stress_ == pytest.approx(covey.metrics.stress(x, expected, metric=metric))


@pytest.mark.parametrize("rows", [12, 200])
def test_a_larger_negative_eigenvalue_is_passed_over(rows):
    # Two groups whose members are nearer to the other group's than to their own.
    side = np.arange(rows) % 2
    distances = np.where(side[:, None] == side, 3.0, 0.1) + squareform(pdist(blobs(rows))) / 100
    np.fill_diagonal(distances, 0)
    values, expected = naive_scaling(distances, 2)
    assert -values[0] > values[-1]
    found = covey.ClassicalMDS(metric="precomputed").fit_transform(distances)
    assert_same_but_for_signs(found, expected, 1e-6)


@pytest.mark.parametrize("method", [covey.ClassicalMDS, covey.Sammon])
def test_dimensions_that_the_rows_lack_are_zeros(method):
    line = np.arange(100.0)[:, None] ** 1.1
    for x, metric in [(line, "auto"), (pdist(line), "precomputed")]:
        found = method(3, metric=metric).fit_transform(x)
        assert_allclose(pdist(found), pdist(line), atol=1e-2)
        assert_array_equal(found[:, 1:], 0)


def test_landmarks_scale_flat_rows_exactly():
    x = blobs(3000, 2)
    mds = covey.ClassicalMDS(n_landmarks=20).fit(x)
    assert len(mds.landmark_indices_) == 20
    assert distortion(mds.embedding_, x) < 1e-9


def test_isomap_agrees_with_scikit_learn(simd_level):
    x, new = np.split(swiss_roll(450)[0], [400])
    ours, theirs = covey.Isomap(n_neighbors=8).fit(x), manifold.Isomap(n_neighbors=8).fit(x)
    assert_allclose(ours.dist_matrix_, theirs.dist_matrix_, atol=1e-9)
    assert_same_but_for_signs(ours.embedding_, theirs.embedding_, 1e-6)
    assert_same_but_for_signs(ours.transform(new), theirs.transform(new), 1e-6)
    assert ours.reconstruction_error() == pytest.approx(theirs.reconstruction_error())
    correlation = np.corrcoef(squareform(theirs.dist_matrix_, checks=False), pdist(ours.embedding_))
    assert ours.residual_variance_ == pytest.approx(1 - correlation[0, 1] ** 2)


def test_isomap_joins_parts_by_their_shortest_links():
    x = np.array([0, 1, 2, 3, 50, 51, 52, 70, 71.0])[:, None]
    with pytest.warns(UserWarning, match="3 separate parts, of 4, 3, 2 rows"):
        isomap = covey.Isomap(n_neighbors=1, n_components=1).fit(x)
    assert_allclose(isomap.dist_matrix_, cdist(x, x))


def test_isomap_joins_hundreds_of_parts():
    x = (np.arange(300.0) ** 1.2).repeat(3)[:, None]
    with pytest.warns(UserWarning, match="300 separate parts"):
        assert_allclose(covey.Isomap(n_neighbors=2).fit(x).dist_matrix_, cdist(x, x))


@pytest.mark.parametrize(
    ("model", "rows"),
    [
        (covey.SPE(), 1000),
        (covey.SPE(), 70_000),
        (covey.Isomap(n_neighbors=10, n_landmarks=30), 70_000),
    ],
    ids=repr,
)
def test_the_roll_is_unrolled(model, rows):
    x, flat = swiss_roll(rows + 500)
    assert distortion(model.fit_transform(x[:rows]), flat[:rows]) < 0.03
    assert distortion(model.transform(x[rows:]), flat[rows:]) < 0.03
    assert (model.landmark_indices_ is None) == (rows == 1000)


@pytest.mark.parametrize("seed", range(1, 6))
def test_spe_unrolls_whatever_the_sample(seed, simd_level):
    x, flat = swiss_roll(1000, seed)
    assert distortion(covey.SPE(random_state=seed).fit_transform(x), flat) < 0.01


def test_a_cutoff_keeps_near_pairs_and_bounds_the_others():
    x = swiss_roll(800)[0]
    spe = covey.SPE(cutoff=4).fit(x)
    given, found = pdist(x), pdist(spe.embedding_)
    assert spe.cutoff_ == 4
    assert np.quantile(abs(found / given - 1)[given <= 4], 0.9) < 0.02
    assert (found > 0.9 * given)[given > 4].all()
    assert spe.stress_ == pytest.approx(covey.metrics.stress(x, spe.embedding_, cutoff=4))


def test_spe_without_a_cutoff_is_as_good_as_majorisation():
    x = blobs(200, 6, spread=2)
    reference = manifold.smacof(cdist(x, x), init=covey.PCA(2).fit_transform(x), n_init=1)[0]
    assert covey.SPE(cutoff=None).fit(x).stress_ < 1.001 * covey.metrics.stress(x, reference)


@pytest.mark.parametrize("model", [covey.SPE(cutoff=None), covey.Sammon()], ids=repr)
def test_landmarks_cost_little_stress(model):
    x = blobs(2000, 6, spread=2)
    in_full = model.set_params(n_landmarks=None).fit(x).stress_
    assert model.set_params(n_landmarks=600).fit(x).stress_ < 1.03 * in_full


def test_sammon_on_iris(simd_level):
    iris = datasets.load_iris().data
    assert covey.Sammon().fit(np.unique(iris, axis=0)).stress_ <= 0.00402
    found = covey.Sammon().fit_transform(iris)
    assert_array_equal(found[101], found[142])


def test_sammon_says_when_it_stops_early():
    with pytest.warns(covey.ConvergenceWarning, match="max_iter=2"):
        covey.Sammon(max_iter=2).fit(blobs())


@apart
@pytest.mark.parametrize("method", MAPS)
@given(tables(most_rows=80))
def test_maps_are_finite_oriented_and_keep_twins_together(method, x):
    x = np.vstack([x, x[:1], x[-1:], x[:1], x[:1]])
    found = method().fit_transform(x)
    assert np.isfinite(found).all()
    assert (found.max(axis=0) >= -found.min(axis=0) * (1 - 1e-6)).all()
    assert_allclose(found[-1], found[0], atol=1e-9 * np.abs(found).max())


@apart
@pytest.mark.parametrize("method", MAPS)
def test_rows_that_are_all_alike_or_many_copies(method):
    assert_array_equal(method().fit_transform(np.ones((40, 3))), 0)
    x = np.tile(blobs(4, 2), (50, 1))
    assert_allclose(pdist(method().fit_transform(x)[:4]), pdist(x[:4]), rtol=0.05)


@apart
@pytest.mark.parametrize("method", MAPS)
@pytest.mark.parametrize("n_landmarks", [None, 50])
def test_a_precomputed_matrix_gives_the_same_map(method, n_landmarks):
    x, new = np.split(blobs(130).round(2), [120])
    direct = method(metric="manhattan", n_landmarks=n_landmarks).fit(x)
    for matrix in (covey.pdist(x, "manhattan"), covey.cdist(x, x, "manhattan")):
        model = method(metric="precomputed", n_landmarks=n_landmarks).fit(matrix)
        assert_allclose(model.embedding_, direct.embedding_, atol=1e-8)
        placed = model.transform(covey.cdist(new, x, "manhattan"))
        assert_allclose(placed, direct.transform(new), atol=1e-8)


@apart
@pytest.mark.parametrize("method", MAPS)
def test_mixed_tables_are_mapped_by_gower(method):
    frame = pl.read_csv(PENGUINS, null_values="NA").drop("year").drop_nulls("sex")
    frame = frame.with_columns(frame["body_mass_g"].clone().scatter(5, None))
    model = method().fit(frame)
    assert covey.metrics.trustworthiness(frame, model.embedding_) > 0.9
    assert_allclose(model.transform(frame[7:8]), model.embedding_[7:8], atol=1e-9)


@pytest.mark.parametrize("method", MAPS)
def test_a_matrix_for_a_million_rows_is_refused(method):
    with pytest.raises(MemoryError, match=r"TB.*n_landmarks"):
        method(metric="manhattan", n_landmarks=None).fit(np.zeros((1_000_000, 1)))


@pytest.mark.parametrize(
    ("model", "name"),
    [
        (covey.SPE(0), "n_components"),
        (covey.SPE(cutoff=0), "cutoff"),
        (covey.SPE(cutoff="far"), "cutoff"),
        (covey.Sammon(n_landmarks=2), "n_landmarks"),
        (covey.Isomap(n_neighbors=240), "n_neighbors"),
        (covey.NonlinearPCA(5), "n_components"),
        (covey.NonlinearPCA(hidden=[8, 0]), "hidden"),
    ],
    ids=repr,
)
def test_a_senseless_argument_is_named(model, name):
    with pytest.raises((ValueError, TypeError), match=name):
        model.fit(blobs())


CURVES = {
    "helix": lambda t: [np.cos(12 * t), np.sin(12 * t), 2 * t],
    "cubic": lambda t: [2 * t - 1, (2 * t - 1) ** 2, (2 * t - 1) ** 3],
    "spiral": lambda t: [(1 + 2 * t) * np.cos(9 * t), (1 + 2 * t) * np.sin(9 * t), t],
}


@pytest.mark.parametrize("curve", CURVES)
def test_one_nonlinear_component_follows_a_curve(curve, simd_level):
    points = np.column_stack(CURVES[curve](np.random.default_rng(0).random(500)))
    x, new = np.split(points, [400])

    def error(model, rows):
        return ((model.inverse_transform(model.transform(rows)) - rows) ** 2).sum(axis=1).mean()

    model = covey.NonlinearPCA(1).fit(x)
    assert model.reconstruction_error_ == pytest.approx(error(model, x))
    assert error(model, new) < 0.1 * error(covey.PCA(1).fit(x), new)


def test_a_deeper_network_on_a_sample():
    model = covey.NonlinearPCA(hidden=(8, 4), max_samples=100, tol=0.01).fit(blobs())
    assert model.n_samples_trained_ == 100
    assert model.reconstruction_error_ < 3


@pytest.mark.parametrize(
    ("method", "expected"), [("isomap", 2), ("spe", 2), ("pca", 3), ("mds", 3)]
)
def test_the_dimension_of_the_roll(method, expected):
    x = swiss_roll(1200)[0]
    rotation = np.linalg.qr(np.random.default_rng(0).normal(size=(7, 7)))[0][:3]
    noisy = x @ rotation + np.random.default_rng(1).normal(0, 0.05, (len(x), 7))
    assert covey.intrinsic_dimension(x, method=method).dimension == expected
    found = covey.intrinsic_dimension(noisy, method=method, max_components=5)
    assert (found.dimension, len(found.curve)) == (expected, 5)


@pytest.mark.parametrize("method", ["isomap", "spe", "pca", "mds"])
@pytest.mark.parametrize("expected", [1, 2, 4])
def test_the_dimension_of_a_flat_cloud(method, expected):
    random = np.random.default_rng(0)
    x = random.random((600, expected)) @ np.linalg.qr(random.normal(size=(6, 6)))[0][:expected]
    assert covey.intrinsic_dimension(x, method=method, n_neighbors=20).dimension == expected


@given(tables())
def test_stress_agrees_with_its_formulas(x):
    places = np.random.default_rng(0).normal(size=(len(x), 2))
    d, r = pdist(np.float64(x)), pdist(places)
    if d.any():
        stress, cutoff = covey.metrics.stress, np.pi
        assert stress(x, places, metric="euclidean", kind="raw") == pytest.approx(
            ((d - r) ** 2).sum()
        )
        sammon = ((d - r)[d > 0] ** 2 / d[d > 0]).sum() / d.sum()
        assert stress(x, places, metric="euclidean", kind="sammon") == pytest.approx(sammon)
        raw = ((d - r)[(d <= cutoff) | (r < d)] ** 2).sum()
        assert stress(x, places, metric="euclidean", kind="raw", cutoff=cutoff) == pytest.approx(
            raw
        )


def test_trustworthiness_agrees_with_scikit_learn(simd_level):
    x = blobs(300, 8)
    expected = manifold.trustworthiness(x, x[:, :2], n_neighbors=7)
    assert covey.metrics.trustworthiness(x, x[:, :2], n_neighbors=7) == pytest.approx(expected)
    sampled = covey.metrics.trustworthiness(x, x[:, :2], n_neighbors=7, sample_size=150)
    assert sampled == pytest.approx(expected, abs=0.02)


def test_a_table_with_ties_is_a_trustworthy_map_of_itself():
    x = (blobs(columns=2) / 2).round()
    assert covey.metrics.trustworthiness(x, x) == 1


def test_scores_refuse_a_map_of_other_rows():
    with pytest.raises(ValueError, match="embedding has 239 rows"):
        covey.metrics.stress(blobs(), blobs()[1:])
    with pytest.raises(ValueError, match="n_neighbors"):
        covey.metrics.trustworthiness(blobs(), blobs(), n_neighbors=120)
