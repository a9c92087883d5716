"""The classifiers and regressors."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.cluster import DBSCAN

import covey
from covey import ClusterClassifier, KMeans, LocalClassifier, LocalRegressor


def piles(*contents):
    """Rows at 0, 10, 20, …, each pile with the classes that its text spells."""
    x = np.repeat(10.0 * np.arange(len(contents)), [len(text) for text in contents])
    return x[:, None], [None if letter == "?" else letter for letter in "".join(contents)]


def test_a_rare_class_gets_its_cluster_unless_the_majority_rules():
    x, y = piles("n" * 90, "n" * 7 + "r" * 3)
    assert ClusterClassifier(KMeans(2)).fit(x, y).cluster_classes_.tolist() == ["n", "r"]
    by_majority = ClusterClassifier(KMeans(2), rule="majority").fit(x, y)
    assert by_majority.cluster_classes_.tolist() == ["n", "n"]
    assert_allclose(by_majority.predict_proba([[10]]), [[0.7, 0.3]])


def test_unknown_rows_are_clustered_and_have_no_say():
    x, y = piles("????a", "bbb?", "???")
    model = ClusterClassifier(KMeans(3)).fit(x, y)
    assert model.counts_.tolist() == [[1, 0], [0, 3], [0, 0]]
    assert model.predict([[0], [10], [20]]).tolist() == ["a", "b", "b"]
    assert model.score(x, y) == 1


def test_ordered_classes_get_the_name_that_is_off_by_the_fewest_steps():
    x, y = piles("SSSSMMLLL")
    model = ClusterClassifier(KMeans(1), rule="majority")
    assert model.fit(x, y).predict([[0]]) == "S"
    assert model.set_params(ordered=list("SML")).fit(x, y).predict([[0]]) == "M"


@pytest.mark.parametrize("clusterer", [covey.AgglomerativeClustering(2), DBSCAN(min_samples=2)])
def test_a_clusterer_without_predict(clusterer):
    model = ClusterClassifier(clusterer).fit(*piles("aaa", "bb"))
    assert model.predict([[2], [7]]).tolist() == ["a", "b"]


@given(st.integers(0, 10**6), st.integers(1, 9), st.integers(3, 12), st.floats(1e-4, 10))
def test_a_local_prediction_is_a_weighted_ridge_regression(seed, columns, count, ridge):
    query, *rows = np.random.default_rng(seed).normal(size=(30, columns + 1))
    x, y = np.array(rows)[:, 1:], np.array(rows)[:, 0]
    gaps = np.linalg.norm(x - query[1:], axis=1)
    near = gaps.argsort()[:count]
    weights = 1 - (gaps[near] / (1.2 * gaps[near[-1]])) ** 2
    weights /= weights.sum()
    centre, level = weights @ x[near], weights @ y[near]
    weighted = (x[near] - centre).T * weights
    spread = weighted @ (x[near] - centre)
    slopes = np.linalg.solve(spread + ridge * spread.trace() * np.eye(columns), weighted @ y[near])
    predicted = LocalRegressor(count, ridge=ridge).fit(x, y).predict([query[1:]])
    assert_allclose(predicted, level + (query[1:] - centre) @ slopes, atol=1e-7)


def test_local_models_smooth_noise_and_follow_a_curve():
    random = np.random.default_rng(0)
    x, noise = random.uniform(-3, 3, (800, 2)), random.normal(size=800)
    curve = np.sin(x[:, 0]) * x[:, 1]
    assert LocalRegressor().fit(x[:400], curve[:400]).score(x[400:], curve[400:]) > 0.99
    assert LocalClassifier().fit(x[:400], curve[:400] > 0).score(x[400:], curve[400:] > 0) > 0.9
    resample = random.integers(800, size=800)
    assert LocalRegressor().fit(x[resample], noise[resample]).n_neighbors_ >= 40


def test_a_balanced_vote_weighs_by_rarity():
    x, y = piles("n" * 20, "nnnrr")
    assert LocalClassifier(5).fit(x, y).predict([[10]]) == "n"
    assert LocalClassifier(5, rule="balanced").fit(x, y).predict([[10]]) == "r"


@pytest.mark.parametrize(("clusters", "columns"), [(2, 6), (4, 20)])
def test_a_slope_that_flips_with_one_column_is_learnt(clusters, columns):
    random = np.random.default_rng(columns)
    x = random.normal(size=(1200, columns))
    y = np.where(x[:, 2] > 0.4, 2, -2) * x[:, 0] + random.normal(0, 0.2, 1200)
    model = covey.GeneticClusterRegressor(clusters).fit(x[:600], y[:600])
    assert model.score(x[600:], y[600:]) > 0.9
    assert model.feature_weights_.argmax() == 2
    gaps = (x[:600, None] - model.cluster_centers_) * model.feature_weights_
    assert_array_equal(model.labels_, (gaps**2).sum(axis=2).argmin(axis=1))


@pytest.mark.parametrize(
    ("model", "y", "cause"),
    [
        (ClusterClassifier(KMeans(2)), ["a", "a", None, "a"], "one class only, 'a'"),
        (ClusterClassifier(KMeans(2)), [None] * 4, "null or NaN in every row"),
        (ClusterClassifier(KMeans(2)), [0.5, 1, 2, 3], "use a regressor"),
        (ClusterClassifier(KMeans(2), ordered=["a"]), list("abab"), "lacks 'b'"),
        (ClusterClassifier(KMeans), list("abab"), "such as KMeans"),
        (LocalClassifier(9), list("abab"), "only 4"),
        (LocalRegressor(), list("abab"), "must hold numbers"),
        (covey.GeneticClusterRegressor(2), [1, 2, np.inf, 4], "row 2"),
    ],
)
def test_bad_input_is_named(model, y, cause):
    with pytest.raises((ValueError, TypeError), match=cause):
        model.fit([[0], [1], [2], [3]], y)
