"""Users' names and values, and our numbers, as plain text for a terminal, a plot or a page."""

import math
import unicodedata
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import polars as pl


def printable(value: object, most: int | None = None) -> str:
    """`value` on one line, with control characters spelled out, cut to `most` characters."""
    text = str(value)
    if not text.isprintable():
        text = "".join(repr(c)[1:-1] if _is_control(c) else c for c in text)
    return text if most is None or len(text) <= most else text[: most - 1] + "…"


def figure(value: float | None, digits: int = 3) -> str:
    """A number to about `digits` significant digits, without an exponent where one can read it.

    >>> figure(42001.75), figure(0.012345), figure(2.0)
    ('42,002', '0.0123', '2')
    """
    if value is None or math.isnan(value):
        return ""
    if value == 0 or not 1e-4 <= abs(value) < 1e15:
        return f"{value + 0:.{digits}g}"
    decimals = max(digits - 1 - math.floor(math.log10(abs(value))), 0)
    text = f"{value:{',' if abs(value) >= 10_000 else ''}.{decimals}f}"  # a year has no comma
    return text.rstrip("0").rstrip(".") if decimals else text


def percent(share: float) -> str:
    """A share as a percentage, which is 0% or 100% only if it is.

    >>> percent(0.5), percent(0.004), percent(0.9999)
    ('50%', '0.4%', '>99%')
    """
    if math.isnan(share):
        return ""
    if 1e-6 < share < 0.0095:
        return f"{share:.1%}" if share >= 0.0005 else "<0.1%"
    return ">99%" if 0.995 <= share < 1 - 1e-6 else f"{share:.0%}"


def counted(count: int, noun: str) -> str:
    """`1 row` or `2,000 rows`."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def aligned(header: Sequence[str], rows: Iterable[Sequence[object]], right: str = "") -> str:
    """A table of `printable` cells. A `>` in `right` aligns the column at that position right."""
    from rich.cells import cell_len

    table = [[printable(cell) for cell in row] for row in (header, *rows)]
    widths = [max(map(cell_len, column)) for column in zip(*table, strict=True)]
    lines = []
    for row in table:
        cells = []
        for i, cell in enumerate(row):
            padding = " " * (widths[i] - cell_len(cell))
            cells.append(padding + cell if right[i : i + 1] == ">" else cell + padding)
        lines.append("  ".join(cells).rstrip())
    return "\n".join(lines)


def printed(table: pl.DataFrame, most: int = 50) -> str:
    """The first rows of a frame as `aligned` text."""

    def cell(value: object) -> str:
        return figure(value) if value is None or isinstance(value, float) else printable(value, 40)

    rows = ([cell(value) for value in row] for row in table.head(most).iter_rows())
    right = "".join(">" if dtype.is_numeric() else " " for dtype in table.dtypes)
    more = table.height - most
    return aligned(table.columns, rows, right) + f"\nand {more:,} more" * (more > 0)


def _is_control(character: str) -> bool:
    overrides_direction = "\u202a" <= character <= "\u202e" or "\u2066" <= character <= "\u2069"
    return overrides_direction or unicodedata.category(character) in ("Cc", "Cs", "Zl", "Zp")
