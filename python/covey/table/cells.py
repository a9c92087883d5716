"""From cells as people type them to numbers, gaps and text.

Columns are handled without their names, because polars reads a name such as `^a$` as a pattern.
"""

from collections.abc import Collection, Sequence

import polars as pl

from covey.table.options import ReadOptions

GAPS = ("", "?", "na", "n/a", "#n/a", "<na>", "null", "nan", "\\n")
"""What stands for a missing value in any column, in lower case."""
NUMBER_GAPS = (
    *GAPS,
    *(".", "none", "missing", "n.a.", "-nan"),
    *("#div/0!", "#value!", "#num!", "#ref!", "#name?", "#null!"),
)
"""What stands for one among numbers. Among words, `None` is an answer like any other."""

_GLANCE = 200
_GROUPED = r"^[-+]?[1-9]\d{0,2}((,\d\d)*(,\d{3})+|([ '’]\d{3})+)(\.\d*)?$"
_CODE = r"^(0\d|\+\d{8}|\d{20})"


def typed(frame: pl.DataFrame, options: ReadOptions, separator: str = ",") -> pl.DataFrame:
    """Give each column of trimmed text its type. Floats among them had decimal points."""
    return typed_with_marks(frame, options, separator)[0]


def typed_with_marks(
    frame: pl.DataFrame, options: ReadOptions, separator: str, words: Collection[str] = ()
) -> tuple[pl.DataFrame, dict[str, str]]:
    """`typed`, but with `words` left as text; and the decimal mark of each column that has one."""
    marks: dict[str, str] = {}
    readings: dict[str, dict[str, pl.Series]] = {}
    for name, column in frame.to_dict().items():
        if column.dtype != pl.String:
            marks |= {name: "."} if column.dtype.is_float() else {}
            continue
        if name in words:
            readings[name] = {}
            continue
        found = _readings(column.alias(""), options.markers(name), options.decimal or ".,")
        if name in options.verbatim:
            found = {m: n for m, n in found.items() if n.cast(pl.String).equals(column.alias(""))}
        readings[name] = found
        if len(found) == 1:
            marks |= {name: mark} if (mark := next(iter(found))) else {}
    columns, plain = frame.to_dict(), set(marks.values())
    for name, found in readings.items():
        text = columns[name].alias("")
        if len(found) > 1:
            marks[name] = _settle_mark(name, text, plain, separator)
            columns[name] = found[marks[name]]
        elif found:
            (columns[name],) = found.values()
        elif name not in options.verbatim:
            columns[name] = _as_words(text, flags=name not in words)
    return pl.DataFrame(columns), marks


def without_markers(column: pl.Expr, dtype: pl.DataType, markers: Sequence[str]) -> pl.Expr:
    """`column` with nulls for the user's own missing values, matched as text or as numbers."""
    given = pl.Series(markers, dtype=pl.String)
    if dtype.is_numeric():
        common = pl.Float32 if dtype == pl.Float32 else pl.Float64
        numbers = to_numbers(given).fill_null(to_numbers(given, ",")).drop_nulls()
        found = column.cast(common).is_in(numbers.cast(common).implode())
    elif dtype in (pl.String, pl.Categorical, pl.Enum):
        found = column.cast(pl.String).is_in(given.implode())
    else:
        return column
    return pl.when(~found).then(column)


def nulled(column: pl.Series, where: pl.Series) -> pl.Series:
    """`column` with nulls `where` says."""
    if not where.any():
        return column
    return pl.select(pl.when(where).then(None).otherwise(column)).to_series().alias(column.name)


def to_numbers(text: pl.Series, decimal: str = ".") -> pl.Series:
    """The numbers that the cells spell, with a null for each that spells none."""
    if decimal == ",":
        text = text.str.replace_many([",", "."], [".", ","])
    numbers = text.cast(pl.Float64, strict=False)
    if numbers.null_count() > text.null_count():
        odd = (numbers.is_null() & text.is_not_null()).arg_true()
        numbers = numbers.scatter(odd, _respelled(text.gather(odd)).cast(pl.Float64, strict=False))
    return numbers.fill_nan(None)


def stray_rows(text: pl.Series, numbers: pl.Series, markers: Sequence[str] = ()) -> pl.Series:
    """The rows whose text is neither one of `numbers` nor a way to say that it is missing."""
    rows = (numbers.is_null() & text.is_not_null()).arg_true()
    cells = text.gather(rows).str.strip_chars()
    return rows.filter(~(cells.str.to_lowercase().is_in(NUMBER_GAPS) | cells.is_in(list(markers))))


