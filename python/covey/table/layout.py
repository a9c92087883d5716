"""Where the table stands on a sheet or in a text file: below titles, above totals."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from statistics import median_high

import polars as pl

from covey.table.cells import NUMBER_GAPS, to_numbers

HEAD_ROWS = 200
"""How many rows `find_layout` wants to see."""

_NUMBER = re.compile(r"[-+−(]?[$€£¥]?[.,]?\d[\d.,'\s]*(e[-+]?\d+)?\s?[-)%€]?|[-+]?inf", re.I)
_TOTAL = re.compile(r"(grand )?totals?:?|sum|summe|gesamt|totale|totaal", re.I)
_REMARK = ("# ", "```")

Row = Sequence[str]


@dataclass(frozen=True)
class Layout:
    """The index of the first row of data, and the header's cells if there is a header."""

    first: int
    header: Row | None


def find_layout(rows: Sequence[Row], header: bool | None) -> Layout:
    """Find the table among the first `rows` of trimmed cells."""
    used = [i for i, row in enumerate(rows) if any(row) and not is_remark(row)]
    if not used:
        return Layout(len(rows), None)
    body = _Body([rows[i] for i in used[max(len(used) // 3, min(len(used) - 1, 1)) :]])
    start = used[0]
    for above, i in pairwise(used[:30]):
        if body.fits(rows[above]):
            break
        narrower = all(_filled(rows[j]) < _filled(rows[i]) for j in used if j < i)
        titled = body.is_title(rows[start], rows[start + 1])
        if titled or (narrower and body.is_named_by(rows[i], rows[above])):
            start = i
    if header is None:
        header = body.is_header(rows[start], [rows[i] for i in used if i > start])
    return Layout(start + 1, rows[start]) if header else Layout(start, None)


def is_remark(row: Row) -> bool:
    """Whether a row is a comment or a code fence."""
    return bool(row) and row[0].startswith(_REMARK) and not any(row[1:])


def named(cells: pl.DataFrame, header: Row | None) -> pl.DataFrame:
    """`cells` under distinct names, without blank rows, remarks, and blank nameless columns."""
    given = [*(header or ()), *[""] * cells.width]
    kept = [(n, c) for n, c in zip(given, cells, strict=False) if n or c.null_count() < len(c)]
    taken = {name for name, _ in kept}
    columns: dict[str, pl.Series] = {}
    for position, (name, column) in enumerate(kept, 1):
        label = stem = name or f"x{position}"
        repeat = 1
        while label in columns or (label != name and label in taken):
            repeat += 1
            label = f"{stem}_{repeat}"
        columns[label] = column
    frame = pl.DataFrame(columns)
    if frame.width == 1:
        # A blank line between the values of a lone column is how a missing value is written.
        present = frame.to_series().is_not_null().arg_true()
        return frame.head(present[-1] + 1 if len(present) else 0)
    if frame.width == 0 or not all(frame.null_count().row(0)[1:]):
        return frame
    first = pl.first().cast(pl.String)
    blank = pl.any_horizontal(first.is_null(), *map(first.str.starts_with, _REMARK))
    return frame.filter(~(blank & pl.all_horizontal(pl.nth(range(1, frame.width)).is_null())))


def without_total(cells: pl.DataFrame) -> pl.DataFrame:
    """`cells` without a last row that is called a total and does add up one of the columns."""
    if cells.height < 3 or not is_called_total(cells.row(-1)):
        return cells
    for column in cells:
        for mark in ".,":
            numbers = to_numbers(column.alias("").cast(pl.String), mark)
            if adds_up(float(numbers.head(-1).sum()), numbers[-1]):
                return cells.head(-1)
    return cells


def is_called_total(row: Sequence[object]) -> bool:
    """Whether a cell of `row` is a word such as `Total`."""
    return any(_TOTAL.fullmatch(str(cell)) for cell in row)


def adds_up(summed: float, total: float | None) -> bool:
    """Whether `total` is what the cells above it sum to, allowing for their rounding."""
    return bool(total and abs(summed - total) <= 1e-3 * abs(total))


class _Body:
    """What the rows of data are like, to tell other rows from them."""

    def __init__(self, rows: Sequence[Row]) -> None:
        self.rows = rows
        self.fields = median_high(map(len, rows))
        self.filled = median_high(map(_filled, rows))
        balance: Counter[int] = Counter()
        for row in rows:
            for i, cell in enumerate(row):
                balance[i] += 1 if _NUMBER.fullmatch(cell) else -2 if _is_word(cell) else 0
        self.numeric = [i for i, score in balance.items() if score > 0]

    def fits(self, row: Row) -> bool:
        """Whether `row` is as full as the data, and has numbers where they have."""
        cells = self._numeric_cells(row)
        return _filled(row) >= self.filled and any(map(_NUMBER.fullmatch, cells))

    def is_title(self, row: Row, below: Row) -> bool:
        """Whether `row` is one lone text, which can be neither a header nor data."""
        lone = sum(map(bool, row)) == 1 and _is_word(max(row))
        may_be_an_id = self.fits(below) and 0 not in self.numeric
        return lone and (len(row) == 1 < self.fields or (self.filled > 2 and not may_be_an_id))

    def is_named_by(self, row: Row, above: Row) -> bool:
        """Whether `row`, rather than the narrower row `above` it, holds the names."""
        if self.numeric:
            return 2 * sum(map(_is_word, self._numeric_cells(row))) > len(self.numeric)
        return _filled(above) < self.filled and not self._recurs(row, self.rows)

    def is_header(self, row: Row, below: Sequence[Row]) -> bool:
        """Whether the table's first row holds names."""
        if not self.numeric:
            return not self._recurs(row, below)
        if len(row) == self.fields - 1 and all(map(_is_word, row)):
            return True
        cells = self._numeric_cells(row)
        words = sum(map(_is_word, cells))
        numbers = [cell for cell in cells if _NUMBER.fullmatch(cell)]
        if words >= max(len(numbers), 1):
            return True
        if not numbers:
            return self.numeric == [0] and not row[0] and not self._recurs(row, below)
        # Columns are also named by counting: 0, 1, 2 or 2019, 2020.
        if not _counts(numbers) or any(_counts(self._numeric_cells(r)) for r in below[:2]):
            return False
        values = {cell for other in below for cell in other}
        return bool(words) or (
            not values.issuperset(numbers) and (int(numbers[0]) == 0 or len(numbers) > 2)
        )

    def _numeric_cells(self, row: Row) -> list[str]:
        return [row[i] for i in self.numeric if i < len(row)]

    @staticmethod
    def _recurs(row: Row, others: Sequence[Row]) -> bool:
        """Whether most cells of `row` turn up again in their columns, as names do not."""
        seen = {pair for other in others if other != row for pair in enumerate(other)}
        return 2 * sum(pair in seen for pair in enumerate(row) if pair[1]) > len(row)


def _filled(row: Row) -> int:
    # pandas leaves the name of its index blank.
    return sum(map(bool, row[1:])) + 1


def _is_word(cell: str) -> bool:
    return cell.lower() not in NUMBER_GAPS and not _NUMBER.fullmatch(cell)


def _counts(cells: Sequence[str]) -> bool:
    if len(cells) < 2 or not all(cell.isdecimal() and len(cell) < 9 for cell in cells):
        return False
    steps = {int(b) - int(a) for a, b in pairwise(cells)}
    return len(steps) == 1 and (steps == {1} or (min(steps) > 0 and len(cells) > 4))
