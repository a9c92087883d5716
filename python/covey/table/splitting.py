"""Laying out the parts of a large file, folder, query or Dask collection."""

import math
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from covey import settings
from covey.table import chunks, reading
from covey.table.frames import has_names, to_frame
from covey.table.intake import TableLike, is_collection, is_pipe
from covey.table.options import ReadOptions
from covey.table.parts import Held, Part, Partition, Parts, Slice, part_rows, stamp_of

_SMALL_CELLS = 2**22
_SKIPS = re.compile(r"(Parquet|Ipc) SCAN (.*\n)+?\s*SLICE: Positive \{ offset: 7, len: 13 \}")


def split(table: TableLike, options: ReadOptions | None = None) -> Parts | None:
    """`table` in parts; `None` if it is in memory, or is better read all at once."""
    options = options or ReadOptions()
    if isinstance(table, str | os.PathLike):
        return _of_files(table, options)
    if isinstance(table, pl.LazyFrame):
        return _of_query(reading.with_gaps(table, options))
    return _of_collection(table, options) if is_collection(table) else None


def can_skip(query: pl.LazyFrame) -> bool:
    """Whether polars reads a slice of `query` straight from files, as it does if rows stay put."""
    return bool(_SKIPS.search(query.slice(7, 13).explain()))


def _unless_small(parts: Parts) -> Parts | None:
    is_small = parts.height * len(parts.schema) <= _SMALL_CELLS and can_hold(parts, parts.schema)
    return None if is_small and not parts.workers else parts


def can_hold(parts: Parts, names: Iterable[str]) -> bool:
    """Whether the named columns fit in memory, with room for what a fit makes of them."""
    return parts.fits(2.5 * parts.row_bytes(names) + 40)


def _ranges(height: int, width: int) -> Iterator[tuple[int, int]]:
    # Equal steps, since Parquet decodes whole pages even for a short range.
    step = math.ceil(height / math.ceil(height / part_rows(width))) if height else 1
    return ((start, min(step, height - start)) for start in range(0, height, step))


def _of_files(path: reading.PathLike, options: ReadOptions) -> Parts | None:
    files = reading.files_of(path)
    if is_pipe(path):
        return None
    files = [file.absolute() for file in files]
    stamps = {file: stamp_of(file) for file in files}
    kinds = {reading.kind_of_file(file, options) for file in files}
    if kinds <= {"parquet", "arrow"}:
        parts = _unless_small(_of_columnar(files, options))
    elif kinds == {"npy"} and len(files) == 1:
        parts = _unless_small(_of_npy(files[0], options))
    else:
        parts = chunks.split(files, options)
    return parts and replace(parts, stamps=stamps)


def _of_columnar(files: Sequence[Path], options: ReadOptions) -> Parts:
    queries, heights = {}, {}
    for file in files:
        with reading.reading_errors(file):
            queries[file] = reading.read_part(file, options)[0]
            heights[file] = reading.height_of(queries[file])
    with reading.reading_errors(files[0].parent):
        reading.require_same_types(queries)
        schema = reading.joined(queries).collect_schema()
    parts: list[Part] = []
    for file, query in queries.items():
        query = reading.with_gaps(reading.conformed(query, schema), options)
        parts += [Slice(query, *rows, file) for rows in _ranges(heights[file], len(schema))]
    return Parts(parts, schema, sum(heights.values()))


@dataclass(frozen=True)
class _ArrayRows:
    file: Path
    start: int
    rows: int
    options: ReadOptions

    def read(self) -> pl.LazyFrame:
        cells = reading.mapped_array(self.file)[self.start : self.start + self.rows]
        return reading.with_gaps(reading.from_array(np.array(cells)).lazy(), self.options)

    def load(self, names: Sequence[str]) -> pl.DataFrame:
        return to_frame(self.read(), names)


def _of_npy(file: Path, options: ReadOptions) -> Parts:
    with reading.reading_errors(file):
        height = len(reading.mapped_array(file))
        schema = _ArrayRows(file, 0, 0, options).read().collect_schema()
    parts = [_ArrayRows(file, *rows, options) for rows in _ranges(height, len(schema))]
    return Parts(parts, schema, height)


@dataclass(frozen=True)
class _Batches:
    """A query that must run from its start for each pass."""

    query: pl.LazyFrame
    rows: int

    def __iter__(self) -> Iterator[Part]:
        return map(Held, self.query.collect_batches(chunk_size=self.rows))


def _of_query(query: pl.LazyFrame) -> Parts | None:
    schema, height = query.collect_schema(), reading.height_of(query)
    if can_skip(query):
        slices = [Slice(query, *rows) for rows in _ranges(height, len(schema))]
        return _unless_small(Parts(slices, schema, height))
    parts = Parts(_Batches(query, part_rows(len(schema))), schema, height, travels=False)
    # Once only, if at all possible: a query may be slow, and give its rows in another order.
    return None if can_hold(parts, schema) else parts


def _of_collection(table: Any, options: ReadOptions) -> Parts:
    import dask

    workers = settings.workers()
    if hasattr(table, "map_partitions"):
        empty, pieces = table.head(0, compute=False)._meta, table.to_delayed()
    else:
        if table.ndim != 2:
            raise ValueError(f"expected a 2-D table of rows and columns, not shape {table.shape}")
        empty, pieces = np.empty((0, table.shape[1]), table.dtype), table.rechunk({1: -1})
        pieces = pieces.to_delayed().ravel().tolist()
    if isinstance(empty, np.ndarray) and not np.isnan(table.shape[0]):
        heights = table.chunks[0]
    else:
        counts = [dask.delayed(len)(piece) for piece in pieces]
        heights = dask.compute(*counts, scheduler=workers and workers.client)
    schema = _as_frame(empty).schema
    schema = pl.Schema(
        {n: pl.String if t in (pl.Null, pl.Object) else t for n, t in schema.items()}
    )
    hold = dask.delayed(_Holder(schema, options), name="covey-part", traverse=False)
    parts = [Partition(hold(piece), rows) for piece, rows in zip(pieces, heights, strict=True)]
    is_named = not isinstance(empty, np.ndarray) and has_names(empty)
    return Parts([part for part in parts if part.rows], schema, sum(heights), is_named=is_named)


def _as_frame(piece: Any) -> pl.DataFrame:
    return reading.from_array(piece) if isinstance(piece, np.ndarray) else to_frame(piece)


@dataclass(frozen=True)
class _Holder:
    schema: pl.Schema
    options: ReadOptions

    def __call__(self, piece: Any) -> Part:
        query = reading.conformed(_as_frame(piece).lazy(), self.schema)
        return Held(reading.with_gaps(query, self.options).collect())
