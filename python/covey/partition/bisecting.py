"""Hierarchical k-means."""

from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from covey import _core, arguments
from covey.hierarchy.tree import Tree
from covey.partition.centres import CentreSearch
from covey.table import Labels, Table, TableLike, row_weights

_STRATEGIES = ("biggest_inertia", "largest_cluster")


class BisectingKMeans(CentreSearch):
    """Splits one cluster after another in two, which gives a tree of clusters for any table.

    A row belongs to the leaf that it reaches by taking the nearer centre at every split.

    Args:
        n_clusters: The number of clusters.
        init: How each split starts: `"k-means++"` or `"random"`.
        n_init: How many starts to try for each split.
        max_iter, tol, sample_size: As in `KMeans`, for each split.
        bisecting_strategy: Which cluster is split next: that with the `"biggest_inertia"`, or the
            `"largest_cluster"`.
        random_state: The seed.
        algorithm, copy_x, verbose: Accepted as in scikit-learn. They change nothing.

    Attributes:
        cluster_centers_: A row for each cluster, the largest first.
        labels_: The cluster of each row.
        inertia_: The weighted sum of squared distances from rows to their centres.
        tree_: The splits as a `Tree`. Its leaves are the clusters, and a node's height is its sum
            of squares. `tree_.cut(k)[labels_]` labels the rows as they stood at `k` clusters.
        n_iter_: The iterations of all splits together.

    >>> model = BisectingKMeans(3).fit([[0.0], [1.0], [2.0], [10.0], [11.0], [40.0]])
    >>> model.labels_.tolist(), model.tree_.cut(2)[model.labels_].tolist()
    ([0, 0, 0, 1, 1, 2], [0, 0, 0, 0, 0, 1])
    """

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        init: str = "k-means++",
        n_init: int = 3,
        max_iter: int = 300,
        tol: float = 1e-4,
        sample_size: int | str | None = "auto",
        bisecting_strategy: str = "biggest_inertia",
        random_state: Any = 0,
        algorithm: str = "lloyd",
        copy_x: bool = True,
        verbose: int = 0,
    ) -> None:
        self.n_clusters = n_clusters
        self.init = init
        self.n_init = n_init
        self.max_iter = max_iter
        self.tol = tol
        self.sample_size = sample_size
        self.bisecting_strategy = bisecting_strategy
        self.random_state = random_state
        self.algorithm = algorithm
        self.copy_x = copy_x
        self.verbose = verbose

    def fit(self, X: TableLike, y: Any = None, sample_weight: Any = None) -> Self:
        """Split the rows. `y` is ignored."""
        arguments.choice("init", self.init, ("k-means++", "random"))
        arguments.choice("algorithm", self.algorithm, ("lloyd", "elkan"))
        strategy = arguments.choice("bisecting_strategy", self.bisecting_strategy, _STRATEGIES)
        n_init = arguments.auto_count("n_init", self.n_init)
        table = Table(X)
        weights = row_weights(sample_weight, len(table))
        with table.numbers() as x:
            problem, by_weight = self._problem(table, x), strategy == "largest_cluster"
            partition, merges, self._node_centres = _core.fit_bisecting(
                self._start_run(), x, weights, problem, n_init, by_weight
            )
        self.tree_ = Tree(np.reshape(merges, (-1, 4)))
        self._keep(table, partition)
        if not partition["converged"]:
            self._warn_unconverged(self.max_iter)
        return self

    def _nearest(self, table: Table, measure: bool) -> tuple[Labels, NDArray[np.float64]]:
        run = self._start_run(seeded=False)
        with table.numbers() as x:
            labels = _core.descend_splits(run, x, np.asarray(self.tree_), self._node_centres)
        if not measure:
            return labels, np.empty(0)
        return labels, _core.squares_to_centres(run, x, self._centres(), labels)
