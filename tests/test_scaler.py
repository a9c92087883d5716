import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.spatial.distance import pdist

import covey
from covey.scaler import METHODS
from samples import blobs, tables

X = blobs(301, 5) @ np.random.default_rng(1).normal(size=(5, 5)) * [1, 1e-6, 1e6, 1, 1]


@pytest.mark.parametrize(
    ("method", "centre", "spread"),
    [
        ("standard", X.mean(axis=0), X.std(axis=0)),
        ("mean_absolute", X.mean(axis=0), np.abs(X - X.mean(axis=0)).mean(axis=0)),
        ("robust", np.median(X, axis=0), np.subtract(*np.percentile(X, [75, 25], axis=0))),
        ("range", X.min(axis=0), np.ptp(X, axis=0)),
    ],
    ids=METHODS[:4],
)
def test_each_method_matches_its_definition(method, centre, spread):
    assert_allclose(covey.Scaler(method).fit_transform(X), (X - centre) / spread, atol=1e-12)


def test_whitening_gives_mahalanobis_distances():
    scaled = X / X.std(axis=0)
    expected = pdist(scaled, "mahalanobis", VI=np.linalg.inv(np.cov(scaled.T, bias=True)))
    assert_allclose(pdist(covey.Scaler("whiten").fit_transform(X)), expected)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_whitening_does_not_amplify_a_redundant_column(dtype):
    x = blobs(300, 2) + 1000
    whitened = covey.Scaler("whiten").fit_transform(np.column_stack([x, x.sum(1)]).astype(dtype))
    assert_allclose(np.linalg.eigvalsh(np.cov(whitened.T, bias=True)), [0, 1, 1], atol=1e-3)


def test_a_column_of_mostly_zeros_loses_its_units_under_robust_scaling():
    x = np.array([[0.0]] * 9 + [[50.0]])
    assert covey.Scaler("robust").fit_transform(x)[-1] == 10


@given(tables(), st.sampled_from(METHODS))
def test_inverse_transform_undoes_transform(x, method):
    scaler = covey.Scaler(method).fit(x)
    assert_allclose(scaler.inverse_transform(scaler.transform(x)), x, atol=1e-4 * np.abs(x).max())
