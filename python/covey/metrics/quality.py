"""How well separated clusters are, and how well two clusterings agree."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from covey import _core, arguments
from covey.dissimilarity import Dissimilarity, MetricLike, measure
from covey.settings import start_run
from covey.table import Labels, Matrix, Table, TableLike
from covey.table.labels import label_codes


def silhouette_samples(
    X: TableLike,
    labels: Any,
    *,
    metric: MetricLike = "auto",
    p: float | None = None,
    VI: Any = None,
) -> Matrix:
    """How much nearer each row is to its own cluster than to the next, from -1 to 1.

    It is exact under any metric, and needs no matrix. A row that is alone in its cluster scores 0.

    Args:
        X: The rows.
        labels: The cluster of each row: numbers or text.
        metric, p, VI: As for `pdist`.

    >>> silhouette_samples([[0], [1], [10]], ["a", "a", "b"]).round(3).tolist()
    [0.9, 0.889, 0.0]
    """
    within = measure(X, metric, {"p": p, "VI": VI})
    scores = silhouettes_of(within, label_codes(labels, len(within)))
    return scores.astype(np.float32) if within.is_single else scores


def silhouette_score(
    X: TableLike,
    labels: Any,
    *,
    metric: MetricLike = "auto",
    sample_size: int | None = None,
    random_state: Any = 0,
    p: float | None = None,
    VI: Any = None,
) -> float:
    """The mean of `silhouette_samples`. With `sample_size`, that of so many random rows alone.

    >>> round(silhouette_score([[0], [1], [10], [11]], [0, 0, 1, 1]), 6)
    0.899749
    """
    within = measure(X, metric, {"p": p, "VI": VI})
    codes = label_codes(labels, len(within))
    if sample_size is not None and arguments.count("sample_size", sample_size) < len(within):
        random = np.random.default_rng(arguments.seed(random_state))
        rows = np.sort(random.choice(len(within), sample_size, replace=False))
        within, codes = replace(within, members=rows.astype(np.uint32)), codes[rows]
    return float(silhouettes_of(within, codes).mean())


def silhouettes_of(within: Dissimilarity, codes: Labels) -> NDArray[np.float64]:
    """The silhouette of each row that the core sees."""
    return _core.silhouettes(start_run("Silhouette"), within, codes)


def calinski_harabasz_score(X: TableLike, labels: Any) -> float:
    """The variance between clusters over that within them. Higher is better.

    >>> calinski_harabasz_score([[0], [1], [10], [11]], [0, 0, 1, 1])
    200.0
    """
    with Table(X).numbers() as x:
        return _core.calinski_harabasz(start_run("Scoring"), x, label_codes(labels, len(x)))


def davies_bouldin_score(X: TableLike, labels: Any) -> float:
    """The mean, over clusters, of the worst ratio of two clusters' spread to their distance.

    Lower is better.

    >>> davies_bouldin_score([[0], [1], [10], [11]], [0, 0, 1, 1])
    0.1
    """
    with Table(X).numbers() as x:
        return _core.davies_bouldin(start_run("Scoring"), x, label_codes(labels, len(x)))


def adjusted_rand_score(labels_true: Any, labels_pred: Any) -> float:
    """How well two clusterings agree on pairs of rows: 1 if wholly, about 0 if by chance.

    >>> adjusted_rand_score(["a", "a", "b", "b"], [1, 1, 0, 0])
    1.0
    """
    first = label_codes(labels_true, None, "labels_true")
    second = label_codes(labels_pred, len(first), "labels_pred")
    cells = first * (np.int64(second.max()) + 1) + second
    shared = np.bincount(cells) if cells.max() < 4 * len(cells) else np.unique_counts(cells).counts
    # Python's integers, because these products overflow 64 bits from 100,000 rows on.
    both, a, b = _pairs(shared), _pairs(np.bincount(first)), _pairs(np.bincount(second))
    total = len(first) * (len(first) - 1) // 2
    room = (a + b) * total - 2 * a * b
    return 2 * (both * total - a * b) / room if room else 1.0


def _pairs(sizes: NDArray[np.intp]) -> int:
    return int((sizes * (sizes - 1) // 2).sum())
