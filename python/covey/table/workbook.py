"""A table on a sheet of an Excel or OpenDocument workbook."""

import io
import re
import zipfile

import fastexcel
import polars as pl

from covey import settings
from covey.table.cells import typed
from covey.table.delimited import trimmed
from covey.table.layout import HEAD_ROWS, find_layout, named, without_total
from covey.table.options import ReadOptions
from covey.table.schema import listed

_COVER_ROWS = 10
_MEMORY_PER_CELL = 64
_DIMENSION = re.compile(rb'<dimension ref="[A-Z]+\d+:([A-Z]{1,3})(\d+)"')
_FILLED_CELL = re.compile(rb'<c r="([A-Z]{1,3})(\d+)"[^<>/]*>')
_TIMESTAMP = r"^\d{4}-\d\d-\d\d \d\d:\d\d:\d\d(\.\d+)?$"


def read_workbook(raw: bytes, options: ReadOptions) -> pl.DataFrame:
    """The table on the sheet that `options` name, or on the first that holds one."""
    try:
        if raw.startswith(b"PK"):
            _require_room(raw)
        book = fastexcel.read_excel(raw)
        sheet = _choose_sheet(book, options.sheet)
        text = sheet.to_polars()
        # As text, a number is rounded to nine decimals.
        exact = book.load_sheet(sheet.name, header_row=None, dtypes="float").to_polars()
    except (fastexcel.FastExcelError, zipfile.BadZipFile, RuntimeError) as error:
        raise ValueError(f"it is no readable workbook: {str(error).splitlines()[0]}") from None
    text = text.select(trimmed(pl.all()))
    text = pl.DataFrame([_in_full(c, x) for c, x in zip(text, exact, strict=True)])
    layout = find_layout(text.head(HEAD_ROWS).fill_null("").rows(), options.header)
    frame = typed(without_total(named(text.slice(layout.first), layout.header)), options)
    return pl.DataFrame({name: _with_dates(c.alias("")) for name, c in frame.to_dict().items()})


def _require_room(raw: bytes) -> None:
    """The library holds every cell up to the last one, and ends the process if it cannot."""
    with settings.with_leeway():
        limit = settings.start_run("").memory_limit
    with zipfile.ZipFile(io.BytesIO(raw)) as archive:
        if sum(member.file_size for member in archive.infolist()) > limit:
            raise ValueError("it unpacks to more than memory_limit; save the sheet as CSV")
        for name in filter(re.compile(r"xl/worksheets/[^/]+\.xml").fullmatch, archive.namelist()):
            with archive.open(name) as sheet:
                # The declared extent is quick to find, but includes cells that are only formatted.
                if _area(_DIMENSION.findall(head := sheet.read(2**12))) * _MEMORY_PER_CELL <= limit:
                    continue
                filled = _FILLED_CELL.findall(head + sheet.read())
            if _area(filled) * _MEMORY_PER_CELL > limit:
                raise ValueError(
                    f"a sheet reaches cell {b''.join(filled[-1]).decode()}, which takes more than "
                    "memory_limit; delete any stray cells, or save the sheet as CSV"
                )


def _area(cells: list[tuple[bytes, bytes]]) -> int:
    """The number of cells from A1 to the farthest of some column letters and row numbers."""
    columns = (
        sum((letter - ord("@")) * 26**place for place, letter in enumerate(reversed(letters)))
        for letters in {letters for letters, _ in cells}
    )
    return max(columns, default=0) * max((int(row) for _, row in cells), default=0)


def _choose_sheet(book: fastexcel.ExcelReader, wanted: str | int | None) -> fastexcel.ExcelSheet:
    names = book.sheet_names
    if wanted is not None:
        if wanted not in names and not (str(wanted).isdecimal() and int(wanted) < len(names)):
            raise ValueError(f"it has no sheet {wanted!r}; it has {listed(names)}")
        names = [str(wanted) if wanted in names else names[int(wanted)]]
    small = []
    for name in names:
        sheet = book.load_sheet(name, header_row=None, dtypes="string")
        if sheet.height > _COVER_ROWS and sheet.visible == "visible":
            return sheet
        small.append(sheet)
    return max(small, key=lambda sheet: (sheet.visible == "visible", sheet.height * sheet.width))


def _in_full(text: pl.Series, exact: pl.Series) -> pl.Series:
    rounded = (text.cast(pl.Float64, strict=False) != exact).fill_null(False)
    return exact.cast(pl.String).zip_with(rounded, text)


def _with_dates(column: pl.Series) -> pl.Series:
    if column.dtype != pl.String or column.null_count() == len(column):
        return column
    if not column.str.contains(_TIMESTAMP).all():
        return column
    stamps = column.str.to_datetime("%Y-%m-%d %H:%M:%S%.f", strict=False)
    if stamps.null_count() > column.null_count():
        return column
    return stamps.dt.date() if (stamps.dt.truncate("1d") == stamps).all() else stamps
