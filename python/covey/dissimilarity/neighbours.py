"""Exact nearest neighbours."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from covey import _core, arguments
from covey.dissimilarity.intake import Anchors, Dissimilarity, MetricLike, measure
from covey.settings import start_run
from covey.table import Matrix, TableLike


class Neighbors(NamedTuple):
    """A row for each query, the nearest neighbour first."""

    indices: NDArray[np.intp]
    distances: Matrix


def neighbors(
    x: TableLike,
    k: int,
    *,
    query: TableLike | None = None,
    metric: MetricLike = "auto",
    p: float | None = None,
    VI: Any = None,
) -> Neighbors:
    """The `k` nearest rows of `x`, exactly. Of rows that are equally near, the lower comes first.

    Args:
        x: The rows to search. They alone set Gower's ranges and Mahalanobis' covariance.
        k: How many neighbours to find.
        query: The rows whose neighbours are wanted. By default those of `x`, and then no row is
            its own neighbour. If `x` is precomputed, the dissimilarities from them to `x`.
        metric, p, VI: As for `pdist`.

    >>> found = neighbors([[0.0], [1.0], [1.0], [5.0]], 1)
    >>> found.indices.ravel().tolist(), found.distances.ravel().tolist()
    ([1, 2, 1, 1], [1.0, 0.0, 0.0, 4.0])
    """
    k = arguments.count("k", k)
    within = measure(x, metric, {"p": p, "VI": VI})
    if query is None:
        found = nearest_targets(within, k, others_only=True)
    else:
        anchors = within.keep() if within.is_precomputed else Anchors(within.metric, within.rows)
        across = anchors.measure(query, "the table to search")
        found = nearest_targets(across, k, others_only=False)
    if within.is_single and (query is None or across.is_single):
        return found._replace(distances=found.distances.astype(np.float32))
    return found


def nearest_targets(dissimilarity: Dissimilarity, k: int, *, others_only: bool) -> Neighbors:
    """Each row's `k` nearest targets. With `others_only`, the rows are the targets too."""
    indices, distances = _core.neighbours(start_run("Neighbours"), dissimilarity, k, others_only)
    return Neighbors(indices.astype(np.intp).reshape(-1, k), distances.reshape(-1, k))
