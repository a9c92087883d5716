"""Files of every format as polars frames."""

import errno
import glob
import gzip
import io
import os
import re
import sys
import warnings
import zlib
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from tokenize import TokenError
from typing import IO

import numpy as np
import polars as pl

from covey import settings
from covey.table import cells, layout
from covey.table.options import FORMATS, MissingValues, ReadOptions, format_named
from covey.table.records import read_json
from covey.table.schema import listed

type PathLike = str | os.PathLike[str]

DELIMITED = ("csv", "tsv", "text", "metaneural")
MEMORY_PER_BYTE = 5
"""What it takes to read text, for each of its bytes."""
READ_IN_PARTS = "unpack it, split it into several files, or save it as Parquet or UTF-8 text"
_SIGNATURES = {
    "parquet": rb"PAR1[\x00-\x1f]",
    "arrow": rb"ARROW1\x00|\xff\xff\xff\xff",
    "excel": rb"PK\x03\x04|\xd0\xcf\x11\xe0",
    "npy": rb"\x93NUMPY",
    "arff": rb"(?i)(\s*%.*\n)*\s*@relation\s",
    "jsonl": rb'\s*\[?\s*\{\s*"',
}
_BINARY = ("parquet", "arrow", "excel", "npy")
_GZIP = b"\x1f\x8b"
_METANEURAL_UNKNOWN = -999
_BLOCK_BYTES = 2**22
_PACKING = 5
"""How much larger a gzipped file or a workbook is taken to be once unpacked."""
_DAMAGE = (
    *(ValueError, EOFError, OSError, zlib.error),
    *(pl.exceptions.PolarsError, pl.exceptions.PanicException),
)


def read(
    path: PathLike,
    *,
    format: str | None = None,
    separator: str | None = None,
    header: bool | None = None,
    sheet: str | int | None = None,
    encoding: str | None = None,
    decimal: str | None = None,
    missing_values: MissingValues | None = None,
) -> pl.DataFrame:
    """Read a table as people save it. Every option is found from the file unless given.

    Args:
        path: A file, a glob, a folder of parts, or `-` for standard input. It may be gzipped.
        format: `csv`, `tsv`, `text` (separated by whitespace), `parquet`, `arrow`, `jsonl`,
            `excel` (also `xls`, `xlsx`, `ods`), `arff`, `npy`, or `metaneural`: features, then
            `response` (−999 is unknown, and all 0 means there is none), then `id`.
        separator: The character between fields. A space stands for any run of whitespace.
        header: Whether the first row holds names. Without them, columns are `x1`, `x2`, …
        sheet: A sheet's name, or its position from 0.
        encoding: Needed for text that is not Unicode or Windows-1252.
        decimal: `.` or `,`; needed only where numbers such as `1.234` read both ways.
        missing_values: Further values that stand for a gap, such as `-200`: one, a list, or a
            dict of them by column.

    Raises:
        MemoryError: If the table would take more than `memory_limit`.

    Warns:
        UserWarning: If a stray word keeps a column of numbers as text. It names the cell.
    """
    options = ReadOptions(format, separator, header, sheet, encoding, decimal, missing_values)
    settings.start_run("").reserve(
        sum(memory_for(file, options) for file in files_of(path) if file.is_file()),
        f"reading {os.fspath(path)}",
        "give the path itself to covey.cluster or to an estimator that streams",
    )
    with reading_errors(path):
        frame = scan(path, options).collect()
    options.require_known(frame.columns)
    for column in frame:
        if column.dtype == pl.String and (stray := cells.find_stray(column)):
            warnings.warn(f"{stray}, so the column was read as text", stacklevel=2)
    return frame


def scan(path: PathLike, options: ReadOptions | None = None) -> pl.LazyFrame:
    """`read`, as a lazy frame. Parquet and Arrow files are read only when it is collected."""
    options = options or ReadOptions()
    parts = {}
    separator = None
    for file in files_of(path):
        with reading_errors(file):
            parts[file], separator = read_part(file, options)
            parts[file].collect_schema()  # so that a damaged file is the one named
    with reading_errors(path):
        frame = joined(parts)
        if separator is None:
            require_same_types(parts)
        if separator is not None:
            # After joining, so that all parts agree on each column's type.
            table = cells.typed(frame.collect(), options, separator)
            frame = (_metaneural(table) if options.format == "metaneural" else table).lazy()
        return with_gaps(frame, options)


def memory_for(file: Path, options: ReadOptions) -> int:
    """About how many bytes it takes to read all of a regular file."""
    kind, size = kind_of_file(file, options), file.stat().st_size
    if kind in ("parquet", "arrow"):
        with reading_errors(file):
            query = read_part(file, options)[0]
            return height_of(query) * row_bytes(query.collect_schema().dtypes())
    if kind in ("npy", "stream"):
        return 2 * size
    return size * MEMORY_PER_BYTE * (_PACKING if kind in ("gzip", "excel") else 1)


def height_of(query: pl.LazyFrame) -> int:
    """The number of rows, found without holding them."""
    return int(query.select(pl.len()).collect(engine="streaming").item())


