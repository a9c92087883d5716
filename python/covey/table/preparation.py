"""From a table as it is to a matrix: roles, gaps, caps and scales, all fixed at the fit."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from itertools import accumulate, pairwise, starmap
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from covey import _core, arguments
from covey.scaler import Scaler
from covey.settings import STREAM_INSTEAD, start_run, with_leeway
from covey.storage import Storable
from covey.table import cells
from covey.table.capping import find_limits
from covey.table.features import (
    MISSING,
    OTHER,
    CategoryColumn,
    Feature,
    Floats,
    NumberColumn,
    Unreadable,
    kind_of,
)
from covey.table.intake import Matrix, TableLike
from covey.table.options import ReadOptions
from covey.table.parts import batches_of
from covey.table.roles import Verdict
from covey.table.source import Source
from covey.table.survey import Names, Ordinal, Wishes, as_names, survey, tally

SCALES = ("standard", "mean_absolute", "robust", "range", "whiten", "none")
_DOUBLE_PRECISION_CELLS = 2**21


def prepare(table: TableLike | Source, **options: Any) -> tuple[Source, Preparation]:
    """Open `table` and fit a preparation to it, with the options of `read` and of the fit."""
    reading = {f.name: options.pop(f.name) for f in fields(ReadOptions) if f.name in options}
    if not isinstance(table, Source):
        table = open_table(table, options.get("id"), options.get("categorical"), **reading)
    return table, Preparation.fit(table, **options)


def open_table(table: TableLike, id: Names, categorical: Names, **reading: Any) -> Source:
    """`table`, with its ids and declared categories read exactly as they are written."""
    verbatim = (*as_names("id", id), *as_names("categorical", categorical))
    source = Source(table, ReadOptions(**reading, verbatim=verbatim))
    source.options.require_known(source.schema.names())
    return source


@dataclass
class Encoded:
    """Prepared rows, the rows in which each feature was filled, and whether any were capped."""

    matrix: Matrix
    gaps: list[NDArray[np.intp]]
    capped: bool = False

    @classmethod
    def joined(
        cls, matrix: Matrix, features: int, pieces: Iterable[tuple[int, Encoded]]
    ) -> Encoded:
        """From the pieces that have filled `matrix`, each after the index of its first row."""
        gaps, capped = [[np.empty(0, np.intp)] for _ in range(features)], False
        for start, piece in pieces:
            capped |= piece.capped
            for found, rows in zip(gaps, piece.gaps, strict=True):
                found.append(rows + start)
        return cls(matrix, [np.concatenate(found) for found in gaps], capped)

    @property
    def usable(self) -> NDArray[np.bool_]:
        """Which rows have any value at all."""
        usable = np.ones(len(self.matrix), bool)
        if all(map(len, self.gaps)):
            rows, times = np.unique(np.concatenate(self.gaps), return_counts=True)
            usable[rows[times == len(self.gaps)]] = False
        return usable


@dataclass
class Preparation(Storable):
    """How a table's columns become numbers. Fit it on one table, and apply it to any other.

    >>> table = pl.DataFrame({"n": [1.0, None, 3.0, 2.0], "kind": ["a", "a", "b", "b"]})
    >>> preparation = Preparation.fit(table)
    >>> preparation.names, preparation.matrix(table).shape
    (['n', 'kind=a', 'kind=b'], (4, 3))

    Attributes:
        features: The columns in use, in the table's order.
        reasons: Every column's role, and why it has it.
        repairs: What was filled or capped in each feature of the fitted table.
    """

    features: list[Feature]
    reasons: pl.DataFrame
    repairs: dict[str, str]
    whitener: Scaler | None = None
    dtype: str = "float64"
    reading: ReadOptions = field(default_factory=ReadOptions)

    @classmethod
    def fit(
        cls,
        table: TableLike | Source,
        *,
        id: Names = None,
        response: str | None = None,
        columns: Names = None,
        exclude: Names = None,
        categorical: Names = None,
        ordinal: Ordinal = None,
        weights: Mapping[str, float] | None = None,
        scale: str | None = "standard",
        streams: bool = False,
    ) -> Preparation:
        """Give each column a role, and fix how it is filled, capped and scaled.

        The arguments are those of `covey.cluster`. Unless the caller `streams`, a table that is
        surely too large to hold is refused before any pass over it.
        """
        scale = arguments.choice("scale", scale or "none", SCALES)
        source = table if isinstance(table, Source) else Source(table)
        if not source.height or not source.schema:
            raise ValueError(f"the table has no {'columns' if source.height else 'rows'}")
        wishes = Wishes.resolve(
            source, id, response, columns, exclude, categorical, ordinal, weights
        )
        if not streams:
            floats = sum(t.is_float() for n, t in source.schema.items() if n not in wishes.settled)
            _reserve(source.height * (8 * floats + 24))
        source.parts.keep()
        verdicts, sample = survey(source, wishes, scale)
        preparation = cls.of(verdicts, source.options)
        features = preparation.features
        tallies = tally(source, features, [feature.name for feature in features])
        if scale in ("standard", "whiten"):
            for counts in tallies:
                counts.standardise()
        preparation.repairs = {counts.feature.name: counts.note() for counts in tallies}
        if source.height * preparation.width > _DOUBLE_PRECISION_CELLS and scale != "none":
            preparation.dtype = "float32"
        if scale == "whiten" and preparation.numeric:
            with with_leeway():
                numbers = preparation.encode(sample).matrix[:, preparation.numeric]
            numbers = numbers[np.lexsort(numbers.T)] / preparation._numeric_weights
            with with_leeway():
                preparation.whitener = Scaler("whiten").fit(numbers)
        return preparation

    @classmethod
    def of(cls, verdicts: Mapping[str, Verdict], reading: ReadOptions) -> Preparation:
        """From a verdict on every column, of which some must be of use."""
        features = [verdict.feature for verdict in verdicts.values() if verdict.feature]
        if not features:
            listed = [f"{name!r} ({verdict.note})" for name, verdict in verdicts.items()]
            raise ValueError(f"the table has no column to use; it has {', '.join(listed[:12])}")
        reasons = pl.DataFrame(
            [(name, verdict.role, verdict.note) for name, verdict in verdicts.items()],
            schema=dict.fromkeys(("name", "role", "note"), pl.String),
            orient="row",
        )
        return cls(features, reasons, {}, reading=reading)

    @property
    def columns(self) -> pl.DataFrame:
        """A frame with the `name`, `role` and `note` of every column."""
        notes = (
            "; ".join(filter(None, (note, self.repairs.get(name))))
            for name, _, note in self.reasons.iter_rows()
        )
        return self.reasons.with_columns(note=pl.Series(notes, dtype=pl.String))

    @property
    def width(self) -> int:
        """The number of columns of the matrix."""
        return sum(feature.width for feature in self.features)

    @property
    def spans(self) -> list[slice]:
        """Each feature's columns of the matrix."""
        ends = accumulate((feature.width for feature in self.features), initial=0)
        return [slice(*pair) for pair in pairwise(ends)]

    @property
    def numeric(self) -> list[int]:
        """The columns of the matrix that are not indicators."""
        pairs = zip(self.features, self.spans, strict=True)
        return [span.start for feature, span in pairs if isinstance(feature, NumberColumn)]

    @property
    def names(self) -> list[str]:
        """A name for each column of the matrix."""
        return [
            feature.name + suffix
            for feature in self.features
            for suffix in (
                [f"={label}" for label in feature.labels]
                if isinstance(feature, CategoryColumn)
                else [""]
            )
        ]

    def named(self, role: str) -> list[str]:
        """The columns that have a role."""
        return self.reasons.filter(role=role)["name"].to_list()

    def open(self, table: TableLike | Source, **reading: Any) -> Source:
        """Another table, read as the fitted one was unless `reading` says otherwise."""
        if isinstance(table, Source):
            return table
        # A code such as 1.10 must not turn into a number on a day when no other has letters.
        codes = [
            feature.name
            for feature in self.features
            if isinstance(feature, CategoryColumn) and feature.accepts(pl.Float64())
        ]
        verbatim = (*self.reading.verbatim, *codes)
        return Source(table, replace(self.reading, **reading, verbatim=verbatim))

    def locate(self, source: Source) -> list[str]:
        """What `source` calls each feature. Refuses a column that is missing or retyped."""
        names = source.find(self.names_in(source))
        for feature, name in zip(self.features, names, strict=True):
            require_same_kind(feature, source, name)
        return names

    def names_in(self, source: Source) -> list[str]:
        """The features' names; or, for an array, the columns that stand in their places."""
        names = [feature.name for feature in self.features]
        if source.is_named:
            return names
        for fitted in (self.reasons["name"].to_list(), names):
            if len(source.schema) == len(fitted):
                place = dict(zip(fitted, source.schema, strict=True))
                return [place[name] for name in names]
        raise ValueError(
            f"the table has {len(source.schema)} columns without names, but the fitted one had "
            f"{self.reasons.height}, of which {len(names)} are used"
        )

    def matrix(self, table: TableLike | Source, *, capped: bool = True) -> Matrix:
        """The filled and scaled rows of `table`; without `capped`, wild values stay as they are."""
        return self.encode(table, capped=capped).matrix

    def encode(self, table: TableLike | Source, *, capped: bool = True) -> Encoded:
        """`matrix`, with the places of the gaps."""
        source = self.open(table)
        names = self.locate(source)
        self.reserve(source.height)
        source.parts.let_go()
        matrix = np.empty((source.height, self.width), self.dtype)

        def encode_into(start: int, part: pl.DataFrame) -> tuple[int, Encoded]:
            return start, self.encode_part(start, part, capped, matrix[start : start + part.height])

        return Encoded.joined(matrix, len(names), source.parts.each(names, encode_into, here=True))

    def encode_part(
        self, start: int | None, part: pl.DataFrame, capped: bool = True, out: Matrix | None = None
    ) -> Encoded:
        """The columns from `locate`, for the rows from `start` on, as rows of the matrix."""
        matrix = np.empty((part.height, self.width), self.dtype) if out is None else out

        def encoded(at: int, batch: pl.DataFrame) -> tuple[int, Encoded]:
            values = self.values(batch, None if start is None else start + at)
            return at, self.encode_values(values, capped=capped, out=matrix[at : at + len(batch)])

        return Encoded.joined(matrix, len(self.features), starmap(encoded, batches_of(part)))

    def reserve(self, rows: int) -> None:
        """Refuse a matrix of so many `rows` if it would pass the memory limit."""
        _reserve(2 * rows * self.width * np.dtype(self.dtype).itemsize)

    def values(self, batch: Iterable[pl.Series], first_row: int | None) -> list[Any]:
        """Each feature's values in a `batch` that holds the columns from `locate`, in order."""
        return [f.values(c, first_row) for f, c in zip(self.features, batch, strict=True)]

    def encode_values(
        self, values: Sequence[Any], *, capped: bool = True, out: Matrix | None = None
    ) -> Encoded:
        """One batch of `values` as rows of the matrix."""
        out = np.empty((len(values[0]), self.width), self.dtype) if out is None else out
        columns = np.empty(out.shape[::-1], out.dtype)
        gaps, any_capped = [], False
        for feature, span, column in zip(self.features, self.spans, values, strict=True):
            is_plain = feature.is_plain(column)
            gaps.append(np.flatnonzero(False if is_plain else feature.gaps(column)))
            if isinstance(feature, NumberColumn) and not is_plain:
                any_capped |= capped and bool(feature.wild(column).any())
                column = feature.repaired(column, capped)
            feature.encode(column, columns[span])
        _core.interleave(start_run(""), out, list(columns))
        if self.whitener and len(out):
            weights = self._numeric_weights
            out[:, self.numeric] = self.whitener.transform(out[:, self.numeric] / weights) * weights
        return Encoded(out, gaps, any_capped)

    def unwhitened(self, rows: Matrix) -> Floats:
        """Rows of the matrix as they were before whitening, with a column for each number."""
        plain = rows.astype(np.float64)
        if self.whitener:
            weights = self._numeric_weights
            numbers = self.whitener.inverse_transform(plain[:, self.numeric] / weights)
            plain[:, self.numeric] = numbers * weights
        return plain

    def mixed(self, table: TableLike | Source, *, capped: bool = True) -> pl.DataFrame:
        """The features as scaled numbers and pooled text, with their gaps left as nulls.

        This is what Gower's distance and k-prototypes take.
        """
        source = self.open(table)
        parts = source.batches(names := self.locate(source))
        batches = [self.mixed_values(self.values(b, at), capped=capped) for at, b in parts]
        empty = pl.DataFrame(schema=dict.fromkeys(names, pl.Null))
        return pl.concat(batches or [self.mixed_values(self.values(empty, 0))])

    def mixed_values(self, values: Sequence[Any], *, capped: bool = True) -> pl.DataFrame:
        """One batch of `values` as rows of `mixed`."""
        columns = {}
        for feature, column in zip(self.features, values, strict=True):
            if isinstance(feature, CategoryColumn):
                texts = pl.Series([*feature.levels, OTHER, None])
                columns[feature.name] = texts[np.where(column == MISSING, len(texts) - 1, column)]
            else:
                scaled = feature.scaled(feature.capped(column) if capped else column)
                filled = np.where(feature.gaps(column), np.nan, scaled)
                columns[feature.name] = pl.Series(filled, nan_to_null=True)
        return pl.DataFrame(columns)

    def rows(self, values: Sequence[Any], mixed: bool) -> Matrix | pl.DataFrame:
        """One batch of `values` as a model takes it."""
        return self.mixed_values(values) if mixed else self.encode_values(values).matrix

    def recapped(self, source: Source) -> Preparation:
        """The same roles and scales, with caps wide enough for the real values of `source`."""
        sample = source.sample(self.locate(source))
        features: list[Feature] = []
        for feature, values in zip(self.features, self.values(sample, None), strict=True):
            if isinstance(feature, NumberColumn) and np.isfinite(values).any():
                edges, fences = find_limits(np.sort(values[np.isfinite(values)]))
                edges, fences = _hull(edges, feature.edges), _hull(fences, feature.fences)
                features.append(replace(feature, edges=edges, fences=fences))
            else:
                features.append(feature)
        tallies = tally(source, features, self.locate(source))
        return replace(self, features=features, repairs={t.feature.name: t.note() for t in tallies})

    @property
    def _numeric_weights(self) -> Floats:
        return np.array([f.weight for f in self.features if isinstance(f, NumberColumn)])


