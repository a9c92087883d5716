"""Any table as rows that can be gone through in batches, more than once."""

import os
import re
import unicodedata
from collections.abc import Collection, Iterator, Sequence
from functools import cached_property

import numpy as np
import polars as pl

from covey.settings import with_leeway
from covey.table import sampling
from covey.table.frames import has_names, to_frame
from covey.table.intake import TableLike, is_collection, is_frame_like
from covey.table.options import ReadOptions
from covey.table.parts import Parts
from covey.table.reading import from_array, reading_errors, scan, with_gaps
from covey.table.schema import require_columns
from covey.table.splitting import split

_SAMPLE_ROWS, _SAMPLE_CELLS, _FEWEST_SAMPLED = 2**17, 2**23, 2**12


class Source:
    """A frame, array, query or file. One that is large is never held in memory whole.

    Attributes:
        options: How it was read.
        data: The table as it was given, to which results are added.
        is_named: Whether the columns came with names.
        sample_rows: About how many rows `sample` draws.
    """

    data: pl.DataFrame | pl.LazyFrame
    _held: pl.DataFrame | None = None

    def __init__(self, table: TableLike, options: ReadOptions | None = None) -> None:
        self.options = options = options or ReadOptions()
        self.is_named = True
        is_path = isinstance(table, str | os.PathLike)
        if (is_path or is_collection(table)) and (parts := split(table, options)):
            self.parts, self.data, self.is_named = parts, parts.lazy(), parts.is_named
        elif is_path:
            with reading_errors(table):
                self.data = self._held = scan(table, options).collect()
        elif isinstance(table, pl.LazyFrame):
            self.data = table
        elif is_frame_like(table) or isinstance(table, dict):
            self.data = to_frame(table)
            self.is_named = has_names(table)
        else:
            self.data = from_array(_as_array(table))
            self.is_named = bool(getattr(getattr(table, "dtype", None), "names", None))
        self.schema = self.data.collect_schema()
        by_cells = max(_SAMPLE_CELLS // max(len(self.schema), 1), _FEWEST_SAMPLED)
        self.sample_rows = min(_SAMPLE_ROWS, by_cells)
        self._sample = pl.DataFrame()

    @cached_property
    def parts(self) -> Parts:
        """The rows, with nulls for the user's missing values. This is what first runs a query."""
        if self._held is None:
            if parts := split(self.data, self.options):
                return parts
            self._held = with_gaps(self.data.lazy(), self.options).collect()
        return Parts.of_frame(self._held)

    @property
    def height(self) -> int:
        """The number of rows."""
        return self.parts.height

    @property
    def is_held(self) -> bool:
        """Whether all rows are in memory."""
        return self.parts is not None and self._held is not None

    def frame(self, names: Sequence[str]) -> pl.DataFrame:
        """All rows of the named columns, whatever characters the names hold."""
        return to_frame(self._held, names) if self.is_held else self.parts.collect(names)

    def find(self, names: Sequence[str]) -> list[str]:
        """The columns that `names` stand for, allowing for letter case, spaces and underscores."""
        found = [self.match(name) or name for name in names]
        require_columns(found, self.schema.names())
        return found

    def match(self, name: str) -> str | None:
        """The one column that `name` stands for, if there is one."""
        if name in self.schema:
            return name
        alike = [other for other in self.schema if _loosely(other) == _loosely(name)]
        return alike[0] if len(alike) == 1 else None

    def column(self, name: str) -> pl.Series:
        """All of one column."""
        return self.frame([name]).to_series()

    def batches(self, names: Sequence[str]) -> Iterator[tuple[int, pl.DataFrame]]:
        """The named columns in order of rows: each batch after the index of its first row."""
        if self.is_held:
            return ((start, part.load(names)) for start, part in self.parts.placed())
        return self.parts.each(names, lambda start, batch: (start, batch), here=True)

    def sample(self, names: Sequence[str]) -> pl.DataFrame:
        """The named columns of about `sample_rows` rows, which their content alone decides."""
        if not set(names) <= set(self._sample.columns):
            if self.height > 1.5 * self.sample_rows:
                self._sample = sampling.draw(self.parts, names, self.sample_rows)
            else:
                with with_leeway():
                    self._sample = self.frame(names)
        return to_frame(self._sample, names)

    def forget_sample(self) -> None:
        """Free the rows that `sample` keeps for its next call."""
        self._sample = pl.DataFrame()


def exactly(name: str) -> pl.Expr:
    """`pl.col`, for any name: polars takes `*` and `^a$` for patterns."""
    is_pattern = name == "*" or (name.startswith("^") and name.endswith("$"))
    return pl.col(f"^{pl.escape_regex(name)}$" if is_pattern else name)


def unused_name(name: str, taken: Collection[str]) -> str:
    """`name`, or `name_2` and so on if it is taken."""
    options = (name, *(f"{name}_{n}" for n in range(2, len(taken) + 2)))
    return next(option for option in options if option not in taken)


def _loosely(name: str) -> str:
    return re.sub(r"[\s_]+", "", unicodedata.normalize("NFKC", name).casefold())


def _as_array(table: TableLike) -> np.ndarray:
    if hasattr(table, "toarray"):
        raise TypeError("sparse input is not supported; pass X.toarray()")
    if isinstance(table, np.ma.MaskedArray):
        return np.ma.filled(table.astype(np.float64), np.nan)
    try:
        array = np.asarray(table)
    except ValueError:
        raise ValueError("the rows of the table differ in length") from None
    if array.ndim == 0:
        raise TypeError(f"expected an array, a frame or a path, not {type(table).__name__}")
    # NumPy would turn the numbers among words into text.
    return np.asarray(table, dtype=object) if array.dtype.kind == "U" else array