def row_bytes(dtypes: Iterable[pl.DataType]) -> int:
    """About what a row of these types takes in a frame."""
    return sum(8 if dtype.is_numeric() else 24 for dtype in dtypes)


def with_gaps(frame: pl.LazyFrame, options: ReadOptions) -> pl.LazyFrame:
    """`frame` with nulls for the values that the user calls missing."""
    if not options.missing_values:
        return frame
    return frame.with_columns(
        cells.without_markers(pl.nth(i), dtype, options.markers(name))
        for i, (name, dtype) in enumerate(frame.collect_schema().items())
    )


@contextmanager
def reading_errors(path: PathLike) -> Iterator[None]:
    """Turn a library's complaint about a file into a `ValueError` that names the file."""
    try:
        yield
    except _DAMAGE as error:
        # Polars and gzip report some damage as an OSError, which then has no number.
        if getattr(error, "errno", None) or str(error).startswith("cannot read "):
            raise
        is_panic = isinstance(error, pl.exceptions.PanicException)
        reason = "it is damaged" if is_panic else str(error).partition("\n")[0]
        raise ValueError(f"cannot read {os.fspath(path)}: {reason}") from error


def files_of(path: PathLike) -> list[Path]:
    """The files that a path, folder or glob stands for, in the order of their numbers."""
    named = Path(path).expanduser()
    if os.fspath(path) == "-" or (named.exists() and not named.is_dir()):
        return [named]
    if named.is_dir():
        # Writers of parts leave markers such as _SUCCESS and .crc beside them.
        below = (file.relative_to(named) for file in named.rglob("*"))
        found = [named / f for f in below if not any(p[0] in "._" for p in f.parts)]
    else:
        found = [Path(name) for name in glob.glob(str(named), recursive=True)]  # noqa: PTH207
    files = [file for file in found if file.is_file()]
    if not files:
        reason = "No files in folder" if named.is_dir() else os.strerror(errno.ENOENT)
        raise FileNotFoundError(errno.ENOENT, reason, os.fspath(path))
    return sorted(files, key=lambda file: re.sub(r"\d+", lambda n: n[0].zfill(20), str(file)))


def read_part(file: Path, options: ReadOptions) -> tuple[pl.LazyFrame, str | None]:
    """One file's table and, if its cells have yet to be typed, its separator."""
    source: Path | bytes = file
    if str(file) == "-":
        source = _drained(sys.stdin.buffer, "standard input")
    elif not file.is_file():
        with file.open("rb") as pipe:  # which can be read only once
            source = _drained(pipe, str(file))
    if _start(source).startswith(_GZIP):
        with gzip.open(io.BytesIO(source) if isinstance(source, bytes) else source) as packed:
            source = _drained(packed, str(file))
    kind = _format_of(file, _start(source), options.format)
    if kind == "parquet":
        return pl.scan_parquet(source, glob=False).with_columns(_partition(file, source)), None
    if kind == "arrow" and _start(source).startswith(b"ARROW1"):
        return pl.scan_ipc(source, glob=False), None
    if not _start(source).strip():
        raise ValueError("the file is empty")
    if kind in DELIMITED:
        from covey.table.delimited import read_cells

        table, separator = read_cells(source, replace(options, format=kind))
        return layout.without_total(table).lazy(), separator
    return _read_typed(_content(source), kind, options).lazy(), None


def _drained(stream: IO[bytes] | gzip.GzipFile, name: str) -> bytes:
    """All of a stream of unknown length, unless it outgrows the memory."""
    content = io.BytesIO()
    with settings.with_leeway():
        run = settings.start_run("")
    while content.write(stream.read(_BLOCK_BYTES)):
        purpose = f"the start alone of {name}, which is read whole,"
        run.reserve(MEMORY_PER_BYTE * content.tell(), purpose, READ_IN_PARTS)
    return content.getvalue()


def mapped_array(file: Path) -> np.ndarray:
    """The array in a `.npy` file, of which nothing is read yet."""
    with _npy_errors():
        array: np.ndarray = np.atleast_1d(np.load(file, mmap_mode="r"))
    return array


@contextmanager
def _npy_errors() -> Iterator[None]:
    try:
        yield
    except SyntaxError, TokenError, TypeError, OverflowError, MemoryError:
        # The header is Python source, and the size that it claims is allocated on trust.
        raise ValueError("its header is damaged") from None


def _read_typed(raw: bytes, kind: str, options: ReadOptions) -> pl.DataFrame:
    from covey.table.delimited import as_utf8

    match kind:
        case "arrow":
            return pl.read_ipc_stream(raw)
        case "npy":
            with _npy_errors():
                array = np.load(io.BytesIO(raw), allow_pickle=False)
            return from_array(array)
        case "excel":
            from covey.table.workbook import read_workbook

            return read_workbook(raw, options)
        case "arff":
            from covey.table.weka import read_arff

            return read_arff(str(as_utf8(raw, options.encoding), "utf-8"))
        case _:
            return read_json(as_utf8(raw, options.encoding)[:])


