"""Hierarchical clustering as estimators: build a tree, and cut it."""

import math
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from covey import arguments
from covey.dissimilarity import Dissimilarity, MetricLike, measure
from covey.estimator import Clusterer
from covey.hierarchy.building import LINKAGES, diana, linkage
from covey.hierarchy.tree import Tree
from covey.table import Labels, TableLike
from covey.text import counted


def cut_between_distinct_rows(tree: Tree, n_clusters: int) -> Labels:
    """`tree.cut`, unless it would put identical rows in different clusters."""
    distinct = 1 + int(np.count_nonzero(tree.heights))
    if n_clusters > distinct:
        raise ValueError(
            f"n_clusters is {n_clusters:,}, but the table has only "
            f"{counted(distinct, 'distinct row')} (n_samples={tree.n_leaves}); ask for fewer"
        )
    return tree.cut(n_clusters)


class _TreeClusterer(Clusterer):
    n_clusters: int | None
    metric: MetricLike
    metric_params: dict[str, Any] | None
    distance_threshold: float | None

    tree_: Tree
    n_clusters_: int

    def fit(self, X: TableLike, y: Any = None) -> Self:
        """Build the whole tree of `X`, and cut it."""
        if (self.n_clusters is None) == (self.distance_threshold is None):
            raise ValueError(
                "exactly one of n_clusters and distance_threshold must be set; pass "
                "n_clusters=None with a distance_threshold"
            )
        if self.distance_threshold is None:
            count = arguments.count("n_clusters", self.n_clusters)
        else:
            threshold = arguments.number("distance_threshold", self.distance_threshold, least=0)
        found = measure(X, self.metric, self.metric_params)
        tree = self._build(found)
        if self.distance_threshold is None:
            labels = cut_between_distinct_rows(tree, count)
        elif threshold == 0:
            labels = tree.cut(tree.n_leaves)
        else:
            labels = tree.cut(height=math.nextafter(threshold, 0))
        self.tree_, self.labels_, self.n_clusters_ = tree, labels, int(labels.max()) + 1
        self._schema = found.metric.schema
        return self

    def _build(self, found: Dissimilarity) -> Tree:
        raise NotImplementedError

    @property
    def n_leaves_(self) -> int:
        """The number of rows at `fit`."""
        self._require_fitted()
        return self.tree_.n_leaves

    @property
    def children_(self) -> NDArray[np.intp]:
        """The two nodes that each merge joins."""
        self._require_fitted()
        return np.asarray(self.tree_)[:, :2].astype(np.intp)

    @property
    def distances_(self) -> NDArray[np.float64]:
        """The height of each merge."""
        self._require_fitted()
        return self.tree_.heights

    @property
    def n_connected_components_(self) -> int:
        """Always 1, since any two clusters may merge."""
        self._require_fitted()
        return 1

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self.metric == "precomputed"
        return tags


class AgglomerativeClustering(_TreeClusterer):
    """Clusters from a cut of `covey.linkage`'s tree.

    Args:
        n_clusters: How many clusters; `None` if `distance_threshold` decides.
        linkage: Any `method` of `covey.linkage`. `"auto"` is Ward for Euclidean distances and
            average for any others.
        metric: A name or a `Gower`, as for `pdist`, or `"precomputed"`.
        metric_params: The metric's `p` or `VI`.
        distance_threshold: Clusters at or above this dissimilarity are not merged.
        compute_full_tree, compute_distances: Taken for scikit-learn's sake. Both always happen.

    Attributes:
        labels_: Each row's cluster, numbered from the largest down.
        n_clusters_: The number of clusters.
        tree_: The whole `Tree`, which can be cut again at no cost.

    >>> AgglomerativeClustering(2).fit_predict([[0], [2], [10]]).tolist()
    [0, 0, 1]
    """

    def __init__(
        self,
        n_clusters: int | None = 2,
        *,
        linkage: str = "auto",
        metric: MetricLike = "auto",
        metric_params: dict[str, Any] | None = None,
        distance_threshold: float | None = None,
        compute_full_tree: bool | str = "auto",
        compute_distances: bool = False,
    ) -> None:
        self.n_clusters = n_clusters
        self.linkage = linkage
        self.metric = metric
        self.metric_params = metric_params
        self.distance_threshold = distance_threshold
        self.compute_full_tree = compute_full_tree
        self.compute_distances = compute_distances

    def _build(self, found: Dissimilarity) -> Tree:
        method = arguments.choice("linkage", self.linkage, ("auto", *LINKAGES))
        return linkage(found, method, self.metric)


class DivisiveClustering(_TreeClusterer):
    """Clusters from a cut of `covey.diana`'s tree.

    Arguments and attributes are as for `AgglomerativeClustering`. With a `distance_threshold`,
    every cluster's diameter is below it.

    >>> DivisiveClustering(2).fit_predict([[0], [2], [10]]).tolist()
    [0, 0, 1]
    """

    def __init__(
        self,
        n_clusters: int | None = 2,
        *,
        metric: MetricLike = "auto",
        metric_params: dict[str, Any] | None = None,
        distance_threshold: float | None = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.metric = metric
        self.metric_params = metric_params
        self.distance_threshold = distance_threshold

    def _build(self, found: Dissimilarity) -> Tree:
        return diana(found)
