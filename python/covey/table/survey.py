"""Fitting a preparation: roles, caps and scales from a sample, then counts from all rows."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from covey import arguments
from covey.scaler import Scaler
from covey.table import cells, roles
from covey.table.capping import find_limits
from covey.table.features import Feature, Floats, NumberColumn, kind_of
from covey.table.parts import batches_of
from covey.table.roles import Verdict
from covey.table.source import Source
from covey.text import counted

type Names = str | Iterable[str] | None
type Ordinal = Mapping[str, Sequence[Any] | None] | Names

_LARGEST_VALUE = 1e300


def as_names(argument: str, names: Names) -> list[str]:
    """An argument that names no column, one, or several."""
    if names is None:
        return []
    listed = list(names) if isinstance(names, Iterable) and not isinstance(names, str) else [names]
    if odd := [name for name in listed if not isinstance(name, str)]:
        raise TypeError(f"{argument} takes names of columns, not {odd[0]!r}")
    return listed


@dataclass
class Wishes:
    """What the user said about the columns, under the table's own names for them."""

    settled: dict[str, Verdict]
    wanted: set[str]
    categorical: set[str]
    ordinal: dict[str, Sequence[Any] | None]
    weights: dict[str, float]

    @classmethod
    def resolve(
        cls,
        source: Source,
        id: Names = None,
        response: str | None = None,
        columns: Names = None,
        exclude: Names = None,
        categorical: Names = None,
        ordinal: Ordinal = None,
        weights: Mapping[str, float] | None = None,
    ) -> Wishes:
        """Check the arguments of `covey.cluster` against `source`."""

        def find(argument: str, names: Names) -> list[str]:
            try:
                return source.find(as_names(argument, names))
            except ValueError as error:
                raise ValueError(f"{argument}: {error}") from None

        if not isinstance(weights, Mapping | None):
            raise TypeError(f"weights must be a dict of columns and numbers, not {weights!r}")
        amounts = [
            arguments.number(f"weights[{n!r}]", w, least=0) for n, w in (weights or {}).items()
        ]
        weight = dict(zip(find("weights", weights), amounts, strict=True))
        grades: dict[str, Sequence[Any] | None] = dict.fromkeys(find("ordinal", ordinal))
        if isinstance(ordinal, Mapping):
            grades = dict(zip(grades, ordinal.values(), strict=True))
        chosen, ids, responses = (
            find("columns", columns),
            find("id", id),
            find("response", response),
        )
        if len(responses) > 1:
            raise ValueError(f"response takes one column, not {len(responses)}")
        settled: dict[str, Verdict] = {}
        if columns is not None:
            others = (name for name in source.schema if name not in chosen)
            settled |= dict.fromkeys(others, Verdict("ignored", "not among the chosen columns"))
        if source.schema.names()[-2:] == ["response", "id"]:  # the MetaNeural layout
            if not responses and "response" not in chosen:
                settled["response"] = Verdict("response", "by its name and place")
            if "id" not in chosen:
                settled["id"] = Verdict("id", "by its name and place")
        settled |= {n: Verdict("ignored", "weight 0") for n, w in weight.items() if w == 0}
        settled |= dict.fromkeys(find("exclude", exclude), Verdict("ignored", "excluded"))
        settled |= dict.fromkeys(ids, Verdict("id", "declared as the id"))
        settled |= dict.fromkeys(responses, Verdict("response", "shown, but never a feature"))
        return cls(
            settled, {*chosen, *weight}, set(find("categorical", categorical)), grades, weight
        )


def survey(source: Source, wishes: Wishes, scale: str) -> tuple[dict[str, Verdict], pl.DataFrame]:
    """A verdict on every column in the table's order, and the sample that they rest on."""
    verdicts = dict(wishes.settled)
    open_names = [name for name in source.schema if name not in verdicts]
    sample = source.sample(open_names) if open_names else pl.DataFrame()
    for column in sample:
        verdict = _judge(source, column, wishes)
        if isinstance(verdict.feature, NumberColumn) and not _measure(
            verdict.feature, column, scale
        ):
            verdict = Verdict("ignored", "constant but for an isolated value or two")
        if verdict.feature:
            verdict.feature.weight = wishes.weights.get(column.name, 1.0)
        verdicts[column.name] = verdict
    return {name: verdicts[name] for name in source.schema}, sample


def _judge(source: Source, column: pl.Series, wishes: Wishes) -> Verdict:
    name = column.name
    if kind_of(column.dtype) != "other":
        if name in wishes.ordinal:
            return roles.as_ordinal(column, wishes.ordinal[name])
        if name in wishes.categorical:
            return roles.as_category(column)
    try:
        return roles.judge(column, source.height, name in wishes.wanted)
    except roles.StrayWord as error:
        # The sample has row numbers of its own.
        batches = source.batches([name]) if len(column) < source.height else ()
        found = (cells.find_stray(batch.to_series(), start) for start, batch in batches)
        stray = next(filter(None, found), None)
        raise ValueError(
            f"{stray or error}; correct it, name the word in missing_values, "
            "or name the column in categorical or exclude"
        ) from None


