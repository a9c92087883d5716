"""Pictures of the dissimilarities between rows."""

from dataclasses import replace
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import NDArray

import covey
from covey.dissimilarity import Dissimilarity, MetricLike, measure
from covey.dissimilarity.matrices import full_matrix
from covey.metrics.quality import silhouettes_of
from covey.plot import canvas
from covey.table.labels import label_codes

_MOST_SCORED = 20_000
_MOST_SHADED = 1_000
_MOST_NAMED = 40


def silhouette(
    data: Any, labels: Any = None, *, metric: MetricLike | None = None, ax: Axes | None = None
) -> Axes:
    """Every row's silhouette, cluster by cluster and from the best down.

    Args:
        data: A result of `covey.cluster`, or a table. Over 20,000 rows are sampled.
        labels: For a table, the cluster of each row, or a fitted estimator.
        metric: As for `pdist`. By default the estimator's, or else `"auto"`.
        ax: Where to draw.
    """
    within, given = _sample(data, labels, metric, _MOST_SCORED)
    if given is None:
        raise TypeError("pass a result of covey.cluster, or a table and its labels")
    codes = label_codes(given)
    scores = silhouettes_of(within, codes)
    order = np.lexsort((-scores, codes))
    clusters = np.split(order, np.cumsum(np.bincount(codes))[:-1])
    ax = canvas.axes(ax, (7, 5.5))
    top, gap, ticks = 0.0, 0.15 * len(scores) / len(clusters), {}
    for rows in clusters:
        widths, shade = np.append(scores[rows], scores[rows[-1]]), _colour(given, codes, rows[0])
        ax.fill_betweenx(top + np.arange(len(widths)), widths, step="post", color=shade, lw=0)
        ticks[top + len(rows) / 2] = (
            f"{canvas.plain(given[rows[0]], 16)}  ({widths[:-1].mean():.2f})"
        )
        top += len(rows) + gap
    ax.axvline(scores.mean(), color="black", lw=1, ls="--")
    named = ticks if len(ticks) <= _MOST_NAMED else {}
    ax.set_yticks(list(named), list(named.values()))
    ax.set(xlim=(min(scores.min() - 0.02, 0), 1), ylim=(top, -gap), ylabel="cluster (its mean)")
    ax.set_xlabel(f"silhouette (mean {scores.mean():.2f}, over {len(scores):,} rows)")
    return ax


def dissimilarity(
    data: Any, labels: Any = None, *, metric: MetricLike | None = None, ax: Axes | None = None
) -> Axes:
    """The matrix of dissimilarities as shades, ordered so that groups show as dark squares.

    Rows follow their clusters if there are `labels`, and the leaves of an average-linkage tree.

    Args:
        data: A result of `covey.cluster`, or a table. Over 1,000 rows are sampled.
        labels: For a table, the cluster of each row, or a fitted estimator.
        metric: As for `pdist`. By default the estimator's, or else `"auto"`.
        ax: Where to draw.
    """
    within, given = _sample(data, labels, metric, _MOST_SHADED)
    cells = full_matrix(within, "raise memory_limit")
    order: Any = np.arange(len(cells))
    if len(cells) > 2:
        order = covey.linkage(cells, "average", metric="precomputed").leaves()
    ax = canvas.axes(ax, (6.6, 5.5))
    ax.set(xticks=[], yticks=[], xlabel=f"{len(cells):,} rows")
    if given is not None:
        codes = label_codes(given)
        order = order[np.argsort(codes[order], kind="stable")]
        sizes = np.bincount(codes)
        starts = sizes.cumsum() - sizes
        if len(sizes) <= _MOST_NAMED:
            ax.set_yticks(
                starts + (sizes - 1) / 2, [canvas.plain(it, 16) for it in given[order[starts]]]
            )
            for edge in starts[1:] - 0.5:
                ax.axhline(edge, color="white", lw=0.8)
                ax.axvline(edge, color="white", lw=0.8)
    # A few far rows would otherwise leave one shade for all the rest.
    most = float(np.quantile(cells, 0.98)) or float(cells.max()) or 1.0
    image = ax.imshow(cells[np.ix_(order, order)], cmap="magma", vmin=0, vmax=most)
    name = "dissimilarity" if within.is_precomputed else f"{within.metric.name} dissimilarity"
    ax.figure.colorbar(image, ax=ax, label=name, extend="max" if cells.max() > most else "neither")
    return ax


def _sample(
    data: Any, labels: Any, metric: MetricLike | None, most: int
) -> tuple[Dissimilarity, NDArray[Any] | None]:
    """The dissimilarities among at most `most` rows, and the labels of those."""
    if isinstance(data, covey.Clustering):
        view = data.view()
        data, labels, metric = view.matrix, view.labels, metric or "euclidean"
    params = {}
    if metric is None and hasattr(labels, "labels_"):
        metric = getattr(labels, "metric", None)
        params = {name: getattr(labels, name, None) for name in ("p", "VI")}
    within = measure(data, metric or "auto", params)
    rows = np.sort(np.random.default_rng(0).permutation(len(within))[:most])
    given = None
    if labels is not None:
        given = np.asarray(getattr(labels, "labels_", labels))
        label_codes(given, len(within))
        given = given.ravel()[rows]
    return replace(within, members=rows.astype(np.uint32)), given


def _colour(given: NDArray[Any], codes: NDArray[Any], row: int) -> tuple[float, ...]:
    """That of a row's cluster in the other plots."""
    return tuple(canvas.colours((given if given.dtype.kind == "i" else codes)[row]))
