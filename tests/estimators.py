"""The estimators that `test_estimators.py` holds to the common rules. A new one adds a line."""

from dataclasses import dataclass, field
from typing import Any

import covey
from covey import scaler


@dataclass(frozen=True)
class Listed:
    """An estimator, and where its mathematics excuses it from a rule."""

    model: Any
    lacks: frozenset[str] | set[str] = frozenset()
    """Any of `offset`, `scale`, `constant column`, `refuses nulls`, `float32`, `largest first`,
    `instruction set` (rounding may lead its search to another minimum that is as good)."""
    rows: int = 20_000
    """Enough rows that its threads share the work, few enough to be quick."""
    sklearn_exceptions: dict[str, str] = field(default_factory=dict)
    """scikit-learn's checks that do not apply, each with the reason."""


_RANDOM_START = {
    "check_sample_weight_equivalence_on_dense_data": "repeated rows are drawn in another order",
}

_ANGLES = _RANDOM_START | {"check_estimators_dtypes": "its table has a row of zeros"}
_CODES = _RANDOM_START | {"check_clustering": "its numbers are all different categories"}

_FLAT_Y = {"check_supervised_y_2d": "a y of one column is taken without a warning"}

_NAMESAKE = dict.fromkeys(
    ("check_estimator_sparse_array", "check_estimator_sparse_matrix"),
    "they take any class named Scaler for one of their own, and set its with_mean",
)

ESTIMATORS = [
    Listed(covey.KMeans(3), rows=40_000, sklearn_exceptions=_RANDOM_START),
    Listed(covey.KMeans(3, init="random"), sklearn_exceptions=_RANDOM_START),
    Listed(covey.PCA(2)),
    Listed(covey.PCA(2, whiten=True, svd_solver="randomized")),
    Listed(covey.GeneticKMeans(3), rows=40_000, sklearn_exceptions=_RANDOM_START),
    Listed(covey.KMeans(3, metric="manhattan"), sklearn_exceptions=_RANDOM_START),
    Listed(
        covey.KMeans(3, metric="cosine"), {"offset", "constant column"}, sklearn_exceptions=_ANGLES
    ),
    Listed(
        covey.GeneticKMeans(3, metric="manhattan", max_generations=3),
        sklearn_exceptions=_RANDOM_START,
    ),
    Listed(covey.BisectingKMeans(3), rows=40_000, sklearn_exceptions=_RANDOM_START),
    Listed(
        covey.ThresholdKMeans(5),
        {"scale"},
        sklearn_exceptions={"check_clustering": "it sets n_clusters"},
    ),
    Listed(covey.FuzzyCMeans(3), sklearn_exceptions=_RANDOM_START),
    Listed(covey.GaussianMixture(3), sklearn_exceptions=_RANDOM_START),
    Listed(covey.GaussianMixture(3, covariance_type="diag"), sklearn_exceptions=_RANDOM_START),
    Listed(covey.CompetitiveLearning(3)),
    Listed(covey.SelfOrganizingMap((1, 3)), {"largest first"}),
    Listed(covey.KModes(3), {"refuses nulls"}, sklearn_exceptions=_CODES),
    Listed(covey.KPrototypes(3), {"refuses nulls"}, rows=40_000, sklearn_exceptions=_RANDOM_START),
    Listed(covey.AgglomerativeClustering(3), rows=5_000),
    Listed(covey.DivisiveClustering(3), rows=1_000),
    Listed(covey.NonlinearPCA(2, hidden=6, tol=0.05), {"instruction set"}, rows=1000),
    Listed(covey.ClassicalMDS(), rows=2000),
    Listed(covey.ClassicalMDS(metric="manhattan", n_landmarks=200), rows=2000),
    Listed(covey.Isomap(), rows=1000),
    Listed(covey.Isomap(n_landmarks=100), rows=1000),
    Listed(covey.Sammon(), {"instruction set"}, rows=700),
    Listed(covey.SPE(), rows=700),
    Listed(covey.SPE(cutoff=None, n_landmarks=100), rows=700),
    Listed(covey.KMedoids(3), rows=4_000, sklearn_exceptions=_RANDOM_START),
    Listed(covey.ClusterClassifier(covey.KMeans(3)), sklearn_exceptions=_RANDOM_START | _FLAT_Y),
    Listed(covey.LocalClassifier(), rows=3000, sklearn_exceptions=_FLAT_Y),
    Listed(covey.LocalRegressor(), rows=3000, sklearn_exceptions=_FLAT_Y),
    Listed(
        covey.GeneticClusterRegressor(2, max_generations=10), rows=5000, sklearn_exceptions=_FLAT_Y
    ),
    Listed(covey.StepwiseRegression(), sklearn_exceptions=_FLAT_Y),
    Listed(covey.GeneticFeatureSelector(1)),
    *(Listed(covey.Scaler(method), sklearn_exceptions=_NAMESAKE) for method in scaler.METHODS),
]
