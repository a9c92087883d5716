"""Text files too large to read at once, as ranges of lines that agree on each column's type."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import BinaryIO, NamedTuple

import polars as pl

from covey import settings
from covey.table import cells, layout, reading
from covey.table.delimited import HEAD_BYTES, Dialect, as_utf8
from covey.table.frames import to_frame
from covey.table.options import ReadOptions
from covey.table.parts import Part, Parts
from covey.table.records import read_json

CHUNK_BYTES = 2**23
_LONGEST_ROW = 2**20


@dataclass(frozen=True)
class Chunk:
    """A `span` of the bytes of a file, or all of it. The `schema` is that of all the chunks."""

    file: Path
    options: ReadOptions
    span: tuple[int, int] | None = None
    dialect: Dialect | None = None
    schema: pl.Schema | None = None
    rows: int = 0
    is_called_total: bool = False

    def read(self) -> tuple[pl.DataFrame, dict[str, str]]:
        """The rows, and the decimal mark of each column that shows one."""
        text = [name for name, dtype in (self.schema or {}).items() if dtype == pl.String]
        unparsed = replace(self.options, verbatim=(*self.options.verbatim, *text))
        start, end = self.span or (0, 0)
        with reading.reading_errors(f"{self.file}" + f" from byte {start:,}" * bool(start)):
            if self.span is None:
                query, separator = reading.read_part(self.file, unparsed)
                frame = query.collect()
            else:
                with self.file.open("rb") as stream:
                    stream.seek(start)
                    lines = as_utf8(stream.read(end - start), self.options.encoding)[:]
                if self.dialect is None:
                    return read_json(lines), {}
                frame, separator = self.dialect.read(lines, lines, unparsed), self.dialect.separator
            if separator is None:
                return frame, {}
            return cells.typed_with_marks(frame, self.options, separator, text)

    def load(self, names: Sequence[str]) -> pl.DataFrame:
        query = reading.conformed(self.read()[0].lazy(), self.schema or pl.Schema())
        return to_frame(reading.with_gaps(query, self.options), names)


class _Found(NamedTuple):
    """What one chunk holds. A column of nothing but gaps has no type."""

    rows: int
    types: dict[str, pl.DataType | None]
    marks: dict[str, str]
    sums: dict[str, float]


def split(files: Sequence[Path], options: ReadOptions) -> Parts | None:
    """The files in chunks, which takes one pass; `None` if they can be read at once."""
    needs = [reading.memory_for(file, options) for file in files]
    is_small = sum(needs) <= settings.memory_budget()
    if (is_small and not settings.workers()) or options.format == "metaneural":
        return None
    chunks: list[Chunk] = []
    nameless: set[str] = set()
    for file, need in zip(files, needs, strict=True):
        with reading.reading_errors(file):
            found = _chunks_of(file, options, nameless)
        if found[0].span is None and need > reading.MEMORY_PER_BYTE * CHUNK_BYTES:
            purpose = f"{file}, which is read whole,"
            settings.start_run("").reserve(need, purpose, reading.READ_IN_PARTS)
        chunks += found
    each_once = Parts([replace(chunk, rows=1) for chunk in chunks], pl.Schema(), len(chunks))
    surveyed = list(zip(chunks, each_once.run(lambda *_: _survey), strict=True))
    surveyed = [pair for pair in surveyed if not _is_total(*pair, surveyed)]
    schema = _agreed(surveyed, nameless)
    parts = [replace(chunk, schema=schema, rows=it.rows) for chunk, it in surveyed if it.rows]
    return Parts(parts, schema, sum(part.rows for part in parts))


def _is_total(chunk: Chunk, found: _Found, surveyed: Sequence[tuple[Chunk, _Found]]) -> bool:
    if not chunk.is_called_total:
        return False
    above = [it.sums for other, it in surveyed if other.file == chunk.file and other is not chunk]
    return any(
        layout.adds_up(sum(sums.get(name, 0) for sums in above), total)
        for name, total in found.sums.items()
    )


def _chunks_of(file: Path, options: ReadOptions, nameless: set[str]) -> list[Chunk]:
    """Also adds to `nameless` the names that are made up for columns without one."""
    kind = reading.kind_of_file(file, options)
    with file.open("rb") as stream:
        head = stream.read(HEAD_BYTES) + stream.readline(_LONGEST_ROW)
        has_lines = head.count(b"\n") > 1 and head.count(b"\0") < len(head) / 10
        is_lines_of_json = kind == "jsonl" and head.lstrip().startswith(b"{")
        if file.stat().st_size <= CHUNK_BYTES or not (
            has_lines and (is_lines_of_json or kind in reading.DELIMITED)
        ):
            return [Chunk(file, options)]
        cuts = list(_cuts(stream, quoted=not is_lines_of_json))
    if is_lines_of_json:
        return [Chunk(file, options, span) for span in pairwise(cuts)]
    dialect = Dialect.of(as_utf8(head, options.encoding), replace(options, format=kind))
    # Named at once, because a chunk would drop a nameless column that it has no value for.
    names = layout.named(pl.DataFrame([[0]] * dialect.width), dialect.header).columns
    nameless.update(set(names) - set(dialect.header or ()))
    first = replace(dialect, header=names)
    later, total = replace(first, skip=0), _start_of_total(file, dialect.separator)
    if total:
        cuts = [*(cut for cut in cuts if cut < total), total, cuts[-1]]
    return [
        Chunk(file, options, span, later if span[0] else first, is_called_total=span[0] == total)
        for span in pairwise(cuts)
    ]


def _start_of_total(file: Path, separator: str) -> int | None:
    """Where the last row starts, if it is called a total."""
    with file.open("rb") as stream:
        start = stream.seek(max(file.stat().st_size - HEAD_BYTES, 0))
        above, _, line = stream.read().rstrip(b"\r\n " + separator.encode()).rpartition(b"\n")
    row = [cell.strip('" ') for cell in line.decode(errors="replace").split(separator)]
    is_whole_row = above and not line.count(b'"') % 2
    return start + len(above) + 1 if is_whole_row and layout.is_called_total(row) else None


def _cuts(stream: BinaryIO, quoted: bool) -> Iterator[int]:
    """The start, the end, and between them ends of lines that lie outside quotes."""
    yield stream.seek(0)
    while block := stream.read(CHUNK_BYTES) + stream.readline():
        first = stream.tell()
        quotes = block.count(b'"') if quoted else 0
        while quotes % 2 and stream.tell() - first < _LONGEST_ROW and (line := stream.readline()):
            quotes += line.count(b'"')
        # A quote that is never closed is a mere sign for inches.
        yield stream.seek(first, os.SEEK_SET) if quotes % 2 else stream.tell()


def _survey(chunk: Part) -> _Found:
    assert isinstance(chunk, Chunk)
    frame, marks = chunk.read()
    types = {column.name: None if _is_blank(column) else column.dtype for column in frame}
    sums = {c.name: float(c.cast(pl.Float64).sum()) for c in frame if c.dtype.is_numeric()}
    return _Found(frame.height, types, marks, sums)


def _is_blank(column: pl.Series) -> bool:
    values = column.alias("").drop_nulls()
    if values.dtype != pl.String:
        return values.is_empty()
    parts = (values.head(100), values)
    return all(part.str.to_lowercase().is_in(cells.NUMBER_GAPS).all() for part in parts)


def _agreed(surveyed: Sequence[tuple[Chunk, _Found]], nameless: set[str]) -> pl.Schema:
    names: dict[Path, dict[str, None]] = {}
    for chunk, found in surveyed:
        names.setdefault(chunk.file, {}).update(dict.fromkeys(found.types))
    reading.require_same_columns(names)
    schema = pl.Schema()
    for name in next(iter(names.values())):
        if len({found.marks[name] for _, found in surveyed if name in found.marks}) > 1:
            raise ValueError(
                f"column {name!r} has decimal points in some rows and decimal commas in others; "
                "pass decimal='.' or decimal=',' (--decimal)"
            )
        types = {dtype for _, found in surveyed if (dtype := found.types.get(name))}
        if len(types) > 1 and not all(dtype.is_numeric() or dtype.is_nested() for dtype in types):
            schema[name] = pl.String
        elif types:
            empties = map(partial(pl.DataFrame, None), ({name: dtype} for dtype in types))
            schema[name] = pl.concat(empties, how="vertical_relaxed").dtypes[0]
        elif name not in nameless:
            schema[name] = pl.String
    return schema
