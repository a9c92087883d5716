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
    """Any of `offset`, `scale`, `constant column`, `refuses nulls`, `float32`, `largest first`."""
    rows: int = 20_000
    """Enough rows that its threads share the work, few enough to be quick."""
    sklearn_exceptions: dict[str, str] = field(default_factory=dict)
    """scikit-learn's checks that do not apply, each with the reason."""


_RANDOM_START = {
    "check_sample_weight_equivalence_on_dense_data": "repeated rows are drawn in another order",
}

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
    Listed(covey.AgglomerativeClustering(3), rows=5_000),
    Listed(covey.DivisiveClustering(3), rows=1_000),
    *(Listed(covey.Scaler(method), sklearn_exceptions=_NAMESAKE) for method in scaler.METHODS),
]
