"""Text files of separated values: sniff the head, then let polars read the rest."""

import codecs
import csv
import io
import mmap
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path
from statistics import median_high
from typing import NamedTuple

import chardet
import polars as pl

from covey.table.cells import GAPS
from covey.table.layout import HEAD_ROWS, Layout, Row, find_layout, is_remark, named
from covey.table.options import ReadOptions

type Bytes = bytes | mmap.mmap

HEAD_BYTES = 2**18
_SNIFFED_CHARACTERS = 20_000
_SEPARATORS = [",", ";", "\t", "|", " "]
_ENCODINGS = ["ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]
_SEPARATOR_LINE = re.compile(r'"?sep=(.)"?\r?\n')
_FIELD = r'"[^"]*"|\S+'
_PLAIN_NUMBER = re.compile(r"-?(0|[1-9]\d{0,17})(\.\d*)?([eE][-+]?\d+)?")
_SURELY_DECIMAL = re.compile(r"-?(0\.\d*|\d+\.(\d\d?|\d{4,}))([eE][-+]?\d+)?")


def as_utf8(raw: Bytes, encoding: str | None) -> Bytes:
    """The file's text in UTF-8: `raw` itself if it already is."""
    if encoding is None:
        # The stretch that tells most is the first one that is not plain ASCII.
        stretches = (raw[at : at + HEAD_BYTES] for at in range(0, len(raw), HEAD_BYTES))
        telling = next((part for part in stretches if not part.isascii()), raw[:HEAD_BYTES])
        found = chardet.detect(telling, max_bytes=HEAD_BYTES - 4, include_encodings=_ENCODINGS)
        encoding = found["encoding"]
    if encoding in ("ascii", "utf-8", None) and raw[:3] != codecs.BOM_UTF8:
        return raw
    try:
        return str(raw, encoding or "utf-8").removeprefix("\ufeff").encode()
    except UnicodeError as error:
        raise ValueError(f"it is not {encoding} text ({error}); pass its encoding") from None


def read_cells(source: Path | bytes, options: ReadOptions) -> tuple[pl.DataFrame, str]:
    """The table as trimmed text or, where that is safe, as numbers; and its separator."""
    raw: Bytes = source if isinstance(source, bytes) else _mapped(source)
    data = as_utf8(raw, options.encoding)
    if re.search(rb"\r[^\n]", start := data[:HEAD_BYTES]) and start.count(b"\n") < 2:
        data = data[:].replace(b"\r", b"\n")
    dialect = Dialect.of(data, options)
    return dialect.read(source if data is raw else data[:], data, options), dialect.separator


@dataclass(frozen=True)
class Dialect:
    """How a file's text is laid out, as its head shows.

    Attributes:
        skip: The number of lines above the first row of data.
        is_regular: Whether polars is likely to read it as people would.
        numbers: The columns that start as plain numbers, which polars can try to parse as it reads.
    """

    separator: str
    skip: int | None
    width: int
    header: Row | None
    is_regular: bool
    numbers: dict[int, _Plain]

    @classmethod
    def of(cls, data: Bytes, options: ReadOptions) -> Dialect:
        """From the start of UTF-8 text. `skip` is `None` if that has no row of data."""
        end = data.find(b"\n", HEAD_BYTES)
        head = data[: end if end > 0 else None].decode(errors="replace")
        if head.count("\0") > len(head) / 10 or "\ufffd" in head[:4096]:
            raise ValueError("it is not text, nor any other format that covey reads")
        separator = options.separator or {"tsv": "\t"}.get(options.format or "") or _sniff(head)
        lines, rows = _head_rows(head, separator)
        if _SEPARATOR_LINE.match(head):
            rows[0] = []
        layout = find_layout(rows, False if options.format == "metaneural" else options.header)
        body = [row for row in rows[layout.first :] if any(row) and not is_remark(row)]
        width, header = _shape(layout, body, separator, options)
        is_odd = f'{separator} "' in head or (separator == "\t" and _has_tab_runs(body))
        skip = lines[layout.first] if body else None
        return cls(separator, skip, width, header, not is_odd, _plain_numbers(body, options))

    def read(self, source: Path | bytes, data: Bytes, options: ReadOptions) -> pl.DataFrame:
        """The cells of `source`, whose text is `data`."""
        separator, skip, width = self.separator, self.skip, self.width
        if skip is None:
            return named(pl.DataFrame(schema=_text_schema(width)), self.header)
        if separator == " ":
            return named(_split_on_spaces(source, skip, width), self.header)
        cells = None
        if self.is_regular:
            read = partial(_read_with_polars, source, separator, skip, width)
            names = [*(self.header or ()), *[""] * (width + 1)]
            numbers = {
                i: plain
                for i, plain in self.numbers.items()
                if i < width and (names[i] or f"x{i + 1}") not in options.verbatim
            }
            cells = read(numbers)
            if numbers and (cells is None or _may_confuse_rows(cells, numbers)):
                cells = read({})
        if cells is None:
            cells = _read_row_by_row(data[:], separator, skip, width).select(trimmed(pl.all()))
        return named(cells, self.header)


def trimmed(text: pl.Expr) -> pl.Expr:
    """Text without its padding, and null where nothing is left."""
    return text.str.strip_chars().replace("", None)


def _mapped(file: Path) -> mmap.mmap:
    with file.open("rb") as stream:
        return mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ)


