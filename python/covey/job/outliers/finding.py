"""`covey.outliers`: a score for each row, a threshold from the scores, and a column to blame."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from covey import arguments
from covey.job.outliers import methods
from covey.job.outliers.gauge import Gauge, Gauged
from covey.job.rows import content_order
from covey.job.target import Target
from covey.table import TableLike
from covey.table.features import Floats
from covey.table.preparation import Preparation, open_table
from covey.table.source import Source
from covey.table.survey import Names, Ordinal, Wishes
from covey.text import counted

METHODS = ("auto", "neighbors", "cluster", "genetic")

_PLAINLY_FAR = 2.5


def outliers(
    table: TableLike,
    *,
    method: str = "auto",
    id: Names = None,
    response: str | None = None,
    columns: Names = None,
    exclude: Names = None,
    categorical: Names = None,
    ordinal: Ordinal = None,
    weights: Mapping[str, float] | None = None,
    contamination: float | None = None,
    random_state: Any = 0,
    **reading: Any,
) -> pl.DataFrame:
    """Score how little each row belongs with the others. Wild values are seen as they are.

    Args:
        table: A path, glob, frame or array.
        method: `"auto"`: the mean distance to the nearest row in each of many small samples.
            `"neighbors"`: the mean distance to the 20 nearest rows. `"cluster"`: the distance to
            the nearest cluster that is not tiny. `"genetic"`: the deviation from a fit without
            the rows whose removal improves it most.
        response: Never a feature. If it is a value, `"genetic"` fits a regression to it.
        id, columns, exclude, categorical, ordinal, weights: As in `covey.cluster`.
        contamination: The share of rows to flag. By default the scores set the threshold.
        random_state: The seed.
        reading: The options of `covey.read`.

    Returns:
        In input order: `score`, `is_outlier`, and the `column` most to blame. A row with nothing
        to judge has a null score.

    >>> table = pl.DataFrame({"age": [31, 45, 38, 52, 440, 29], "kg": [70, 82, 64, 90, 75, 61]})
    >>> outliers(table).filter("is_outlier")["column"].to_list()
    ['age']
    """
    source = open_table(table, id, categorical, **reading)
    wishes = Wishes.resolve(source, id, response, columns, exclude, categorical, ordinal, weights)
    return find_outliers(source, wishes, method, response, contamination, random_state).frame


@dataclass
class Findings:
    """The result of `outliers`, with the threshold and the roles of the columns."""

    frame: pl.DataFrame
    threshold: float
    preparation: Preparation


def find_outliers(
    source: Source,
    wishes: Wishes,
    method: str,
    response: str | None,
    contamination: float | None,
    random_state: Any,
) -> Findings:
    """See `outliers`."""
    arguments.choice("method", method, METHODS)
    if contamination is not None:
        contamination = arguments.number("contamination", contamination, above=0, most=0.5)
    seed = arguments.seed(random_state)
    if source.height < 3:
        raise ValueError(f"the table has {counted(source.height, 'row')}; outliers needs 3 or more")
    gauge = Gauge(source, wishes)
    names = gauge.names
    if method == "auto":
        pool = gauge.sample.matrix[_sorted(gauge, gauge.sample)]
        judge = methods.isolation(pool, gauge.owners, source.height, seed)
        parts = [(*judge(batch.matrix), batch.usable) for batch in gauge.batches()]
        scores, blamed, usable = map(np.concatenate, zip(*parts, strict=True))
    else:
        target = Target.of(source, response) if response and method == "genetic" else None
        target = None if target is None or target.class_count else target
        names += [target.name] if target else []
        gauge.preparation.reserve(source.height)
        scores, blamed, usable = _judge_whole(gauge, method, target, seed)
    limit = _threshold(scores[usable], contamination)
    frame = pl.DataFrame(
        {
            "score": pl.Series(np.where(usable, scores, np.nan), nan_to_null=True),
            "is_outlier": usable & (scores > limit),
            "column": pl.Series([*names, None]).gather(np.where(usable, blamed, len(names))),
        }
    )
    return Findings(frame, limit, gauge.preparation)


def _judge_whole(
    gauge: Gauge, method: str, target: Target | None, seed: int
) -> tuple[Floats, NDArray[np.int32], NDArray[np.bool_]]:
    """The methods that hold the whole matrix."""
    parts = [(batch.matrix, batch.usable) for batch in gauge.batches()]
    matrix, usable = map(np.concatenate, zip(*parts, strict=True))
    del parts
    usable &= target.known if target else True
    order = _sorted(gauge, Gauged(matrix, usable))
    matrix = matrix[order]
    if target:
        found = methods.off_regression(matrix, target.values[order], gauge.owners, seed)
    else:
        judges = {"neighbors": methods.off_neighbours, "cluster": methods.off_clusters}
        found = judges.get(method, methods.off_cloud)(matrix, gauge.owners, seed)
    scores, blamed = np.zeros(len(usable)), np.zeros(len(usable), np.int32)
    scores[order], blamed[order] = found
    return scores, blamed, usable


def _sorted(gauge: Gauge, rows: Gauged) -> NDArray[np.intp]:
    """The usable rows, in an order that does not depend on the input's."""
    if (count := int(rows.usable.sum())) < 3:
        raise ValueError(f"only {counted(count, 'row')} can be judged; outliers needs 3 or more")
    return content_order(rows.matrix, rows.usable, gauge.preparation.names)


def _threshold(scores: Floats, contamination: float | None) -> float:
    if contamination is not None:
        return float(np.quantile(scores, 1 - contamination))
    low, middle, high, top = np.quantile(scores, [0.25, 0.5, 0.75, 0.9])
    # With few columns, sound rows have a long tail of scores, which the quartiles do not show.
    tail = min(top + 7 * (top - high), _PLAINLY_FAR)
    return float(max(high + 3 * (high - low), 2 * middle, tail))
