"""Pictures of a table's odd rows, and of how its columns go together."""

from typing import Any

import numpy as np
import polars as pl
from matplotlib.axes import Axes

from covey.job.structure import spaced
from covey.job.target import Target
from covey.plot import canvas
from covey.table import TableLike
from covey.table.preparation import prepare

_MOST_POINTS = 10_000
_MOST_BLAMED = 8
_MOST_COLUMNS = 50
_MOST_NUMBERED = 12
_MEASURED_CELLS = 2**22


def outliers(result: pl.DataFrame, *, ax: Axes | None = None) -> Axes:
    """Each row's score from `covey.outliers`. Flagged rows are coloured by the column to blame."""
    needed = ["score", "is_outlier", "column"]
    if not isinstance(result, pl.DataFrame) or not set(needed) <= set(result.columns):
        raise TypeError("pass the frame that covey.outliers returns")
    rows = result.select(needed).with_row_index("row").drop_nulls("score")
    sound, flagged = rows.filter(~pl.col("is_outlier")), rows.filter("is_outlier")
    ax = canvas.axes(ax)
    shown = sound.gather_every(sound.height // _MOST_POINTS + 1)
    ax.scatter(shown["row"], shown["score"], s=6, color=canvas.MUTED, linewidths=0, alpha=0.6)
    counts = flagged["column"].value_counts().sort("count", "column", descending=[True, False])
    named = counts["column"].head(_MOST_BLAMED).to_list()
    groups = {canvas.plain(name, 24): flagged.filter(column=name) for name in named}
    groups["other columns"] = flagged.filter(~pl.col("column").is_in(named))
    for place, (name, group) in enumerate(groups.items()):
        if group.height:
            worst, label = group.top_k(_MOST_POINTS, by="score"), f"{name} ({group.height:,})"
            ax.scatter(worst["row"], worst["score"], s=18, color=canvas.colours(place), label=label)
    if flagged.height and sound.height:
        limit = sound["score"].to_numpy().max()
        ax.axhline(limit, color=canvas.MUTED, ls=":", lw=1)
        if flagged["score"].to_numpy().max() > 10 * limit > 0:
            ax.set_yscale("symlog", linthresh=limit)
            ax.set_ylim(0, None)
        ax.legend(frameon=False, title="most to blame", loc="upper left", bbox_to_anchor=(1, 1))
    ax.set(xlabel="row", ylabel="score")
    return ax


def correlation(
    table: TableLike, response: str | None = None, *, ax: Axes | None = None, **options: Any
) -> Axes:
    """The correlations of the prepared columns, with the response last.

    Of more than 50 columns, it shows those that go most with the response, or else the first.
    `options` are those of `covey.cluster` that concern columns and reading.
    """
    source, preparation = prepare(table, response=response, **options)
    x, names = preparation.matrix(source), preparation.names
    ends = np.empty((len(x), 0))
    if response is not None:
        target = Target.of(source, response)
        x, values = x[target.known], target.values[target.known]
        ends, titles = values[:, None], [target.name]
        if target.classes is not None and not target.classes.dtype.is_numeric():
            ends = (ends == np.arange(min(target.class_count, _MOST_NUMBERED))) * 1.0
            titles = [f"{target.name}={name}" for name in target.classes[:_MOST_NUMBERED]]
        names += titles
    joined = spaced(np.column_stack([x, ends]), max(_MEASURED_CELLS // len(names), 1000))
    units = joined - joined.mean(axis=0)
    lengths = np.linalg.norm(units, axis=0)
    units /= np.where(lengths > 0, lengths, 1)
    width = x.shape[1]
    relevance = abs(units[:, :width].T @ units[:, width:]).max(axis=1, initial=0)
    shown = [
        *np.sort(np.argsort(-relevance, kind="stable")[:_MOST_COLUMNS]),
        *range(width, len(names)),
    ]
    cells, side = units[:, shown].T @ units[:, shown], min(3.5 + 0.3 * len(shown), 13)
    ax = canvas.axes(ax, (side + 1, side))
    image = ax.imshow(cells, cmap="RdBu_r", vmin=-1, vmax=1)
    for (row, column), cell in np.ndenumerate(cells) if len(shown) <= _MOST_NUMBERED else ():
        ink = "white" if abs(cell) > 0.6 else "black"
        ax.text(
            column, row, f"{round(cell, 2) + 0:.2f}", ha="center", va="center", color=ink, size=7
        )
    canvas.name_cells(ax, *[[names[place] for place in shown]] * 2)
    ax.figure.colorbar(image, ax=ax, label="correlation", shrink=0.8)
    return ax
