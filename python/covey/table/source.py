"""Any table as rows that can be gone through in batches, more than once."""

import os
import re
import unicodedata
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import cached_property

import numpy as np
import polars as pl

from covey.settings import progress_of
from covey.table.frames import has_names, to_frame
from covey.table.intake import TableLike, is_frame_like
from covey.table.options import ReadOptions
from covey.table.reading import from_array, reading_errors, scan, with_gaps
from covey.table.schema import require_columns

SAMPLE_ROWS = 2**17
_BATCH_CELLS = 2**20
_HELD_CELLS = 2**22


class Source:
    """A frame, array or file. A large Parquet or Arrow file is never held in memory whole.

    Attributes:
        options: How it was read.
        data: The table as it was given, to which results are added.
        lazy: The same with nulls for the user's missing values.
        is_named: Whether the columns came with names.
        sample_rows: About how many rows `sample` draws.
    """

    data: pl.DataFrame | pl.LazyFrame

    def __init__(self, table: TableLike, options: ReadOptions | None = None) -> None:
        self.options = options = options or ReadOptions()
        self.is_named, self.sample_rows = True, SAMPLE_ROWS
        self._path = table if isinstance(table, str | os.PathLike) else None
        if self._path is not None:
            self.data = scan(self._path, options)
        elif isinstance(table, pl.LazyFrame):
            self.data = table
        elif is_frame_like(table) or isinstance(table, dict):
            self.data = to_frame(table)
            self.is_named = has_names(table)
        else:
            self.data = from_array(_as_array(table))
            self.is_named = bool(getattr(getattr(table, "dtype", None), "names", None))
        self.lazy = self.data.lazy() if self._path else with_gaps(self.data.lazy(), options)
        self.schema = self.lazy.collect_schema()
        self._held: pl.DataFrame | None = None
        self._sample = pl.DataFrame()

    @cached_property
    def height(self) -> int:
        """The number of rows."""
        if self._held is not None:
            return self._held.height
        if self._path is None:
            # Once only: a query may be slow, and may give its rows in another order each time.
            self._held = self.lazy.collect()
            return self._held.height
        height: int = self._collect(self.lazy.select(pl.len())).item()
        if height * len(self.schema) <= _HELD_CELLS:
            self.hold()
        return height

    def hold(self) -> None:
        """Read the table into memory, if it is not there yet."""
        if self._path is not None and self._held is None:
            self.data = self._held = self._collect(self.lazy)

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

    def select(self, names: Sequence[str]) -> pl.LazyFrame:
        """The named columns, whatever characters the names hold."""
        position = {name: i for i, name in enumerate(self.schema)}
        rows = self.lazy if self._held is None else self._held.lazy()
        return rows.select(pl.nth([position[name] for name in names]))

    def column(self, name: str) -> pl.Series:
        """All of one column."""
        return self._collect(self.select([name])).to_series()

    def batches(self, names: Sequence[str]) -> Iterator[tuple[int, pl.DataFrame]]:
        """The named columns in order of rows: each batch after the index of its first row."""
        size = max(_BATCH_CELLS // max(len(names), 16), 2**12)
        if not self.height:
            return
        start = 0
        with self._errors(), progress_of("Reading", self.height) as advance:
            if self._held is None:
                batches: Iterable[pl.DataFrame] = self.select(names).collect_batches(
                    chunk_size=size
                )
            else:
                batches = to_frame(self._held, names).iter_slices(size)
            for batch in batches:
                yield start, batch
                start += batch.height
                advance(batch.height)

    def sample(self, names: Sequence[str]) -> pl.DataFrame:
        """The named columns of about `sample_rows` rows, which their content alone decides."""
        if self.height <= 1.5 * self.sample_rows:
            return self._collect(self.select(names))
        if not set(names) <= set(self._sample.columns):
            self._sample = self._draw(names)
        return to_frame(self._sample, names)

    def _draw(self, names: Sequence[str]) -> pl.DataFrame:
        hashes = np.empty(self.height, np.uint64)
        cut = np.uint64(2**64 * self.sample_rows // self.height)
        parts = []
        for start, batch in self.batches(names):
            hashed = hashes[start : start + batch.height] = batch.hash_rows().to_numpy()
            parts.append(batch[np.flatnonzero(hashed < cut)].rechunk())
        # Copies of a row are taken or left together, which would distort a table that has many.
        ranked, many = np.sort(hashes), min(self.height // 1000, self.sample_rows // 20)
        if (ranked[many:] == ranked[:-many]).any():
            taken = np.zeros(self.height, bool)
            taken[
                hashes.argsort()[np.arange(self.sample_rows) * self.height // self.sample_rows]
            ] = True
            parts = [b.filter(taken[at : at + b.height]) for at, b in self.batches(names)]
        return pl.concat(parts, rechunk=True)

    def _collect(self, query: pl.LazyFrame) -> pl.DataFrame:
        with self._errors():
            return query.collect()

    def _errors(self) -> AbstractContextManager[None]:
        return reading_errors(self._path) if self._path else nullcontext()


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
