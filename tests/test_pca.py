"""Principal components."""

from functools import cache

import numpy as np
import pytest
from hypothesis import given
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import decomposition

import covey
from samples import blobs, tables


def decaying(rows, columns, dtype=np.float64):
    random = np.random.default_rng(0)
    x = random.normal(size=(rows, columns)) / np.arange(1, columns + 1) ** 0.7
    return (x + np.roll(x, 1, axis=1) / 2 + 3).astype(dtype)


@cache
def reference(*table):
    x = np.float64(decaying(*table))
    # Of a wide table, "covariance_eigh" spreads the noise over more components than exist.
    solver = "full" if len(x) < x.shape[1] else "covariance_eigh"
    return decomposition.PCA(4, svd_solver=solver).fit(x)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize(
    ("rows", "columns", "asked", "solver"),
    [
        (700, 9, "auto", "covariance"),
        (600, 270, "auto", "covariance"),
        (700, 650, "full", "covariance"),
        (40, 600, "auto", "gram"),
        (300, 200, "randomized", "lanczos"),
        (200, 300, "randomized", "lanczos"),
    ],
)
def test_every_solver_agrees_with_scikit_learn(rows, columns, asked, solver, dtype, simd_level):
    x = decaying(rows, columns, dtype)
    ours = covey.PCA(4, svd_solver=asked).fit(x)
    theirs = reference(rows, columns, dtype)
    tolerance = 1e-6 if dtype is np.float64 else 2e-4
    assert ours.solver_ == solver
    for name in ("components_", "explained_variance_ratio_", "singular_values_", "noise_variance_"):
        assert_allclose(getattr(ours, name), getattr(theirs, name), atol=tolerance, err_msg=name)
    assert_allclose(ours.transform(x), theirs.transform(x), atol=10 * tolerance)


@given(tables())
def test_all_components_are_orthonormal_and_rebuild_the_table(x):
    pca = covey.PCA().fit(x)
    axes = pca.components_
    assert_allclose(axes @ axes.T, np.eye(len(axes)), atol=1e-5)
    assert (axes.max(axis=1) >= -axes.min(axis=1) - 1e-8).all()
    assert_allclose(pca.inverse_transform(pca.transform(x)), x, atol=1e-5 * (1 + np.abs(x).max()))


@pytest.mark.parametrize("share", [0.1, 0.8, 0.99])
@pytest.mark.parametrize("shape", [(200, 12), (12, 200)])
def test_a_share_of_the_variance(share, shape):
    x = decaying(*shape)
    assert covey.PCA(share).fit(x).n_components_ == decomposition.PCA(share).fit(x).n_components_


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("offset", [0, 1e4])
def test_whitening_gives_zeros_where_there_is_no_variance(dtype, offset):
    x = blobs(columns=2)
    x = (np.column_stack([x, x @ [0.3, 0.7], np.ones(len(x))]) + offset).astype(dtype)
    pca = covey.PCA(whiten=True).fit(x)
    white = pca.transform(x)
    assert_allclose(white[:, :2].std(axis=0, ddof=1), 1, rtol=1e-5)
    assert_array_equal(white[:, 2:], 0)
    assert_allclose(pca.inverse_transform(white), x, atol=1e-2)


@pytest.mark.parametrize("factor", [1e-30, 1e30])
@pytest.mark.parametrize("shape", [(200, 12), (12, 200)])
def test_float32_whose_squares_leave_its_range(factor, shape):
    x = decaying(*shape, np.float32)
    scaled = covey.PCA(3).fit(x * np.float32(factor))
    assert_allclose(scaled.components_, covey.PCA(3).fit(x).components_, atol=1e-4)


def test_a_faint_float32_component_survives():
    x = np.random.default_rng(0).normal(size=(5000, 2)) @ [[1, 1], [1e-4, -1e-4]]
    variances = covey.PCA().fit(np.float32(x)).explained_variance_
    assert_allclose(variances, np.linalg.eigvalsh(np.cov(x.T))[::-1], rtol=1e-3)


@pytest.mark.parametrize("x", [np.ones((5, 3)), np.ones((3, 5)), [[1.0, 2.0]]])
def test_a_table_without_variance(x):
    pca = covey.PCA(whiten=True).fit(x)
    assert_array_equal(pca.transform(x), 0)
    assert_array_equal(pca.explained_variance_ratio_, 0)


def test_loadings_of_a_standardised_table_are_correlations():
    x = blobs()
    x = x / x.std(axis=0, ddof=1)
    pca = covey.PCA(2).fit(x)
    assert_allclose(pca.loadings_, np.corrcoef(x.T, pca.transform(x).T)[:4, 4:])


def test_the_probabilistic_model_is_scikit_learns():
    x = decaying(100, 6)
    ours, theirs = covey.PCA(2).fit(x), decomposition.PCA(2).fit(x)
    assert_allclose(ours.score_samples(x), theirs.score_samples(x))
    assert_allclose(ours.get_precision(), theirs.get_precision())


def test_weights_on_a_wide_table_act_as_repeated_rows():
    x, weights = decaying(20, 90), np.arange(20) % 3
    weighted = covey.PCA(3).fit(x, sample_weight=weights)
    assert_allclose(weighted.loadings_, covey.PCA(3).fit(x.repeat(weights, 0)).loadings_, atol=1e-9)


@pytest.mark.parametrize("n_components", [0, -1, 5, 1.0, 2.5, "mle", True])
def test_a_senseless_component_count_is_refused(n_components):
    with pytest.raises((ValueError, TypeError), match="n_components"):
        covey.PCA(n_components).fit(blobs())


def test_work_over_the_memory_limit_is_refused():
    with covey.config(memory_limit="1MB"), pytest.raises(MemoryError, match="components"):
        covey.PCA().fit(np.zeros((400, 400)))
