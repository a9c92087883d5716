"""A fitted column: how its cells become values, and its values become columns of a matrix."""

import math
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from covey.storage import Storable
from covey.table import cells
from covey.table.schema import listed
from covey.text import figure

type Floats = NDArray[np.float64]
type Codes = NDArray[np.intp]

OTHER = "(other)"
MISSING = -1
_FIRST_DAY, _LAST_DAY = -719_162, 2_932_896  # of the years 1 and 9999
_FARTHEST = 1e15  # scaled values stay where float32 can square them


class Unreadable(ValueError):
    """A column holds something other than what it held at the fit."""

    def __init__(self, message: str, rows: int = 0) -> None:
        super().__init__(message)
        self.rows = rows


@dataclass
class NumberColumn(Storable):
    """Numbers, times or ordered grades, as one scaled column.

    Attributes:
        kind: What the cells are: `number`, `text` (that spells numbers), `ordinal`, or the
            `duration`, `date` or `time` that counts as seconds, days or hours.
        fences: Values beyond these are wild, and are replaced by the nearer of the `edges`.
        edges: The least and greatest value at the fit that was not wild.
    """

    name: str
    kind: str
    decimal: str = "."
    unit: tuple[str, str] = ("", "")
    grades: list[str] = field(default_factory=list)
    weight: float = 1.0
    fill: float = 0.0
    centre: float = 0.0
    scale: float = 1.0
    edges: tuple[float, float] = (-np.inf, np.inf)
    fences: tuple[float, float] = (-np.inf, np.inf)

    width = 1

    def accepts(self, dtype: pl.DataType) -> bool:
        """Whether a column of this type can be what the fitted one was."""
        kind = kind_of(dtype)
        if self.kind in ("ordinal", "text"):
            return kind in ("number", "text") or (kind, self.kind) == ("flag", "ordinal")
        return kind == self.kind or (kind, self.kind) == ("text", "date")

    def values(self, column: pl.Series, first_row: int | None = 0) -> Floats:
        """The column as floats, with NaN for a gap. `first_row` places it in its table."""
        if self.kind == "number" and column.dtype == pl.Float64:
            return column.to_numpy()
        column = column.alias("")
        if self.kind == "ordinal":
            steps = pl.Series(self.grades).cast(pl.Float64, strict=False)
            if column.dtype.is_numeric() and not steps.has_nulls() and steps.is_sorted():
                # A number that the fit never saw ranks between its neighbours.
                return np.asarray(np.interp(_measured(column), steps, np.arange(len(steps))))
            ranks = _encoded(column, self.grades, exact_case=True)
            self._refuse(column, np.flatnonzero(ranks == len(self.grades)), first_row)
            return np.where(ranks == MISSING, np.nan, ranks)
        if column.null_count() == len(column):
            return np.full(len(column), np.nan)
        if kind_of(column.dtype) != "text":
            return _measured(column).to_numpy()
        text = column.cast(pl.String).str.strip_chars()
        if self.kind == "date":
            numbers = _measured(_iso_dates(text))
        else:
            numbers = cells.to_numbers(without_unit(text, self.unit), self.decimal)
        self._refuse(text, cells.stray_rows(text, numbers).to_numpy(), first_row)
        return numbers.to_numpy()

    def is_plain(self, values: Floats) -> bool:
        """Whether `values` have neither gaps nor anything wild."""
        low, high = self.fences
        return not len(values) or bool(low <= values.min() <= values.max() <= high)

    def gaps(self, values: Floats) -> NDArray[np.bool_]:
        """Where `values` are missing or infinite."""
        return ~np.isfinite(values)

    def wild(self, values: Floats) -> NDArray[np.bool_]:
        """Where `values` would be capped."""
        return ((values < self.fences[0]) | (values > self.fences[1])) & np.isfinite(values)

    def capped(self, values: Floats) -> Floats:
        """`values` with the wild ones brought in to the edge of the rest."""
        return np.where(self.wild(values), values.clip(*self.edges), values)

    def scaled(self, values: Floats) -> Floats:
        """`values` in the units of the matrix."""
        return (values - self.centre) * (self.weight / self.scale)

    def unscaled(self, scaled: Floats) -> Floats:
        """The reverse of `scaled`."""
        return scaled * (self.scale / self.weight) + self.centre

    def natural(self, value: float) -> float | str | datetime:
        """A value as the table would hold it: the nearest grade, a date, or a number."""
        if self.kind == "ordinal":
            return self.grades[round(value)]
        if self.kind == "date" and _FIRST_DAY < value < _LAST_DAY:
            return datetime(1970, 1, 1) + timedelta(seconds=round(value * 86_400))
        return value

    def spelled(self, value: float) -> str:
        """A value for people to read, with enough digits to place it in the column's range."""
        natural = self.natural(value)
        if not isinstance(natural, float):
            return natural if isinstance(natural, str) else natural.date().isoformat()
        relative = abs(self.fill) / (self.edges[1] - self.edges[0])
        return figure(value, 3 + int(math.log10(max(relative, 1))))

    def repaired(self, values: Floats, capped: bool) -> Floats:
        """`values` without gaps and, if `capped`, without wild values."""
        farthest = min(_FARTHEST * self.scale, 1e307)
        bounds = (self.centre - farthest, self.centre + farthest)
        kept = self.capped(values) if capped else values.clip(*bounds)
        return np.where(self.gaps(values), self.fill, kept)

    def encode(self, values: Floats, out: NDArray[Any]) -> None:
        """Write `repaired` values into `out`, which holds one column."""
        np.multiply(values - self.centre, self.weight / self.scale, out=out[0], casting="same_kind")

    def _refuse(self, column: pl.Series, rows: NDArray[Any], first_row: int | None) -> None:
        if not len(rows):
            return
        place = "a cell" if first_row is None else f"row {first_row + rows[0]} (counting from 0)"
        holds = {"ordinal": f"one of {listed(self.grades)}", "date": "dates such as 2024-01-31"}
        raise Unreadable(
            f"column {self.name!r} should hold {holds.get(self.kind, 'numbers')}, but {place} is "
            f"{str(column[int(rows[0])])[:40]!r}; correct it, or name it in missing_values",
            len(rows),
        )


