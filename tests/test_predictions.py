"""The confusion matrix, the ROC and the REC."""

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import mannwhitneyu
from sklearn.metrics import confusion_matrix

from covey import metrics


def test_sensitivity_and_specificity():
    actual = ["ill"] * 160 + ["well"] * 80
    found = metrics.confusion(actual, ["ill"] * 150 + ["well"] * 60 + ["ill"] * 30)
    assert np.asarray(found).tolist() == [[150, 10], [30, 50]]
    assert found.per_class.row(0) == ("ill", 160, 10, 0.9375, 0.625, 150 / 180)


@given(st.lists(st.tuples(st.integers(0, 4), st.integers(0, 4)), min_size=1))
def test_the_matrix_is_that_of_scikit_learn(pairs):
    actual, predicted = zip(*pairs, (0, 1), strict=True)
    assert_array_equal(metrics.confusion(actual, predicted), confusion_matrix(actual, predicted))


def test_rows_with_a_null_are_left_out():
    assert metrics.confusion(["a", None, "b", "b"], ["a", "a", None, "b"]).accuracy == 1
    assert metrics.roc_curve([0, None, 1], [0.1, np.nan, 0.9]).auc == 1
    assert metrics.rec_curve([1.0, None, 2.0], [2.0, 5.0, np.nan]).aoc == 1


@given(st.lists(st.tuples(st.booleans(), st.integers(0, 5)), min_size=2))
def test_tied_scores_make_one_step_and_the_area_is_mann_whitneys(rows):
    actual, scores = map(np.array, zip(*rows, strict=True))
    assume(0 < actual.sum() < len(actual))
    curve = metrics.roc_curve(actual, scores)
    assert curve.thresholds.tolist() == [np.inf, *sorted(set(scores), reverse=True)]
    pairs = mannwhitneyu(scores[actual], scores[~actual]).statistic
    assert_allclose(curve.auc, pairs / actual.sum() / (~actual).sum())


@given(st.lists(st.tuples(st.floats(-1e6, 1e6), st.floats(-1e6, 1e6)), min_size=1))
def test_the_area_over_the_rec_is_the_mean_error(pairs):
    actual, predicted = np.array(pairs).T
    curve = metrics.rec_curve(actual, predicted)
    assert curve.accuracy[-1] == 1
    assert_allclose(curve.aoc, abs(actual - predicted).mean(), atol=1e-6)


@pytest.mark.parametrize(
    ("function", "arguments", "cause"),
    [
        (metrics.roc_curve, ([1, 1], [0.1, 0.2]), "one class only"),
        (metrics.roc_curve, ([1, 2, 3], [0.1, 0.2, 0.3]), "name one as positive"),
        (metrics.roc_curve, ([0, 1], [0.1, np.nan]), "NaN in row 1"),
        (metrics.confusion, ([0, 1], [0]), "each of 2 rows"),
        (metrics.confusion, ([0.5, 1], [0, 1]), "continuous"),
        (metrics.rec_curve, (["a"], [1.0]), "must hold numbers"),
    ],
)
def test_bad_input_is_named(function, arguments, cause):
    with pytest.raises((ValueError, TypeError), match=cause):
        function(*arguments)