def _sniff(head: str) -> str:
    if declared := _SEPARATOR_LINE.match(head):
        return declared[1]
    lines = [line for line in head.splitlines()[:HEAD_ROWS] if line.strip()]
    # The later lines, because titles stand above the table.
    lines = lines[len(lines) // 2 if len(lines) > 20 else 0 :][:30]
    sample = "\n".join(line[: _SNIFFED_CHARACTERS // len(lines)] for line in lines)
    offered = [mark for mark in _SEPARATORS if 2 * sum(mark in s for s in lines) > len(lines)]
    is_ragged = len({len(re.findall(_FIELD, line)) for line in lines[len(lines) // 2 :]}) > 1
    if is_ragged or any(f"{mark} " in sample for mark in offered if mark != " "):
        offered = [mark for mark in offered if mark != " "]
    if len(offered) > 1:
        from clevercsv import Detector

        dialect = Detector().detect(sample.replace("\0", ""), delimiters=offered)
        if dialect and dialect.delimiter in offered:
            return str(dialect.delimiter)
    return offered[0] if offered else ","


def _records(text: str, separator: str) -> Iterator[tuple[int, list[str]]]:
    """Each row of trimmed cells, after the number of lines that come before it."""
    if separator == " ":
        for before, line in enumerate(text.split("\n")):
            remark = line.startswith("# ")
            yield before, [line] if remark else [c.strip('"') for c in re.findall(_FIELD, line)]
        return
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
    before = 0
    try:
        for row in reader:
            yield before, [cell.strip() for cell in row]
            before = reader.line_num
    except csv.Error as error:
        raise ValueError(f"line {before + 1} may have an unclosed quote: {error}") from None


def _head_rows(head: str, separator: str) -> tuple[list[int], list[Row]]:
    records = list(islice(_records(head, separator), HEAD_ROWS))
    return [before for before, _ in records], [row for _, row in records]


def _shape(
    layout: Layout, body: Sequence[Row], separator: str, options: ReadOptions
) -> tuple[int, Row | None]:
    """The number of fields in a row, and their names."""
    header = layout.header
    width = median_high(map(len, body)) if body else 0
    if header is None:
        pairs = all(len(row) <= 2 and "".join(row).lstrip("-").isdecimal() for row in body)
        if pairs and width == 2 and layout.first and separator == "," and not options.separator:
            raise ValueError(
                "it may hold one column with decimal commas, or two under a title; "
                "pass separator=';' or separator=','"
            )
        return width, None
    if width == len(header) + 1 and all(row[-1] for row in body):
        header = ["", *header]  # R writes no name above its row names
    return max(width, len(header)), header


def _has_tab_runs(body: Sequence[Row]) -> bool:
    return len(set(map(len, body))) > 1 and len({sum(map(bool, row)) for row in body}) == 1


class _Plain(NamedTuple):
    is_whole: bool
    gap: str


def _plain_numbers(body: Sequence[Row], options: ReadOptions) -> dict[int, _Plain]:
    found = {}
    for i, cells in enumerate(zip(*body, strict=False)):
        numbers = list(filter(_PLAIN_NUMBER.fullmatch, cells))
        words = {*cells} - {*numbers, ""}
        if len(words) > 1 or not numbers:
            continue
        if all(word.lower() in GAPS for word in words):
            is_whole = all(number.lstrip("-").isdecimal() for number in numbers)
            is_decimal = options.decimal != "," and any(map(_SURELY_DECIMAL.fullmatch, numbers))
            if is_whole or is_decimal:
                found[i] = _Plain(is_whole, min(words, default=""))
    return found


def _may_confuse_rows(cells: pl.DataFrame, numbers: dict[int, _Plain]) -> bool:
    """Whether a row that looks blank may be one of gap words, which is a row all the same."""
    has_words = any(plain.gap for plain in numbers.values())
    return has_words and cells.select(pl.all_horizontal(pl.all().is_null()).any()).item()


def _text_schema(width: int) -> dict[str, type[pl.DataType]]:
    return {str(i): pl.String for i in range(width)}


def _read_with_polars(
    source: Path | bytes, separator: str, skip: int, width: int, numbers: dict[int, _Plain]
) -> pl.DataFrame | None:
    """`None` if the quotes or the number of fields are irregular, or `numbers` are not plain."""

    def parsed(i: int) -> pl.Expr:
        cell = pl.nth(i)
        if i not in numbers:
            return trimmed(cell)
        if not numbers[i].is_whole:
            return cell.fill_nan(None)
        # Whole numbers come as text, so that the cast can be made to fail on a code such as 007.
        is_code = (cell < "1") & (cell != "0") & ~cell.str.starts_with("-")
        return pl.when(is_code).then(pl.lit("code")).otherwise(cell).cast(pl.Int64).alias(str(i))

    floats = {str(i): pl.Float64 for i, plain in numbers.items() if not plain.is_whole}
    try:
        cells = pl.scan_csv(
            source,
            has_header=False,
            separator=separator,
            skip_lines=skip,
            schema=_text_schema(width) | floats,
            null_values={str(i): plain.gap for i, plain in numbers.items() if plain.gap} or None,
            glob=False,
        )
        return cells.select(map(parsed, range(width))).collect()
    except pl.exceptions.PolarsError:
        return None


def _read_row_by_row(data: bytes, separator: str, skip: int, width: int) -> pl.DataFrame:
    rows = []
    # The sentinel ends up inside a cell if a quote is left open.
    for before, row in _records(data.decode() + "\n\0", separator):
        if before < skip or row in ([], ["\0"]) or is_remark(row):
            continue
        if any(row[width:]) and separator == "\t":
            row = [cell for cell in row if cell]  # a run of tabs that lines up the columns
        if any(row[width:]):
            raise _ragged(before + 1, len(row), width)
        if row[-1].endswith("\n\0"):
            raise ValueError(f"line {before + 1:,} opens a quote that is never closed")
        rows.append([*row[:width], *[""] * (width - len(row))])
    return pl.DataFrame(rows, schema=_text_schema(width), orient="row")


def _split_on_spaces(source: Path | bytes, skip: int, width: int) -> pl.DataFrame:
    line = pl.col("line")
    fields = (
        pl.scan_lines(source, name="line", glob=False, row_index_name="number", row_index_offset=1)
        .slice(skip)
        .filter(line.str.contains(r"\S") & ~line.str.contains("^(# |```)"))
        .with_columns(line.str.extract_all(_FIELD))
        .collect()
    )
    ragged = fields.filter(line.list.len() != width)
    if ragged.height:
        raise _ragged(ragged["number"][0], len(ragged["line"][0]), width)
    return fields.select(line.list.get(i).str.strip_chars('"').alias(str(i)) for i in range(width))


def _ragged(line: int, fields: int, width: int) -> ValueError:
    return ValueError(
        f"line {line:,} has {fields} fields where the table has {width}; "
        "quote values that hold the separator, or pass the right separator"
    )
