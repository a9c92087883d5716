"""Clusters in the order of their response."""

from typing import Any

import numpy as np
import polars as pl
from matplotlib.axes import Axes

import covey
from covey.job.target import Target
from covey.job.validation.scores import wilson
from covey.metrics.predictions import place_of
from covey.plot import canvas
from covey.table.source import Source

_MOST_NAMED = 60


def cluster_ranking(
    result: Any, response: Any = None, *, positive: Any = None, ax: Axes | None = None
) -> Axes:
    """The clusters from the highest mean response to the lowest, with their size and spread.

    A dot is a cluster's mean, and its area grows with the size. The thick bar holds the middle
    half of the values, and the thin one 90%. For classes, the dot is the share of the `positive`
    class, by default the rarest, and the bar is its 95% interval.

    Args:
        result: What `calibrate` returns; or with `response`, a result of `covey.cluster`, a
            fitted clusterer or the labels.
        response: The class or value of each row.
        positive: The class to rank by.
        ax: Where to draw.
    """
    labels, target = _labels_and_target(result, response, positive)
    values, title = target.values.astype(np.float64), canvas.plain(target.name)
    if target.classes is not None:
        classes = target.classes.to_list()
        place = target.rarest if positive is None else place_of(positive, classes)
        values, title = (
            (values == place) * 1.0,
            f"share with {title} {canvas.plain(classes[place])}",
        )
    rows = pl.DataFrame({"cluster": labels, "value": values}).filter(target.known).drop_nulls()
    rows = rows.filter(pl.col("cluster") >= 0) if labels.dtype.is_numeric() else rows
    value = pl.col("value")
    marks = {f"q{q}": value.quantile(q / 100, "linear") for q in (5, 25, 75, 95)}
    table = rows.group_by("cluster").agg(size=pl.len(), mean=value.mean(), **marks)
    table = table.sort("mean", "cluster", descending=[False, True])
    sizes, means, places = table["size"].to_numpy(), table["mean"].to_numpy(), range(table.height)
    shades = canvas.colours(table["cluster"] if labels.dtype.is_integer() else places).tolist()
    ax = canvas.axes(ax, (7, min(1.5 + 0.35 * table.height, 14)))
    if target.classes is None:
        ax.hlines(places, table["q5"], table["q95"], colors=shades, lw=1)
        ax.hlines(places, table["q25"], table["q75"], colors=shades, lw=5, alpha=0.5)
    else:
        ax.hlines(places, *wilson(means, sizes), colors=shades, lw=1.5)
    ax.scatter(means, places, s=15 + 200 * sizes / sizes.max(), c=shades, ec="white", zorder=3)
    ax.axvline(np.average(means, weights=sizes), color=canvas.MUTED, ls=":", lw=1, zorder=0)
    names = [f"{canvas.plain(name, 16)} ({size:,})" for name, size, *_ in table.iter_rows()]
    step = table.height // _MOST_NAMED + 1
    ax.set_yticks(places[::step], names[::step])
    ax.set(xlabel=title, ylabel="cluster (rows)", ylim=(-0.7, table.height - 0.3))
    return ax


def _labels_and_target(result: Any, response: Any, positive: Any) -> tuple[pl.Series, Target]:
    if isinstance(result, covey.Validation) and result.clusters is not None:
        return result.clusters, result._study.target
    if response is None or isinstance(response, str) or isinstance(result, covey.Validation):
        raise TypeError(
            "pass the result of calibrate(table, response), or clusters and each row's response"
        )
    is_result = isinstance(result, covey.Clustering)
    labels = pl.Series(result.labels if is_result else getattr(result, "labels_", result))
    column = pl.Series(response, strict=False)
    if len(column) != len(labels):
        raise ValueError(f"there are {len(labels):,} labels and {len(column):,} responses")
    name, task = column.name or "response", "auto" if positive is None else "classification"
    return labels, Target.of(Source(column.alias(name).to_frame()), name, task)