def from_array(array: np.ndarray) -> pl.DataFrame:
    """An array as a frame, with columns `x1`, `x2`, … unless it has named fields."""
    array = array.astype(array.dtype.newbyteorder("="), copy=False)
    if array.dtype.names:
        return pl.DataFrame({name: array[name] for name in array.dtype.names})
    if array.ndim not in (1, 2) or array.dtype.kind == "c":
        raise ValueError(
            f"expected rows and columns of real values, not {array.dtype}{array.shape}"
        )
    columns = [array] if array.ndim == 1 else _columns_of(array)
    cells = (column.tolist() if column.dtype == object else column for column in columns)
    # A list, because polars would take a generator for rows, a thousand at a time.
    return pl.DataFrame(
        [pl.Series(f"x{i}", c, strict=False, nan_to_null=True) for i, c in enumerate(cells, 1)]
    )


def _columns_of(array: np.ndarray) -> np.ndarray:
    """The transpose, made a block at a time: a column alone would read every cache line."""
    if array.flags.f_contiguous:
        return array.T
    columns, step = np.empty(array.shape[::-1], array.dtype), 2**17 // array.shape[1] + 1
    for start in range(0, len(array), step):
        columns[:, start : start + step] = array[start : start + step].T
    return columns


def _start(source: Path | bytes) -> bytes:
    if isinstance(source, bytes):
        return source[: 2**16]
    with source.open("rb") as stream:
        return stream.read(2**16)


def _content(source: Path | bytes) -> bytes:
    return source if isinstance(source, bytes) else source.read_bytes()


def kind_of_file(file: Path, options: ReadOptions) -> str:
    """The format of a regular file, or `gzip` or `stream` for one that is read only in order."""
    start = _start(file)
    kind = "gzip" if start.startswith(_GZIP) else _format_of(file, start, options.format)
    return "stream" if kind == "arrow" and not start.startswith(b"ARROW1") else kind


def _format_of(file: Path, start: bytes, given: str | None) -> str:
    # A model remembers its format, and must still read a later file that is plainly another.
    for kind, signature in _SIGNATURES.items():
        if re.match(signature, start) and (given is None or kind in _BINARY):
            return kind
    if given is not None and (given not in _BINARY or file.suffix.lower() != ".csv"):
        return given
    kind = format_named(Path(file.name.lower().removesuffix(".gz")).suffix)
    # Exports call text of any dialect .csv, .tsv or even .xls.
    is_text = kind not in FORMATS or kind in DELIMITED or file.suffix.lower() == ".xls"
    return "csv" if is_text else kind


def _partition(file: Path, source: Path | bytes) -> list[pl.Expr]:
    """The columns that folders such as `year=2024` stand for, in a partitioned data set."""
    keys = [part.partition("=")[0] for part in file.parent.parts if "=" in part]
    if not keys or isinstance(source, bytes):
        return []
    stored = pl.read_parquet_schema(file)
    values = pl.scan_parquet(file, glob=False, hive_partitioning=True).head(1).collect()
    return [pl.lit(c).first() for c in values if c.name in keys and c.name not in stored]


def joined(parts: Mapping[Path, pl.LazyFrame]) -> pl.LazyFrame:
    """One table from those of several files."""
    require_same_columns({file: part.collect_schema() for file, part in parts.items()})
    frames = list(parts.values())
    return frames[0] if len(frames) == 1 else pl.concat(frames, how="diagonal_relaxed")


def require_same_columns(columns: Mapping[Path, Collection[str]]) -> None:
    """Refuse files that are not parts of one table."""
    first, names = next(iter(columns.items()))
    if not names:
        raise ValueError("it holds no table")
    for file, others in columns.items():
        if odd := set(names) ^ set(others):
            raise ValueError(f"only one of {first} and {file} has {listed(sorted(odd))}")


def require_same_types(parts: Mapping[Path, pl.LazyFrame]) -> None:
    """Refuse typed files in which a column is numbers here and something else there."""
    seen: dict[str, tuple[Path, pl.DataType]] = {}
    for file, part in parts.items():
        for name, dtype in part.collect_schema().items():
            if dtype != pl.Null:
                first, known = seen.setdefault(name, (file, dtype))
                if dtype.is_numeric() != known.is_numeric():
                    raise ValueError(
                        f"column {name!r} is {known} in {first}, but {dtype} in {file}"
                    )


def conformed(part: pl.LazyFrame, schema: pl.Schema) -> pl.LazyFrame:
    """One part of a table, with the columns of the whole in their order and of their types."""
    own = part.collect_schema()
    if own == schema:
        return part
    cells = {name: pl.nth(i) for i, name in enumerate(own)}
    return part.select(
        cells.get(name, pl.repeat(None, pl.len())).cast(dtype, strict=False).alias(name)
        for name, dtype in schema.items()
    )


def _metaneural(table: pl.DataFrame) -> pl.DataFrame:
    if table.width < 3:
        raise ValueError(f"a MetaNeural file has at least 3 columns, and this has {table.width}")
    table.columns = [*table.columns[:-2], "response", "id"]
    response = table["response"]
    if not response.dtype.is_numeric():
        return table
    unknown = (response == _METANEURAL_UNKNOWN) | (response == 0).all()
    return table.with_columns(cells.nulled(response, unknown))
