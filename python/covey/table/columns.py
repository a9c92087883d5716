"""Single columns of any type, as numbers or as coded text."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from covey.table.intake import Table
from covey.table.labels import is_null

if TYPE_CHECKING:
    import polars as pl


@dataclass(frozen=True)
class Column:
    """`values` has NaN for nulls. For text, it holds positions in `words`."""

    values: NDArray[np.float64]
    words: list[str] | None = None
    ordered: bool = False
    """Whether the column's type gives `words` their order."""

    def translated(self, meanings: list[float]) -> NDArray[np.float64]:
        """Each word's meaning in its place."""
        positions = np.where(np.isnan(self.values), len(meanings), self.values).astype(np.intp)
        return np.array([*meanings, np.nan]).take(positions)

    def as_text(self) -> Column:
        """The column with each distinct number as a word."""
        if self.words is not None:
            return self
        numbers, positions = np.unique(self.values, return_inverse=True)
        words = [spelled(number) for number in numbers[~np.isnan(numbers)].tolist()]
        return Column(np.where(np.isnan(self.values), np.nan, positions), words)


def spelled(value: object) -> str:
    """A category as text, with 1, 1.0 and True spelled alike."""
    if isinstance(value, int | float | np.number | np.bool_) and float(value).is_integer():
        return str(int(value))
    return str(value)


def is_mixed(table: Table) -> bool:
    """Whether any column holds text, flags or dates."""
    cells = table.cells
    if isinstance(cells, np.ndarray):
        if cells.dtype.kind == "O":
            return any(isinstance(cell, str) for cell in cells.flat)
        return cells.dtype.kind in "UT"
    import polars as pl

    return not all(dtype.is_numeric() or dtype == pl.Null for dtype in cells.dtypes)


def read_column(table: Table, position: int) -> Column:
    """One column. Flags become 0 and 1, and times become seconds."""
    cells, name = table.cells, table.schema.describe(position)
    if isinstance(cells, np.ndarray):
        return _from_array(cells[:, position], name)
    return _from_series(cells.to_series(position), name)


def chosen_rows(table: Table, rows: NDArray[np.intp], typed: bool) -> NDArray[Any] | pl.DataFrame:
    """Some rows in a form that a model file can hold: numbers, unless they are to stay `typed`."""
    cells = table.cells[rows]
    if not typed:
        with Table(cells).numbers() as numbers:
            return numbers
    if isinstance(cells, np.ndarray):
        return cells
    import polars as pl

    def plain(series: pl.Series) -> pl.Series:
        if series.dtype in (pl.Categorical, pl.Enum, pl.Null):
            return series.cast(pl.String)
        wide = series.dtype in (pl.Decimal, pl.Int128, pl.UInt128, pl.Float16)
        return series.cast(pl.Float64) if wide else series

    unread = (pl.Binary, pl.Object)
    return pl.DataFrame([plain(s) for s in cells if not (s.dtype.is_nested() or s.dtype in unread)])


def refuse_cells(faulty: NDArray[np.bool_], column: Column, name: str, reason: str) -> None:
    """Name the first of the `faulty` cells, if there is one."""
    if faulty.any():
        row = int(faulty.argmax())
        value = column.values[row]
        shown = f"{value:g}" if column.words is None else repr(column.words[int(value)][:40])
        raise ValueError(f"{name}, row {row} (counting from 0) is {shown}, {reason}")


def stray_word(table: Table, position: int) -> str | None:
    """A sentence that names a word in a frame's column of text that is otherwise numbers."""
    if isinstance(table.cells, np.ndarray):
        return None
    import polars as pl

    from covey.table.cells import find_stray

    series = table.cells.to_series(position)
    return find_stray(series) if series.dtype == pl.String else None


def _from_array(cells: NDArray[Any], name: str) -> Column:
    if cells.dtype.kind == "c":
        raise ValueError(f"Complex data not supported; split {name} into real and imaginary parts")
    if cells.dtype.kind not in "biufOUT":
        raise TypeError(f"{name} holds {cells.dtype}, which is neither numbers nor text")
    present = np.ones(len(cells), bool)
    if cells.dtype.kind == "O":
        present = np.array([not is_null(cell) for cell in cells])
    values = np.full(len(cells), np.nan)
    try:
        values[present] = cells[present].astype(np.float64)
    except ValueError:
        words, values[present] = np.unique(cells[present].astype(str), return_inverse=True)
        return Column(values, words.tolist())
    return Column(values)


def _from_series(series: pl.Series, name: str) -> Column:
    import polars as pl

    dtype = series.dtype
    if dtype in (pl.String, pl.Categorical, pl.Enum):
        ordered = isinstance(dtype, pl.Enum)
        if not isinstance(dtype, pl.Enum):
            series = series.cast(pl.String)
            dtype = pl.Enum(series.unique().drop_nulls().sort())
        codes = series.cast(dtype).to_physical().cast(pl.Float64)
        return Column(codes.to_numpy(), dtype.categories.to_list(), ordered)
    if dtype.is_temporal():
        unit = "day" if dtype == pl.Date else getattr(dtype, "time_unit", "ns")
        seconds = {"day": 86_400, "ms": 1e-3, "us": 1e-6, "ns": 1e-9}[unit]
        return Column(series.to_physical().cast(pl.Float64).to_numpy() * seconds)
    if dtype.is_numeric() or dtype in (pl.Boolean, pl.Null):
        return Column(series.cast(pl.Float64).to_numpy())
    raise TypeError(f"{name} holds {dtype}, which is neither numbers nor text; leave it out")
