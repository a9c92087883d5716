"""Naming groups of rows after classes."""

from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from covey import arguments
from covey.dissimilarity.neighbours import neighbors
from covey.estimator import Estimator
from covey.supervised.base import Classifier, two_or_more_classes, unfitted
from covey.table import Labels, Table, TableLike, row_weights
from covey.table.responses import UNKNOWN

RULES = ("balanced", "majority")

Shares = NDArray[np.float64]


class ClusterClassifier(Classifier):
    """Clusters the rows without their classes, then names each cluster after a class.

    Several clusters may share a name. Rows whose class is null are clustered, and have no say in
    the names. A cluster without a known row, and a row in no cluster, get the commonest class.

    Args:
        clusterer: Any clusterer; a copy is fitted. If it has no `predict`, a new row joins the
            cluster of the nearest fitted row.
        rule: `"balanced"` weighs each row by the rarity of its class, so a cluster is named after
            the class of which it holds the greatest share. `"majority"` counts rows.
        ordered: The classes from lowest to highest, or `True` for their sorted order. A cluster
            then gets the name that is off by the fewest steps.

    Attributes:
        classes_: The classes, sorted.
        clusterer_: The fitted clusterer.
        counts_: The rows of each class, in a row for each cluster.
        cluster_classes_: The name of each cluster.
        cluster_shares_: Each class's share of each cluster, weighed as the rule says.

    >>> from covey import KMeans
    >>> x = [[0.0], [1.0], [2.0], [10.0], [11.0]]
    >>> model = ClusterClassifier(KMeans(2)).fit(x, ["low", "low", None, "high", "high"])
    >>> model.predict([[3.0], [9.0]]).tolist()
    ['low', 'high']
    """

    def __init__(self, clusterer: Any, *, rule: str = "balanced", ordered: Any = False) -> None:
        self.clusterer = clusterer
        self.rule = rule
        self.ordered = ordered

    def fit(self, X: TableLike, y: Any = None, sample_weight: Any = None) -> Self:
        """Find the clusters, and name them. `sample_weight` counts in both."""
        rule = arguments.choice("rule", self.rule, RULES)
        if isinstance(self.clusterer, type) or not hasattr(self.clusterer, "fit"):
            raise TypeError(f"clusterer must be one such as KMeans(3), not {self.clusterer!r}")
        table = Table(X)
        classes, codes = two_or_more_classes(y, len(table))
        order = class_order(self.ordered, classes.tolist())
        weights = row_weights(sample_weight, len(table))
        model = unfitted(self.clusterer)
        rows = _as_input(model, table)
        model.fit(rows, **({} if weights is None else {"sample_weight": weights}))
        labels = np.asarray(model.labels_ if hasattr(model, "labels_") else model.predict(rows))
        count = max(int(labels.max()) + 1, len(getattr(model, "cluster_centers_", ())))
        self.counts_ = count_classes((labels, count), (codes, len(classes)), weights)
        self._names, self._shares = name_clusters(self.counts_, rule, order)
        self._rows = None if hasattr(model, "predict") else copy_of(table)
        self.clusterer_, self.classes_ = model, classes
        self.cluster_classes_, self.cluster_shares_ = classes[self._names[:-1]], self._shares[:-1]
        self._schema = table.schema
        return self

    def predict(self, X: TableLike) -> NDArray[Any]:
        """The name of each row's cluster."""
        clusters = self._clusters(X)
        return np.asarray(self.classes_.take(self._names.take(clusters)))

    def predict_proba(self, X: TableLike) -> Shares:
        """The share of each of `classes_` in each row's cluster, weighed as the rule says."""
        clusters = self._clusters(X)
        return self._shares.take(clusters, axis=0)

    def _clusters(self, X: TableLike) -> Labels:
        table, model = self._fitted_columns(X), self.clusterer_
        if self._rows is None:
            labels = model.predict(_as_input(model, table))
        else:
            metric = getattr(model, "metric", "auto") if isinstance(model, Estimator) else "auto"
            nearest = neighbors(self._rows, 1, query=table, metric=metric).indices[:, 0]
            labels = model.labels_[nearest]
        return np.asarray(np.where((labels >= 0) & (labels < len(self.counts_)), labels, -1))


def copy_of(table: Table) -> Any:
    """The cells, safe from later changes to the caller's array."""
    return table.cells.copy() if isinstance(table.cells, np.ndarray) else table.cells


def count_classes(
    clusters: tuple[NDArray[Any], int], classes: tuple[Labels, int], weights: Shares | None = None
) -> Shares:
    """The known rows of each class in each cluster. Each is given with how many there are."""
    (labels, height), (codes, width) = clusters, classes
    kept = (labels >= 0) & (codes != UNKNOWN)
    cells = labels[kept].astype(np.intp) * width + codes[kept]
    counts = np.bincount(cells, None if weights is None else weights[kept], height * width)
    return counts.reshape(height, width).astype(np.float64)


def name_clusters(
    counts: Shares, rule: str, order: NDArray[np.intp] | None
) -> tuple[NDArray[np.intp], Shares]:
    """Each cluster's class and its shares of the classes; and last, those of a row in none."""
    totals = counts.sum(axis=0)
    votes = counts / np.where(totals > 0, totals, 1) if rule == "balanced" else counts
    votes = np.vstack([votes, np.zeros_like(totals)])
    votes[~votes.any(axis=1)] = totals if totals.any() else 1
    shares = votes / votes.sum(axis=1, keepdims=True)
    return decide(shares, order), shares


def decide(shares: Shares, order: NDArray[np.intp] | None) -> NDArray[np.intp]:
    """The likeliest class; or given each class's step, the one that is off by the fewest."""
    costs = -shares if order is None else shares @ abs(order[:, None] - order)
    return np.asarray(costs.round(12).argmin(axis=1), np.intp)


def class_order(ordered: Any, classes: list[Any]) -> NDArray[np.intp] | None:
    """The step on which each of `classes` stands, if they are ordered."""
    if ordered is None or isinstance(ordered, bool):
        return np.arange(len(classes)) if ordered else None
    if isinstance(ordered, str) or not hasattr(ordered, "__iter__"):
        raise TypeError(f"ordered must be True, False or a list of the classes, not {ordered!r}")
    steps = {name: step for step, name in enumerate(ordered)}
    if absent := [name for name in classes if name not in steps]:
        raise ValueError(f"ordered must list every class, and lacks {absent[0]!r}")
    return np.array([steps[name] for name in classes])


def _as_input(model: Any, table: Table) -> Any:
    return table if isinstance(model, Estimator) else table.cells
