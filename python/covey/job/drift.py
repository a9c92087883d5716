"""Whether a new table differs from the fitted one by more than another sample would."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from covey.job.profiles import arcsine
from covey.storage import Storable
from covey.table.features import OTHER, CategoryColumn, Feature, Floats, NumberColumn, Unreadable
from covey.table.preparation import Preparation, require_same_kind
from covey.table.source import Source
from covey.text import percent

_QUANTILES = (0.01, 0.03, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.97, 0.99)
_MOST_BINNED = 2**17
_MATERIAL = 0.2
"""The least change of a share that matters, on the arcsine scale: 50% to 60%, or 5% to 10%."""
_BEYOND_CHANCE = 13.0
"""The log likelihood ratio that sampling alone passes less than once in a million tests."""
_WILD = 10
"""How many times its range a value must lie outside a column, to be more than a new maximum."""
_SCHEMA = {"column": pl.String, "problem": pl.String, "rows": pl.Int64}


@dataclass
class Spread(Storable):
    """How one feature's values fall: the gaps, and the counts of categories or between `cuts`."""

    cuts: Floats
    counts: NDArray[np.int64]
    gaps: int = 0
    rows: int = 0
    wild: int = 0

    @classmethod
    def of(cls, feature: Feature, values: Any) -> Spread:
        """The spread of the fitted `values`."""
        cuts: NDArray[Any] = np.empty(0)
        if isinstance(feature, CategoryColumn):
            cuts = np.arange(len(feature.levels)) + 0.5
        elif len(present := np.sort(values[np.isfinite(values)])):
            # Just either side of each quantile, so that a common value has a bin of its own.
            marks = present[(np.array(_QUANTILES) * len(present)).astype(int)]
            nudge = 1e-6 * np.ptp(feature.edges)
            cuts = np.unique([marks - nudge, marks + nudge])
        return cls.between(cuts, feature, values, 1)

    @classmethod
    def between(cls, cuts: Floats, feature: Feature, values: Any, step: int) -> Spread:
        """The spread of `values`, of which every `step`th is enough for the bins."""
        rows, wild = len(values), 0
        if not feature.is_plain(values):
            values = values[~feature.gaps(values)]
            if isinstance(feature, NumberColumn):
                low, high = feature.edges
                outside = np.maximum(low - values, values - high)[feature.wild(values)]
                wild = int((outside > _WILD * (high - low)).sum())
        ordered = np.sort(values[::step])
        counts = np.diff(ordered.searchsorted(cuts), prepend=0, append=len(ordered))
        return cls(cuts, counts, rows - len(values), rows, wild)

    def merge(self, later: Spread) -> None:
        """Take in the spread of later rows."""
        self.counts += later.counts
        self.gaps += later.gaps
        self.rows += later.rows
        self.wild += later.wild


def baseline(preparation: Preparation, source: Source) -> list[Spread]:
    """What `check` holds a later table against."""
    values = preparation.values(source.sample(preparation.locate(source)), None)
    return [Spread.of(*pair) for pair in zip(preparation.features, values, strict=True)]


