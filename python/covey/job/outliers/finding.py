"""`covey.outliers`: a score for each row, a threshold from the scores, and a column to blame."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from covey import arguments
from covey.job import oddness
from covey.job.fitting import sort_key
from covey.job.target import Target
from covey.table import TableLike
from covey.table.features import Floats, NumberColumn
from covey.table.preparation import Encoded, Preparation, open_table
from covey.table.roles import Verdict
from covey.table.source import Source
from covey.table.survey import Names, Ordinal, Wishes, survey
from covey.text import counted

METHODS = ("auto", "neighbors", "cluster", "genetic")

_SAMPLE_ROWS = 4096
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
    preparation, sample = _prepare(source, wishes)
    names = [feature.name for feature in preparation.features]
    owners = np.arange(len(names), dtype=np.int32).repeat([f.width for f in preparation.features])
    if method == "auto":
        pool = _encode(preparation, preparation.values(sample, None))
        order = sort_key(pool, preparation.names).argsort()
        judge = oddness.isolation(pool.matrix[order[pool.usable[order]]], owners, seed)
        parts = [(*judge(batch.matrix), batch.usable) for batch in _batches(preparation, source)]
        scores, blamed, usable = map(np.concatenate, zip(*parts, strict=True))
    else:
        target = Target.of(source, response) if response and method == "genetic" else None
        target = None if target is None or target.class_count else target
        names += [target.name] if target else []
        scores, blamed, usable = _judge_whole(preparation, source, method, target, owners, seed)
    limit = _threshold(scores[usable], contamination)
    frame = pl.DataFrame(
        {
            "score": pl.Series(np.where(usable, scores, np.nan), nan_to_null=True),
            "is_outlier": usable & (scores > limit),
            "column": pl.Series([*names, None]).gather(np.where(usable, blamed, len(names))),
        }
    )
    return Findings(frame, limit, preparation)


def _judge_whole(
    preparation: Preparation,
    source: Source,
    method: str,
    target: Target | None,
    owners: NDArray[np.int32],
    seed: int,
) -> tuple[Floats, NDArray[np.int32], NDArray[np.bool_]]:
    """The methods that hold the whole matrix. They see it sorted, whatever the input's order."""
    preparation.reserve(source.height)
    parts = [(batch.matrix, batch.usable) for batch in _batches(preparation, source)]
    matrix, usable = map(np.concatenate, zip(*parts, strict=True))
    usable &= target.known if target else True
    order = sort_key(Encoded(matrix, []), preparation.names).argsort()
    order = order[usable[order]]
    matrix = matrix[order]
    if len(matrix) < 3:
        raise ValueError(f"only {len(matrix)} row(s) have a usable value; 3 is the least")
    if target:
        found = oddness.off_regression(matrix, target.values[order], owners, seed)
    else:
        judges = {"neighbors": oddness.off_neighbours, "cluster": oddness.off_clusters}
        found = judges.get(method, oddness.off_cloud)(matrix, owners, seed)
    scores, blamed = np.zeros(source.height), np.zeros(source.height, np.int32)
    scores[order], blamed[order] = found
    return scores, blamed, usable


def _prepare(source: Source, wishes: Wishes) -> tuple[Preparation, pl.DataFrame]:
    """Roles and scales from a small sample, and that sample's features."""
    source.sample_rows = _SAMPLE_ROWS
    verdicts, sample = survey(source, wishes, "none")
    for name, verdict in verdicts.items():
        if isinstance(verdict.feature, NumberColumn):
            verdicts[name] = replace(verdict, feature=_scaled(verdict.feature, sample[name]))
        elif verdict.note.startswith("constant") and source.schema[name].is_numeric():
            verdicts[name] = _exceptions(source.column(name), wishes) or verdict
    preparation = replace(Preparation.of(verdicts, source.options), dtype="float32")
    return preparation, pl.DataFrame([sample[feature.name] for feature in preparation.features])


def _exceptions(column: pl.Series, wishes: Wishes) -> Verdict | None:
    """A column that is constant but for a few values is of no use to clusters, and of much here."""
    feature = NumberColumn(column.name, "number", weight=wishes.weights.get(column.name, 1.0))
    values = feature.values(column)
    present = values[~np.isnan(values)].clip(-1e300, 1e300)
    usual = float(np.median(present))
    gaps = abs(present[present != usual] - usual)
    if not len(gaps):
        return None
    scale = float(np.median(gaps)) * (len(gaps) / len(present)) ** 0.5
    feature = replace(feature, fill=usual, centre=usual, scale=scale, fences=(usual, usual))
    return Verdict("number", f"constant but for {counted(len(gaps), 'value')}", feature)


def _scaled(feature: NumberColumn, column: pl.Series) -> NumberColumn:
    """Scaled by the bulk of its values, so that a long tail stands out.

    A column that is mostly one value has no bulk, and is scaled by its range.
    """
    values = feature.values(column, None)
    ordered = np.sort(values[np.isfinite(values)]).clip(*feature.edges)
    reach = feature.edges[1] - feature.edges[0]
    units = (ordered - feature.fill) / reach
    tenth, deviation = len(units) // 10, float(units.std())
    if 2 * np.count_nonzero(units) < len(units):
        spread = max(deviation, 1 / 6)
    else:
        spread = max((units[-1 - tenth] - units[tenth]) / 2.56, deviation / 5)
    return replace(feature, centre=feature.fill, scale=reach * float(spread))


def _batches(preparation: Preparation, source: Source) -> Iterator[Encoded]:
    for start, batch in source.batches([feature.name for feature in preparation.features]):
        yield _encode(preparation, preparation.values(batch, start))


def _encode(preparation: Preparation, values: list[Any]) -> Encoded:
    encoded = preparation.encode_values(values, capped=False)
    for column, span, gaps in zip(values, preparation.spans, encoded.gaps, strict=True):
        # The job takes an infinity for a gap. Here it is the wildest value of all.
        infinite = gaps[np.isinf(column[gaps])]
        encoded.matrix[infinite, span.start] = np.sign(column[infinite]) * 1e15
    return encoded


def _threshold(scores: Floats, contamination: float | None) -> float:
    if contamination is not None:
        return float(np.quantile(scores, 1 - contamination))
    low, middle, high, top = np.quantile(scores, [0.25, 0.5, 0.75, 0.9])
    # With few columns, sound rows have a long tail of scores, which the quartiles do not show.
    tail = min(top + 4 * (top - high), _PLAINLY_FAR)
    return float(max(high + 3 * (high - low), 2 * middle, tail))
