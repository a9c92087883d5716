"""Whole matrices of dissimilarities."""

from typing import Any

from covey import _core
from covey.dissimilarity.intake import Dissimilarity, MetricLike, fit_metric, measure, metric_name
from covey.settings import start_run
from covey.table import Matrix, Table, TableLike

_WAY_OUT = (
    "neighbors, KMedoids, the silhouette, and single or Ward linkage take the table itself and "
    "need no matrix"
)


def pdist(
    x: TableLike, metric: MetricLike = "auto", *, p: float | None = None, VI: Any = None
) -> Matrix:
    """The dissimilarity of every pair of rows, in the order (0, 1), (0, 2), …, as in SciPy.

    Args:
        x: The rows.
        metric: A name, or a `Gower`. `"auto"` is Euclidean for numbers and Gower otherwise.
        p: The power of `"minkowski"`; by default 2.
        VI: The inverse covariance of `"mahalanobis"`; by default that of the rows.

    >>> pdist([[0, 0], [3, 4], [3, 0]]).tolist()
    [5.0, 3.0, 4.0]
    """
    found = measure(x, metric, {"p": p, "VI": VI})
    return _core.dissimilarity_cells(
        start_run("pdist"), found, "condensed", found.is_single, _WAY_OUT
    )


def cdist(
    a: TableLike,
    b: TableLike,
    metric: MetricLike = "auto",
    *,
    p: float | None = None,
    VI: Any = None,
) -> Matrix:
    """The dissimilarity from each row of `a` to each row of `b`. Arguments are as for `pdist`.

    Named columns are matched by name. Gower's ranges and the covariance of `"mahalanobis"` are
    those of both tables together.

    >>> cdist([[0, 0], [1, 1]], [[3, 4]], "manhattan").tolist()
    [[7.0], [5.0]]
    """
    if metric_name(metric) == "precomputed":
        raise ValueError('cdist compares two tables of rows, so metric cannot be "precomputed"')
    left = Table(a)
    if b is a and metric_name(metric) != "mahalanobis":
        return full_matrix(fit_metric([left], metric, {"p": p, "VI": VI}).compare(left), _WAY_OUT)
    right = Table(left if b is a else b, left.schema, "the first table")
    fitted = fit_metric([left, right], metric, {"p": p, "VI": VI})
    return full_matrix(fitted.compare(left, fitted.encode(right)), _WAY_OUT, right.is_single)


def full_matrix(found: Dissimilarity, way_out: str, may_be_single: bool = True) -> Matrix:
    """Every row against every target. `way_out` ends the error if that cannot fit."""
    shape = "square" if found.targets is None and found.formula != "full" else "full"
    single = may_be_single and found.is_single
    cells = _core.dissimilarity_cells(start_run("Distances"), found, shape, single, way_out)
    return cells.reshape(len(found) if found.members is None else len(found.members), -1)
