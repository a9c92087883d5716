"""The functions that build a tree."""

from typing import Any

from covey import _core, arguments
from covey.dissimilarity import MetricLike, measure
from covey.hierarchy.tree import Tree
from covey.settings import start_run
from covey.table import TableLike

LINKAGES = ("single", "complete", "average", "weighted", "ward", "centroid", "median")
_EUCLIDEAN_ONLY = ("ward", "centroid", "median")


def linkage(
    x: TableLike,
    method: str = "auto",
    metric: MetricLike = "auto",
    *,
    p: float | None = None,
    VI: Any = None,
) -> Tree:
    """Merge the two nearest clusters until one is left, starting from single rows.

    Single linkage needs no matrix of dissimilarities, nor do Ward, centroid and median on rows.

    Args:
        x: The rows, or with `metric="precomputed"` their dissimilarities, square or condensed.
        method: `"single"`, `"complete"`, `"average"`, `"weighted"`, `"ward"`, `"centroid"` or
            `"median"`, as in SciPy. The last three need Euclidean or precomputed distances.
            `"auto"` is Ward for Euclidean distances and average for any others.
        metric: A name or a `Gower`, as for `pdist`, which also explains `p` and `VI`.

    >>> linkage([[0], [2], [10]]).heights.round(4).tolist()
    [2.0, 10.3923]
    """
    arguments.choice("method", method, ("auto", *LINKAGES))
    found = measure(x, metric, {"p": p, "VI": VI})
    if method == "auto":
        method = "ward" if found.metric.name == "euclidean" else "average"
    if method in _EUCLIDEAN_ONLY and not (found.is_euclidean or found.is_precomputed):
        chosen = " (as the table is not all numbers)" if arguments.is_auto(metric) else ""
        raise ValueError(
            f"{method} linkage needs Euclidean or precomputed distances, but the metric is "
            f'"{found.metric.name}"{chosen}; use average or complete linkage'
        )
    return Tree._built(_core.linkage(start_run("linkage"), found, method), method, found.metric)


def diana(
    x: TableLike, metric: MetricLike = "auto", *, p: float | None = None, VI: Any = None
) -> Tree:
    """Split clusters until single rows are left, by Kaufman and Rousseeuw's DIANA.

    The most remote row of a cluster starts a splinter group, and others follow while they are on
    average nearer to it than to the rest. A cluster's height is its diameter. This needs the
    square matrix of dissimilarities in memory. Arguments are as for `linkage`.

    >>> diana([[0], [2], [10]]).heights.tolist()
    [2.0, 10.0]
    """
    found = measure(x, metric, {"p": p, "VI": VI})
    return Tree._built(_core.diana(start_run("diana"), found), "diana", found.metric)