def require_same_kind(feature: Feature, source: Source, name: str) -> None:
    """Refuse a column whose type has changed since the fit, unless it holds nothing but gaps."""
    dtype = source.schema[name]
    if feature.accepts(dtype):
        return
    present, has_gap_words = 0, False
    for start, batch in source.batches([name]):
        column = batch.to_series().alias("")
        if kind_of(dtype) == "text":
            text = column.cast(pl.String).str.strip_chars()
            column = text.filter(~text.str.to_lowercase().is_in(cells.NUMBER_GAPS))
            if feature.kind == "number":
                feature.values(text, start)  # names the first word, if there is one
                has_gap_words |= column.count() < text.count()
        present += column.count()
    # Numbers that only an "NA" among them made text are as they were.
    if present and not has_gap_words:
        held = {"category": "categories", "ordinal": "grades", "text": "numbers"}
        raise Unreadable(
            f"column {name!r} held {held.get(feature.kind, feature.kind + 's')} at the fit, and "
            f"now has type {dtype}; convert it back",
            present,
        )


def _reserve(size: int) -> None:
    start_run("").reserve(size, "the prepared table and a working copy", STREAM_INSTEAD)


def _hull(a: tuple[float, float], b: tuple[float, float]) -> tuple[float, float]:
    return min(a[0], b[0]), max(a[1], b[1])