def check(preparation: Preparation, fitted: Sequence[Spread], source: Source) -> pl.DataFrame:
    """See `Clustering.check`."""
    problems: list[list[tuple[str, int]]] = [[] for _ in fitted]
    readable = {}
    for i, wanted in enumerate(preparation.names_in(source)):
        name = source.match(wanted)
        if name is None:
            problems[i].append(("missing: the table has no such column", source.height))
            continue
        try:
            require_same_kind(preparation.features[i], source, name)
            readable[i] = name
        except Unreadable as error:
            problems[i].append((f"retyped: {error}", error.rows))
    seen = {i: Spread(fitted[i].cuts, np.zeros_like(fitted[i].counts)) for i in readable}
    watched = [(preparation.features[i], fitted[i].cuts) for i in readable]
    work = partial(_spreads, watched, source.height // _MOST_BINNED + 1)
    for spreads in source.parts.each(list(readable.values()), work) if readable else ():
        for i, spread in zip(readable, spreads, strict=True):
            if isinstance(spread, Spread):
                seen[i].merge(spread)
            else:
                first, rows = problems[i][0] if problems[i] else (f"unreadable: {spread[0]}", 0)
                problems[i] = [(first, rows + spread[1])]
    for i, spread in seen.items():
        problems[i] = problems[i] or list(_compare(preparation.features[i], fitted[i], spread))
    named = zip(preparation.features, problems, strict=True)
    listed = [(feature.name, *problem) for feature, found in named for problem in found]
    return pl.DataFrame(listed, schema=_SCHEMA, orient="row")


def _spreads(
    watched: Sequence[tuple[Feature, Floats]], step: int, start: int, part: pl.DataFrame
) -> list[Spread | tuple[str, int]]:
    """For each feature its spread between the cuts; or why, and in how many rows, it has none."""
    spreads: list[Spread | tuple[str, int]] = []
    for (feature, cuts), column in zip(watched, part, strict=True):
        try:
            spreads.append(Spread.between(cuts, feature, feature.values(column, start), step))
        except Unreadable as error:
            spreads.append((str(error), error.rows))
    return spreads


def _compare(feature: Feature, old: Spread, new: Spread) -> Iterator[tuple[str, int]]:
    if _change(np.array([old.gaps]), old.rows, np.array([new.gaps]), new.rows)[0] > 0:
        shares = _then_and_now(old.gaps / old.rows, new.gaps / new.rows)
        yield f"null more often: {shares}", new.gaps
    present = new.rows - new.gaps
    before, after = old.counts, new.counts
    if isinstance(feature, NumberColumn):
        before, after = before.cumsum()[:-1], after.cumsum()[:-1]
    changes = _change(before, int(old.counts.sum()), after, int(new.counts.sum()))
    if changes.any():
        is_new = isinstance(feature, CategoryColumn) and changes[-1] > 0
        i = len(changes) - 1 if is_new else int(abs(changes).argmax())
        then, now = before[i] / old.counts.sum(), after[i] / new.counts.sum()
        if isinstance(feature, CategoryColumn):
            level = [*feature.levels, OTHER][i]
            what = "new or rare categories" if is_new else f"another mix of categories, {level!r}"
        else:
            cut = feature.spelled(_tidy(old.cuts[i], feature))
            what = f"shifted, or in other units: {'below' if now > then else 'above'} about {cut}"
            then, now = (then, now) if now > then else (1 - then, 1 - now)
        yield f"{what} in {_then_and_now(then, now)}", round(now * present) or present
    elif new.wild and isinstance(feature, NumberColumn):
        low, high = map(feature.spelled, feature.edges)
        yield f"wild values, far outside the fitted {low} to {high}", new.wild


def _change(before: NDArray[Any], of_old: int, after: NDArray[Any], of_new: int) -> Floats:
    """The change of each share on the arcsine scale; 0 where it is slight or may be chance."""
    if not of_old or not of_new:
        return np.zeros(len(before))
    # What was never seen is taken to be rare, not impossible: one null proves nothing.
    then, now = (before / of_old).clip(0.001, 0.999), (after / of_new).clip(0.001, 0.999)
    pooled = (then * of_old + now * of_new) / (of_old + of_new)
    evidence = of_old * _divergence(then, pooled) + of_new * _divergence(now, pooled)
    change = arcsine(now) - arcsine(then)
    return np.where((abs(change) > _MATERIAL) & (evidence > _BEYOND_CHANCE), change, 0.0)


def _divergence(p: Floats, q: Floats) -> Floats:
    return np.asarray(p * np.log(p / q) + (1 - p) * np.log((1 - p) / (1 - q)))


def _tidy(cut: float, feature: NumberColumn) -> float:
    """A cut without its nudge."""
    return float(round(cut, 4 - int(np.ceil(np.log10(np.ptp(feature.edges)))))) + 0.0


def _then_and_now(then: float, now: float) -> str:
    return f"{percent(now)} of rows, against {percent(then)} at the fit"
