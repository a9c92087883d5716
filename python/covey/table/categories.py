"""Columns of any type as codes of their distinct values, with null as a value of its own."""

from collections.abc import Sequence
from itertools import count
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from covey import _core
from covey.settings import start_run
from covey.table.columns import read_column, refuse_cells, spelled
from covey.table.intake import Table
from covey.table.labels import is_null

if TYPE_CHECKING:
    import polars as pl

type Category = bool | int | float | str | None

UNSEEN = 2**32 - 1
"""The code of a value that no row has."""


class Categories:
    """Some columns of a table. Codes count up in the order in which values first appear.

    Attributes:
        codes: A row for each of the columns.
        first_rows: For each of the columns, the row in which each code first appears.
    """

    def __init__(self, table: Table, positions: Sequence[int]) -> None:
        cells = table.cells
        self._columns: list[Any]
        if not positions:
            self._columns, keys = [], np.empty((len(table), 0), np.uint64)
        elif isinstance(cells, np.ndarray):
            self._columns = [cells[:, position] for position in positions]
            keys = _array_keys(table, cells, positions)
        else:
            columns = cells.get_columns()
            self._columns = [columns[position] for position in positions]
            keys = _series_keys(self._columns)
        self.codes, self.first_rows = _core.factorize(start_run("Reading"), keys)

    def values(self, column: int, codes: Sequence[int]) -> list[Category]:
        """What `codes` stand for in one of the columns."""
        cells, first_rows = self._columns[column], self.first_rows[column]
        known = {code: _plain(cells[first_rows[code]]) for code in set(codes)}
        return [known[code] for code in codes]

    def find(self, column: int, values: Sequence[Category]) -> list[int]:
        """The code of each of `values`, matched by its text."""
        present = self._columns[column][self.first_rows[column]]
        codes = {_text(_plain(value)): code for code, value in enumerate(present)}
        return [codes.get(_text(value), UNSEEN) for value in values]


def holds_categories(table: Table, position: int) -> bool:
    """Whether a column's type is text or a flag."""
    cells = table.cells
    if not isinstance(cells, np.ndarray):
        import polars as pl

        return cells.to_series(position).dtype in (pl.String, pl.Categorical, pl.Enum, pl.Boolean)
    if cells.dtype.kind not in "OUT":
        return cells.dtype.kind in "bS"
    try:
        np.array([cell for cell in cells[:, position] if isinstance(cell, str)], np.float64)
    except ValueError:
        return True
    return False


def other_numbers(table: Table, categories: list[int]) -> NDArray[np.float64]:
    """A row for each column that is not among `categories`, with NaN for nulls."""
    positions = sorted(set(range(table.schema.width)).difference(categories))
    numbers = np.empty((len(positions), len(table)))
    for values, position in zip(numbers, positions, strict=True):
        column, name = read_column(table, position), table.schema.describe(position)
        values[:] = column.values
        if column.words is not None:
            refuse_cells(~np.isnan(values), column, name, "but the column must hold numbers")
        refuse_cells(np.abs(values) > 1e140, column, name, "which is too large; replace or drop it")
    return numbers


def _plain(value: Any) -> Category:
    """A cell as a model file can hold it."""
    if isinstance(value, np.generic) and value.dtype.kind not in "mM":
        value = value.item()
    if type(value) in (str, int, bool):
        return value  # type: ignore[no-any-return]
    return None if is_null(value) else value if isinstance(value, float) else str(value)


def _text(value: Category) -> str | None:
    return None if value is None else spelled(value)


def _array_keys(table: Table, cells: NDArray[Any], positions: Sequence[int]) -> NDArray[np.uint64]:
    """A number for each cell, which only equal cells of a column share."""
    if len(positions) < cells.shape[1]:
        cells = cells[:, positions]
    if cells.dtype.kind in "biu":
        return np.require(cells, np.int64, "A").view(np.uint64)
    if cells.dtype.kind == "f":
        # Zero has two patterns of bits, and NaN many.
        uniform = np.asarray(np.where(np.isnan(cells), np.nan, cells + 0.0), np.float64)
        return uniform.view(np.uint64)
    if cells.dtype.kind == "c":
        raise ValueError("Complex data not supported; pass the real and imaginary parts as columns")
    keys = np.empty(cells.shape, np.uint64, order="F")
    for column, position in enumerate(positions):
        first_rows: dict[Any, int] = {}
        try:
            rows = np.fromiter(
                map(first_rows.setdefault, cells[:, column].tolist(), count()), np.intp
            )
        except TypeError as error:
            name = table.schema.describe(position)
            raise TypeError(
                f"{name}: each argument must be a string or a number ({error})"
            ) from None
        alike, by_text = np.empty(len(rows), np.uint64), dict[str | None, int]()
        for value, row in first_rows.items():
            alike[row] = by_text.setdefault(_text(_plain(value)), row)
        keys[:, column] = alike[rows]
    return keys


def _series_keys(columns: list[pl.Series]) -> NDArray[np.uint64]:
    import polars as pl

    for column in columns:
        if (dtype := column.dtype).is_nested() or dtype.is_object():
            raise TypeError(f"column {column.name!r} holds {dtype}, not categories; leave it out")
    frame = pl.DataFrame([c.fill_nan(None) if c.dtype.is_float() else c for c in columns])
    # Among a million distinct values, two share a 64-bit hash once in 40 million tables.
    return frame.select(pl.all().hash()).to_numpy()
