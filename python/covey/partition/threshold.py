"""Clusters of a given radius."""

from typing import Any, Self

from covey import _core, arguments
from covey.partition.centres import CentreModel
from covey.table import Table, TableLike


class ThresholdKMeans(CentreModel):
    """Few clusters that leave every row within `threshold` of its centre.

    A centre is the mean of its rows where that keeps them all in reach, and otherwise lies off the
    mean towards the farthest. Nothing is random. A new row goes to the nearest centre, however far
    that is: `nearest` tells the distance.

    Args:
        threshold: The largest Euclidean distance from a row to its centre, in the table's units.

    Attributes:
        n_clusters_: The number of clusters that were needed.
        cluster_centers_: A row for each cluster, the largest first.
        labels_: The cluster of each row.
        inertia_: The sum of squared distances from rows to their centres.

    >>> model = ThresholdKMeans(1.5).fit([[0.0], [1.0], [2.0], [10.0], [12.0]])
    >>> model.n_clusters_, model.cluster_centers_.tolist()
    (2, [[1.0], [11.0]])
    """

    def __init__(self, threshold: float = 1.0) -> None:
        self.threshold = threshold

    def fit(self, X: TableLike, y: Any = None) -> Self:
        """Find the centres. `y` is ignored."""
        threshold = arguments.number("threshold", self.threshold, above=0)
        table = Table(X)
        with table.numbers() as x:
            self._keep(table, _core.fit_threshold(self._start_run(), x, threshold))
        self.n_clusters_ = len(self.cluster_centers_)
        return self