def find_stray(column: pl.Series, first_row: int = 0) -> str | None:
    """A sentence that names the first word in a column of text that is otherwise numbers."""
    text = column.alias("")
    glance = text.drop_nulls().head(_GLANCE)
    seen = glance.to_list()
    with_digits = {cell for cell in set(seen) if any(map(str.isdigit, cell))}
    if 4 * sum(cell in with_digits for cell in seen) < len(seen):
        return None  # plain words, found at a fraction of the cost of parsing them
    mark = likely_mark(glance) if any("," in cell or "." in cell for cell in with_digits) else "."
    if 4 * to_numbers(glance, mark).count() < len(glance):
        return None
    numbers = to_numbers(text, mark)
    rows = stray_rows(text, numbers)
    if rows.is_empty() or holds_codes(text):
        return None
    words, values = text.gather(rows).n_unique(), numbers.drop_nulls().n_unique()
    rare = len(rows) <= max(0.03 * numbers.count(), 1) < numbers.count()
    # Otherwise they are answers such as "5 or more", or codes of which some have letters.
    if not (rare or (words <= 5 and values > 4 * words + 8)):
        return None
    more = f" (and {len(rows) - 1:,} more cells are words)" if len(rows) > 1 else ""
    return (
        f"column {column.name!r} holds numbers, but row {first_row + rows[0]} (counting from 0) "
        f"is {text[rows[0]][:40]!r}{more}"
    )


def likely_mark(text: pl.Series) -> str:
    """The decimal mark under which more of the cells are numbers."""
    return max(".,", key=lambda mark: to_numbers(text, mark).count())


def holds_codes(text: pl.Series) -> bool:
    """Whether the cells are digits that would not survive as numbers, such as `007`."""
    cell = pl.first()
    suspects = text.to_frame().filter((cell < "1") | (cell.str.len_bytes() >= 20)).to_series()
    if not suspects.str.contains(_CODE).any():
        return False
    return not text.str.contains(r"\d[.,eE]").any()


def gap_words(words: pl.Series) -> list[str]:
    """Those of a text column's distinct `words` that stand for a missing value."""
    is_gap = words.str.strip_chars().str.to_lowercase().is_in(GAPS)
    gaps: list[str] = words.filter(is_gap).to_list()
    others = words.filter(~is_gap)
    if "NA" in gaps and others.str.contains("^[A-Z]{2,5}$").all():
        # Namibia among countries, or North America among regions.
        short = (others.str.len_chars() == 2).sum()
        if others.is_empty() or 2 * short > len(others) or others.is_in(["EMEA", "APAC"]).any():
            gaps.remove("NA")
    return gaps


def _readings(text: pl.Series, markers: Sequence[str], marks: str) -> dict[str, pl.Series]:
    """The column as numbers under each decimal mark that fits; under "" if it has no marks."""
    whole = text.head(_GLANCE).cast(pl.Int64, strict=False)
    if whole.null_count() == text.head(_GLANCE).null_count():
        whole = text.cast(pl.Int64, strict=False)
        if whole.null_count() == text.null_count() < len(text):
            return {} if holds_codes(text) else {"": whole}
    found = {}
    for mark in marks:
        for part in (text.head(_GLANCE), text):
            numbers = to_numbers(part, mark)
            if len(stray_rows(part, numbers, markers)):
                break
        else:
            if numbers.null_count() == len(numbers) or holds_codes(text):
                return {}
            digits = nulled(text, numbers.is_null())
            found[mark] = _whole_if_spelled_so(digits, numbers, mark)
            if found[mark].dtype == pl.String:
                return {}
            if not any(digits.str.contains(sign, literal=True).any() for sign in ".,"):
                return {"": found[mark]}
    return found


def _whole_if_spelled_so(text: pl.Series, numbers: pl.Series, mark: str) -> pl.Series:
    if text.str.contains(f"[{mark}eEiI]").any():
        return numbers
    if not (numbers.abs() >= 2**53).any():
        return numbers.cast(pl.Int64)
    exact = text.cast(pl.Int64, strict=False)
    return exact if exact.null_count() == text.null_count() else text


def _settle_mark(name: str, text: pl.Series, marks: set[str], separator: str) -> str:
    """The decimal mark of a column like `1.234`, which reads both ways."""
    if len(marks) == 1:
        return next(iter(marks))
    row = text.str.contains(r"\d[.,]\d").arg_true()[0]
    if separator == "," or (separator != ";" and "." in text[row]):
        return "."
    raise ValueError(
        f"column {name!r}, row {row} (counting from 0) is {text[row]!r}, which may have decimals "
        "or thousands; pass decimal='.' or decimal=',' (--decimal)"
    )


def _respelled(text: pl.Series) -> pl.Series:
    cell = (
        pl.first()
        .str.normalize("NFKC")
        .str.strip_chars()
        .str.replace("^[−–]", "-")
        .str.replace(r"^\((.+)\)$|^(.+)-$", "-${1}${2}")
    )
    ungrouped = pl.when(cell.str.contains(_GROUPED)).then(cell.str.replace_all("[, '’]", ""))
    return text.to_frame().select(ungrouped.otherwise(cell)).to_series()


def _as_words(text: pl.Series, flags: bool) -> pl.Series:
    # Gaps, codes and truth values are short, which spares long text the search for them.
    is_short = text.str.len_bytes() <= 5
    words = text.filter(is_short).unique()
    words.append(text.filter(~is_short).head(1))
    gaps = gap_words(words)
    text = nulled(text, text.is_in(gaps)) if gaps else text
    left = set(words.filter(~words.is_in(gaps)).str.to_lowercase())
    return text.str.len_bytes() == 4 if flags and left and left <= {"true", "false"} else text