@dataclass
class CategoryColumn(Storable):
    """Categories, as one indicator column each, and one more for the rare ones if it has any.

    A mismatch adds 2 to a squared distance, as two rows drawn at random do in a standardised
    column. A gap counts as each category by its share, and a new category matches none.
    """

    name: str
    levels: list[str]
    shares: list[float]
    exact_case: bool = False
    weight: float = 1.0

    kind = "category"

    @property
    def width(self) -> int:
        """The number of indicator columns."""
        return len(self.shares)

    @property
    def labels(self) -> list[str]:
        """What each indicator column stands for."""
        return [*self.levels, OTHER][: self.width]

    def accepts(self, dtype: pl.DataType) -> bool:
        """Whether a column of this type can be what the fitted one was."""
        if kind_of(dtype) == "number":
            return bool(pl.Series(self.levels).cast(pl.Float64, strict=False).count())
        return kind_of(dtype) != "other"

    def values(self, column: pl.Series, first_row: int | None = 0) -> Codes:
        """Each cell's index among the levels: one past them for any other, or `MISSING`."""
        return _encoded(column.alias(""), self.levels, self.exact_case)

    def is_plain(self, values: Codes) -> bool:
        """Whether `values` have no gaps."""
        return not len(values) or bool(values.min() != MISSING)

    def gaps(self, values: Codes) -> NDArray[np.bool_]:
        """Where `values` are missing."""
        return np.equal(values, MISSING)

    def encode(self, values: Codes, out: NDArray[Any]) -> None:
        """Write the indicators into `out`, which holds one column after another."""
        rows = np.vstack([np.eye(len(self.levels) + 1, self.width), self.shares])
        (rows.T * self.weight).astype(out.dtype).take(values, axis=1, out=out, mode="wrap")


type Feature = NumberColumn | CategoryColumn


def kind_of(dtype: pl.DataType) -> str:
    """`number`, `text`, `flag`, `duration`, `date`, `time` or `other`."""
    if dtype.is_numeric():
        return "number"
    kinds = {
        **dict.fromkeys((pl.String, pl.Categorical, pl.Enum, pl.Null), "text"),
        **dict.fromkeys((pl.Date, pl.Datetime), "date"),
        **{pl.Boolean: "flag", pl.Duration: "duration", pl.Time: "time"},
    }
    return kinds.get(dtype.base_type(), "other")


def as_text(column: pl.Series) -> pl.Series:
    """Any plain column as text, in which 2.0 is 2."""
    text = column.cast(pl.String) if column.dtype != pl.Duration else column.dt.to_string("iso")
    return text.str.strip_suffix(".0") if column.dtype.is_float() else text


def spelling_key(text: str, exact_case: bool = False) -> str:
    """What is left of a category after the differences that typing makes."""
    key = " ".join(unicodedata.normalize("NFKC", text).replace("\0", "").split())
    key = key.removesuffix(".") or key
    return key if exact_case else key.casefold()


def without_unit(text: pl.Series, unit: tuple[str, str]) -> pl.Series:
    """`text` without a currency sign before the digits, or a unit after them."""
    sign, suffix = unit
    if sign:
        text = text.str.replace(rf"{pl.escape_regex(sign)}\s*", "")
    return text.str.strip_suffix(suffix).str.strip_chars() if suffix else text


def _encoded(column: pl.Series, levels: Sequence[str], exact_case: bool) -> Codes:
    """Cells are matched by their text. Only the distinct spellings are looked at in Python."""
    text = as_text(column)
    spellings = text.unique().drop_nulls()
    loose = {spelling_key(level): i for i, level in reversed(list(enumerate(levels)))}
    exact = {spelling_key(level, True): i for i, level in enumerate(levels)} if exact_case else {}
    codes = []
    for spelling in spellings:
        key = spelling_key(spelling)
        otherwise = loose.get(key, MISSING if key in cells.GAPS else len(levels))
        codes.append(exact.get(spelling_key(spelling, True), otherwise) if exact else otherwise)
    index = text.cast(pl.Enum(spellings)).to_physical().cast(pl.Int32).fill_null(len(codes))
    return np.asarray(np.take([*codes, MISSING], index.to_numpy()), np.intp)


def _measured(column: pl.Series) -> pl.Series:
    match kind_of(column.dtype):
        case "duration":
            return column.dt.total_microseconds() / 1e6
        case "date":
            return column.cast(pl.Datetime("ms")).dt.epoch("ms") / 86_400_000
        case "time":
            return column.cast(pl.Int64) / 3.6e12
        case _:
            return column.cast(pl.Float64)


def _iso_dates(text: pl.Series) -> pl.Series:
    """Only year first: 01/02/2024 is another day in another country."""
    cell = pl.first().str.replace("T", " ").str.strip_suffix("Z")
    forms = ("%Y-%m-%d %H:%M:%S%.f", "%Y-%m-%d %H:%M", "%Y-%m-%d", "%Y/%m/%d")
    dates = pl.coalesce(cell.str.to_datetime(form, time_unit="ms", strict=False) for form in forms)
    return text.to_frame().select(pl.when(cell.str.contains(r"^\d{4}")).then(dates)).to_series()
