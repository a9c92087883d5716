"""Writing a table in the format that its extension names, whole or not at all."""

import os
import re
import sys
from pathlib import Path
from typing import BinaryIO, Literal

import polars as pl

from covey.atomic import replacing

_EXTENSIONS = {
    **dict.fromkeys((".csv", ".csv.gz"), "csv"),
    **dict.fromkeys((".tsv", ".tsv.gz", ".txt", ".txt.gz"), "tsv"),
    **dict.fromkeys((".parquet", ".pq"), "parquet"),
    **dict.fromkeys((".arrow", ".ipc", ".feather"), "arrow"),
    **dict.fromkeys((".jsonl", ".jsonl.gz", ".ndjson", ".ndjson.gz"), "jsonl"),
    ".json": "json",
    ".xlsx": "xlsx",
}
_SHEET_ROWS, _SHEET_COLUMNS, _CELL_CHARACTERS, _CELL_DIGITS = 1_048_575, 16_384, 32_767, 15


def output_format(path: str | os.PathLike[str]) -> str:
    """The format that `write` would use. Call it before long work, to refuse a bad name early."""
    name = os.fspath(path)
    if name == "-" or (Path(name).exists() and not Path(name).is_file() and not Path(name).suffix):
        return "csv"
    for extension, kind in _EXTENSIONS.items():
        if name.lower().endswith(extension):
            return kind
    raise ValueError(
        f"cannot tell which format to write from the name {name!r}; end it in .csv, .tsv, "
        ".parquet, .arrow, .jsonl, .json or .xlsx, or pass - for standard output"
    )


def write(table: pl.DataFrame | pl.LazyFrame, path: str | os.PathLike[str]) -> None:
    """Write `table` to `path`, batch by batch if it is lazy; `-` is CSV on standard output."""
    kind, name = output_format(path), os.fspath(path)
    try:
        if name == "-":
            sys.stdout.flush()
            _write_to(sys.stdout.buffer, table.lazy(), kind, "uncompressed")
            return
        with replacing(path, large=True) as stream:
            zipped = name.lower().endswith(".gz")
            _write_to(stream, table.lazy(), kind, "gzip" if zipped else "uncompressed")
    except OSError as error:
        # Polars gives the system's error as text only.
        if error.errno is None and (found := re.search(r"\(os error (\d+)\)", str(error))):
            raise OSError(int(found[1]), os.strerror(int(found[1])), name) from None
        raise
    except pl.exceptions.PolarsError as error:
        reason = str(error).partition("\n")[0]
        raise ValueError(f"cannot write {name}: {reason}") from error


def _write_to(
    stream: BinaryIO, table: pl.LazyFrame, kind: str, compression: Literal["gzip", "uncompressed"]
) -> None:
    match kind:
        case "parquet":
            table.sink_parquet(stream, compression="snappy")
        case "arrow":
            table.sink_ipc(stream)
        case "jsonl":
            table.sink_ndjson(stream, compression=compression, check_extension=False)
        case "json":
            stream.write(table.collect().write_json().encode())
        case "xlsx":
            _write_workbook(stream, _flattened(table).collect())
        case _:
            _flattened(table).sink_csv(
                stream,
                separator="\t" if kind == "tsv" else ",",
                compression=compression,
                check_extension=False,
            )


def _flattened(table: pl.LazyFrame) -> pl.LazyFrame:
    """`table` with text for the values that a cell cannot hold."""

    def as_text(column: pl.Expr, dtype: pl.DataType) -> pl.Expr:
        if dtype.is_nested():
            wrapped = pl.struct(column.alias("v")).struct.json_encode()
            text = wrapped.str.strip_prefix('{"v":').str.strip_suffix("}")
            return pl.when(column.is_not_null()).then(text)
        if dtype == pl.Duration:
            return column.dt.to_string("iso")
        return column.bin.encode("hex") if dtype == pl.Binary else column

    schema = table.collect_schema()
    return table.select(as_text(pl.nth(i), schema[n]).alias(n) for i, n in enumerate(schema))


def _write_workbook(stream: BinaryIO, table: pl.DataFrame) -> None:
    from xlsxwriter import Workbook

    if table.height > _SHEET_ROWS or table.width > _SHEET_COLUMNS:
        raise ValueError(
            f"a sheet holds {_SHEET_ROWS:,} rows of {_SHEET_COLUMNS:,} columns, and the table has "
            f"{table.height:,} of {table.width:,}; write .csv or .parquet"
        )
    cells = pl.DataFrame({column.name: _for_sheet(column) for column in table})
    settings = {
        "constant_memory": True,
        "nan_inf_to_errors": True,
        "remove_timezone": True,
        "default_date_format": "yyyy-mm-dd hh:mm:ss",
    }
    with Workbook(stream, settings) as book:
        sheet = book.add_worksheet()
        # Left to itself, the writer turns text such as =SUM(A1) into formulas and links.
        sheet.add_write_handler(str, lambda sheet, *cell: sheet.write_string(*cell))
        sheet.freeze_panes(1, 0)
        sheet.write_row(0, 0, cells.columns)
        for number, row in enumerate(cells.iter_rows(), 1):
            sheet.write_row(number, 0, row)


def _for_sheet(column: pl.Series) -> pl.Series:
    values = column.alias("")
    if values.dtype == pl.String and (values.str.len_chars() > _CELL_CHARACTERS).any():
        raise ValueError(
            f"column {column.name!r} has text longer than the {_CELL_CHARACTERS:,} characters "
            "that a cell holds; write .csv or .parquet"
        )
    if values.dtype.is_integer() and (values.cast(pl.Float64).abs() >= 10**_CELL_DIGITS).any():
        return values.cast(pl.String)
    return values