def _measure(feature: NumberColumn, column: pl.Series, scale: str) -> bool:
    """Set the caps, the fill and the scale. False if nothing varies once it is capped."""
    values = feature.values(column, None)
    ordered = np.sort(values[np.isfinite(values)]).clip(-_LARGEST_VALUE, _LARGEST_VALUE)
    if feature.kind == "ordinal":
        feature.edges = (0.0, len(feature.grades) - 1.0)
    else:
        feature.edges, feature.fences = find_limits(ordered)
    reach = feature.edges[1] - feature.edges[0]
    if not reach:
        return False
    feature.fill = float(ordered[(len(ordered) - 1) // 2] + ordered[len(ordered) // 2]) / 2
    if scale != "none":
        unit_free = (ordered.clip(*feature.edges) - feature.fill) / reach
        scaler = Scaler("standard" if scale == "whiten" else scale).fit(unit_free[:, None])
        feature.centre = feature.fill + reach * float(scaler.center_[0])
        feature.scale = reach * float(scaler.scale_[0])
    return True


@dataclass
class Tally:
    """Counts and moments of one feature over all rows."""

    feature: Feature
    gaps: int = 0
    infinite: int = 0
    capped: int = 0
    wildest: float = np.nan
    present: int = 0
    total: float = 0.0
    squares: float = 0.0

    def add(self, values: Any) -> None:
        """Count a batch."""
        feature = self.feature
        if not feature.is_plain(values):
            gaps = feature.gaps(values)
            self.gaps += int(gaps.sum())
            self.infinite += int(np.isinf(values).sum())
            values = values[~gaps]
        if isinstance(feature, NumberColumn):
            if not feature.is_plain(values):
                wild = values[feature.wild(values)]
                self.capped += len(wild)
                self._keep_wildest(feature, wild)
                values = feature.capped(values)
            scores = (values - feature.centre) * (1 / feature.scale)
            self.present += len(scores)
            self.total += float(scores.sum())
            self.squares += float(np.einsum("i,i", scores, scores))

    def merge(self, later: Tally) -> None:
        """Take in the counts of later rows."""
        for name in ("gaps", "infinite", "capped", "present", "total", "squares"):
            setattr(self, name, getattr(self, name) + getattr(later, name))
        if later.capped and isinstance(self.feature, NumberColumn):
            self._keep_wildest(self.feature, np.array([later.wildest]))

    def _keep_wildest(self, feature: NumberColumn, wild: Floats) -> None:
        if len(wild):
            wild = np.append(wild, self.wildest)
            self.wildest = float(wild[np.nanargmax(abs(wild - feature.fill))])

    def standardise(self) -> None:
        """Replace the sample's mean and standard deviation by those of all rows."""
        if isinstance(self.feature, NumberColumn):
            mean = self.total / self.present
            # Rounded, so that the order in which rows were added leaves no trace.
            self.feature.centre += self.feature.scale * round(mean, 5)
            self.feature.scale *= round((self.squares / self.present - mean**2) ** 0.5, 5)

    def note(self) -> str:
        """What is filled and capped, for the table of columns."""
        feature, notes = self.feature, []
        if self.gaps:
            gaps = counted(self.gaps, "gap") + f" ({self.infinite:,} infinite)" * bool(
                self.infinite
            )
            if isinstance(feature, NumberColumn):
                notes.append(f"{gaps} filled with the median, {feature.spelled(feature.fill)}")
            else:
                notes.append(f"{gaps} filled with the categories' shares")
        if self.capped and isinstance(feature, NumberColumn):
            edge = feature.spelled(float(np.clip(self.wildest, *feature.edges)))
            example = f"{feature.spelled(self.wildest)} to {edge}"
            notes.append(f"{counted(self.capped, 'wild value')} capped ({example})")
        return "; ".join(notes)


def tally(source: Source, features: Sequence[Feature], names: Sequence[str]) -> list[Tally]:
    """One pass over the columns that `source` calls `names`."""
    tallies = [Tally(feature) for feature in features]
    for later in source.parts.each(names, partial(_tally_part, features)):
        for counts, more in zip(tallies, later, strict=True):
            counts.merge(more)
    return tallies


def _tally_part(features: Sequence[Feature], start: int, part: pl.DataFrame) -> list[Tally]:
    tallies = [Tally(feature) for feature in features]
    for at, batch in batches_of(part):
        for counts, column in zip(tallies, batch, strict=True):
            counts.add(counts.feature.values(column, start + at))
    return tallies
