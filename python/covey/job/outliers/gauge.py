"""A table as a matrix in which the unusual stands out: nothing is capped, and rarity counts."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from covey import _core
from covey.settings import start_run
from covey.table import Labels, Matrix, roles
from covey.table.features import CategoryColumn, Feature, Floats, NumberColumn
from covey.table.preparation import Preparation
from covey.table.roles import Verdict
from covey.table.source import Source
from covey.table.survey import Wishes, survey
from covey.text import counted

_SAMPLE_ROWS = 4096
_USUAL = 0.05  # a category with this share of the commonest one's rows is no surprise
_TENTHS_APART = 2.56  # a Gaussian's first and last decile, in standard deviations


@dataclass
class Gauged:
    """Rows of the matrix, and which of them have any value at all."""

    matrix: Matrix
    usable: NDArray[np.bool_]


class Gauge:
    """Roles and scales, from a small sample of a table.

    Attributes:
        preparation: The roles of the columns.
        owners: The feature that each column of the matrix belongs to.
        sample: The sampled rows.
    """

    def __init__(self, source: Source, wishes: Wishes) -> None:
        source.sample_rows = _SAMPLE_ROWS
        verdicts, sample = survey(source, wishes, "none")
        for name, verdict in verdicts.items():
            if isinstance(verdict.feature, NumberColumn):
                verdict = replace(verdict, feature=_scaled(verdict.feature, sample[name]))
            elif verdict.note.startswith("constant"):
                verdict = _exceptions(source.column(name), wishes) or verdict
            if isinstance(verdict.feature, CategoryColumn):
                verdict = replace(verdict, feature=_with_others(verdict.feature))
            verdicts[name] = verdict
        self.preparation = replace(Preparation.of(verdicts, source.options), dtype="float32")
        features = self.preparation.features
        self.owners: Labels = np.arange(len(features), dtype=np.int32).repeat(
            [feature.width for feature in features]
        )
        self._source = source
        self._affine = [pair for feature in features for pair in _affine(feature, source.height)]
        self.sample = self._encode(self.preparation.values((sample[n] for n in self.names), None))

    @property
    def names(self) -> list[str]:
        """The names of the features."""
        return [feature.name for feature in self.preparation.features]

    def batches(self) -> Iterator[Gauged]:
        """The whole table, a part at a time."""
        for start, batch in self._source.batches(self.names):
            yield self._encode(self.preparation.values(batch, start))

    def _encode(self, values: list[Any]) -> Gauged:
        columns, empty = [], np.ones(len(values[0]), bool)
        for feature, column in zip(self.preparation.features, values, strict=True):
            is_number = isinstance(feature, NumberColumn)
            if empty.any():
                # The job takes an infinity for a gap. Here it is the wildest value of all.
                empty &= np.isnan(column) if is_number else feature.gaps(column)
            if is_number:
                columns.append(np.require(column, np.float64, ["C", "A"]))
            else:
                feature.encode(column, indicators := np.empty((feature.width, len(column))))
                columns.extend(indicators)
        return Gauged(_core.gauged(start_run("Outliers"), columns, self._affine), ~empty)


def _affine(feature: Feature, rows: int) -> list[tuple[float, float]]:
    """The centre and the factor of each of a feature's columns."""
    if isinstance(feature, NumberColumn):
        return [(feature.centre, feature.weight / feature.scale)]
    return [(0.0, factor) for factor in _surprises(np.maximum(feature.shares, 1 / rows))]


def _with_others(feature: CategoryColumn) -> CategoryColumn:
    """With an indicator for categories that the sample did not have."""
    has_one = feature.width > len(feature.levels)
    return feature if has_one else replace(feature, shares=[*feature.shares, 0.0])


def _exceptions(column: pl.Series, wishes: Wishes) -> Verdict | None:
    """A column that is constant but for a few values is of no use to clusters, and of much here."""
    is_declared = column.name in wishes.categorical or column.name in wishes.ordinal
    verdict = roles.as_category(column) if is_declared else roles.judge(column, len(column), True)
    if not (feature := verdict.feature):
        return None
    feature.weight = wishes.weights.get(column.name, 1.0)
    if isinstance(feature, CategoryColumn):
        return verdict
    values = feature.values(column)
    present = values[~np.isnan(values)].clip(-1e300, 1e300)
    usual = float(np.median(present))
    gaps = abs(present[present != usual] - usual)
    scale = float(np.median(gaps)) * (len(gaps) / len(present)) ** 0.5
    feature = replace(feature, fill=usual, centre=usual, scale=scale)
    return Verdict("number", f"constant but for {counted(len(gaps), 'value')}", feature)


def _scaled(feature: NumberColumn, column: pl.Series) -> NumberColumn:
    """Centred on the median, which is then also what a gap counts as."""
    values = feature.values(column, None)
    ordered = np.sort(values[np.isfinite(values)]).clip(*feature.edges)
    reach = feature.edges[1] - feature.edges[0]
    spread = _spread((ordered - feature.fill) / reach)
    return replace(feature, centre=feature.fill, scale=reach * spread)


def _spread(ordered: Floats) -> float:
    """The spread of the bulk, so that a long tail stands out. The median is 0, the range 1."""
    tenth, deviation = max(len(ordered) // 10, int(len(ordered) >= 5)), float(ordered.std())
    if 2 * np.count_nonzero(ordered) > len(ordered):
        return max(float(ordered[-1 - tenth] - ordered[tenth]) / _TENTHS_APART, deviation / 5)
    if np.count_nonzero(np.diff(ordered)) == 1:  # a flag, which counts as two categories would
        shares = np.bincount(ordered != 0, minlength=2)
        return float(1 / np.linalg.norm(_surprises(shares)))
    # Mostly one value. The few others make the deviation, and must not hide behind it.
    return max(deviation / 2, 1 / 9)


def _surprises(shares: NDArray[Any]) -> Floats:
    """How far out each category lies: as far as a Gaussian value that is as rare."""
    rarity = np.maximum(_USUAL * shares.max() / shares, 1)
    return np.asarray(np.sqrt(1 + 2 * np.log(rarity)), np.float64)
