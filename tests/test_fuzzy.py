import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from skfuzzy import cmeans

import covey
from samples import bills, blobs, squared_distances, tables

QUIET = pytest.mark.filterwarnings("ignore::covey.ConvergenceWarning")


def memberships(x, centres, fuzziness):
    squares = squared_distances(x, centres)
    least = squares.min(axis=1, keepdims=True)
    ratios = np.divide(least, squares, out=np.ones_like(squares), where=squares > least)
    pulls = ratios ** (1 / (fuzziness - 1))
    return pulls / pulls.sum(axis=1, keepdims=True)


@QUIET
@pytest.mark.parametrize("fuzziness", [1.3, 2, 3.5])
def test_steps_are_scikit_fuzzys(fuzziness, simd_level):
    x = blobs(700, 11, 5, spread=2)
    start = x[:5] + 0.1
    first = memberships(x, start, fuzziness).T
    centres, shares, _, _, _, _, coefficient = cmeans(x.T, 5, fuzziness, 0, 6, init=first)
    model = covey.FuzzyCMeans(5, fuzziness=fuzziness, init=start, tol=0, max_iter=6).fit(x)
    assert_allclose(model.cluster_centers_, centres, atol=1e-10)
    assert_allclose(model.predict_proba(x), shares.T, atol=1e-10)
    assert_allclose(model.partition_coefficient_, coefficient)
    assert_allclose(model.objective_, (shares.T**fuzziness * squared_distances(x, centres)).sum())


def test_the_optimum_is_that_of_r():
    x = bills()
    # cluster::fanny(x, 3, memb.exp = 2, metric = "SqEuclidean", tol = 1e-15, maxit = 5000)
    model = covey.FuzzyCMeans(3).fit(x)
    assert_allclose(model.objective_, 1683.652617, rtol=1e-8)
    assert_allclose(model.partition_coefficient_, 0.729480, atol=1e-5)
    assert_allclose(model.predict_proba(x[:1]), [[0.973465, 0.018934, 0.007601]], atol=1e-5)


@QUIET
@given(tables(), st.sampled_from([1.01, 1.5, 2, 40]), st.integers(1, 7))
def test_memberships_follow_the_formula(x, fuzziness, k):
    k = min(k, len(np.unique(x + 0.0, axis=0)))
    model = covey.FuzzyCMeans(k, fuzziness=fuzziness, max_iter=5).fit(x)
    shares = model.predict_proba(x)
    assert shares.dtype == x.dtype
    expected = memberships(x, model.cluster_centers_, fuzziness)
    assert_allclose(shares, expected, atol=5e-3 if x.dtype == np.float32 else 1e-8)
    assert_array_equal(model.predict(x), model.labels_)


@pytest.mark.parametrize("fuzziness", [1.01, 2, 30])
def test_a_row_on_a_centre_is_wholly_its_member(fuzziness):
    model = covey.FuzzyCMeans(3, fuzziness=fuzziness).fit(blobs())
    assert_array_equal(model.predict_proba(model.cluster_centers_), np.eye(3))


def test_collapsed_centres_are_reported():
    x = blobs(600, 60, spread=0.4)
    with pytest.warns(covey.ConvergenceWarning, match="lower fuzziness from 2"):
        covey.FuzzyCMeans(3).fit(x)
    assert covey.FuzzyCMeans(3, fuzziness=1.05).fit(x).partition_coefficient_ > 0.8


@pytest.mark.parametrize("fuzziness", [1, 0.5, 1e3, "2"])
def test_a_senseless_fuzziness_is_refused(fuzziness):
    with pytest.raises((ValueError, TypeError), match="fuzziness"):
        covey.FuzzyCMeans(3, fuzziness=fuzziness).fit(blobs())
