"""What a column is good for, judged from a sample of its cells, and why."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from covey.table import cells
from covey.table.features import (
    CategoryColumn,
    Feature,
    Floats,
    NumberColumn,
    as_text,
    kind_of,
    spelling_key,
    without_unit,
)
from covey.text import counted

_RARE = 0.01
_MOST_SPELLINGS = 20_000
_NAME_PARTS = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+")
_KEY_NAMES = {"id", "zip", "zipcode", "postcode"}
_DATE_NAMES = {"date", "timestamp", "datetime", "created", "updated", "joined", "born", "dob"}
_DATE_RANGES = ((2e4, 6e4), (1.9e7, 2.1e7), (3e8, 4e9), (3e11, 4e12))  # serial, Ymd, epoch s, ms
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DATE_OR_TIME = (
    r"(?i)^(\d{1,4}[-/.]\d\d?[-/.]\d{2,4}|\d{4}[-/]\d\d?[-/]\d|\d\d?:\d\d(:\d\d|\s?[ap]m|$)"
    rf"|\d\d?\.?[- ]{_MONTH}[- ,]+\d\d|{_MONTH} \d\d?,? \d{{4}})"
)
_UNIT = r"^[-+−(]?(\p{Sc})?\s*[-+−]?[\d.,'\s]*\d\)?\s*(\p{Sc}|[%°µ\p{L}][\p{L}/²³]{0,7})?$"
_ANSWERS = {"y", "n", "no", "m", "f", "t"}
_UNITS_OF_TIME = {"duration": "in seconds", "date": "in days since 1970", "time": "in hours"}


@dataclass(frozen=True)
class Verdict:
    """A role, the reason for it, and the feature that a usable column becomes."""

    role: str
    note: str = ""
    feature: Feature | None = None


class StrayWord(ValueError):
    """A column of numbers holds a word."""


def judge(column: pl.Series, rows: int, wanted: bool) -> Verdict:
    """The role of a sampled `column` of a table of `rows`. One that is `wanted` is never a key."""
    name, kind, values = column.name, kind_of(column.dtype), column.alias("")
    if kind == "other":
        return Verdict("ignored", f"holds {column.dtype.base_type()}, not single values")
    if kind in ("date", "time") and not wanted:
        return Verdict("ignored", f"{kind}s; name it in columns to use them")
    if kind in _UNITS_OF_TIME:
        return _as_number(NumberColumn(name, kind), values, _UNITS_OF_TIME[kind])
    if kind == "number":
        return _judge_numbers(NumberColumn(name, kind), values, rows, wanted)
    if column.dtype == pl.String:
        return _judge_text(values.str.strip_chars().alias(name), rows, wanted)
    return as_category(column)


def as_category(column: pl.Series, note: str = "") -> Verdict:
    """`column` as categories, unless hardly any of them recur."""
    text = as_text(column.alias("")).drop_nulls()
    counts = text.alias("text").value_counts()
    gaps = cells.gap_words(counts["text"])
    counts = counts.filter(~pl.col("text").is_in(gaps))
    total = int(counts["count"].sum())
    if not total:
        return Verdict("ignored", "has no values")
    levels: list[tuple[str, int]] = []
    exact_case = False
    if counts.height <= _MOST_SPELLINGS:
        levels, exact_case = merge_spellings(counts.rows())
    distinct = len(levels) or counts.height
    common = [(level, n) for level, n in levels if n >= max(_RARE * total, 2)]
    covered = sum(n for _, n in common)
    if distinct == 1:
        return Verdict("ignored", f"constant: always {levels[0][0][:40]!r}")
    if covered < total / 4 or distinct > max(total / 2, 12):
        if (text.str.count_matches(r"\s+") >= 2).sum() > len(text) / 2:
            return Verdict("ignored", "free text")
        if distinct >= 0.9 * total:
            return Verdict("id", "a key: nearly every row has its own value")
        return Verdict("ignored", f"too many categories ({distinct:,}), and few of them common")
    pooled = len(levels) - len(common)
    if pooled == 1 and levels[-1][1] > 1:
        common, pooled = levels, 0
    shares = [n / total for _, n in common] + [1 - covered / total] * bool(pooled)
    notes = [
        f"{distinct:,} categories" + (f", {pooled:,} rare pooled" if pooled else ""),
        f"{counted(counts.height - distinct, 'spelling')} merged" * (counts.height > distinct),
        note,
    ]
    feature = CategoryColumn(column.name, [level for level, _ in common], shares, exact_case)
    return Verdict("category", "; ".join(filter(None, notes)), feature)


def as_ordinal(column: pl.Series, grades: Sequence[object] | None) -> Verdict:
    """`column` by the rank of each of its `grades`, which an `Enum` or numbers already have."""
    if isinstance(grades, str):
        raise TypeError(f"ordinal needs a list of grades for {column.name!r}, not {grades!r}")
    if grades is not None:
        ordered = as_text(pl.Series(list(grades), strict=False))
    elif isinstance(column.dtype, pl.Enum):
        ordered = column.dtype.categories
    elif column.dtype.is_numeric():
        ordered = as_text(column.alias("").drop_nulls().drop_nans().unique().sort())
    else:
        raise ValueError(
            f"column {column.name!r} has no order of its own; "
            f"pass ordinal={{{column.name!r}: [lowest, …, highest]}}"
        )
    if len(ordered) < 2 or ordered.has_nulls() or ordered.n_unique() < len(ordered):
        raise ValueError(f"ordinal needs two or more distinct grades for {column.name!r}")
    feature = NumberColumn(column.name, "ordinal", grades=ordered.to_list())
    verdict = _as_number(feature, column, f"{len(ordered)} grades, {ordered[0]} to {ordered[-1]}")
    return Verdict("ordinal", verdict.note, feature) if verdict.feature else verdict


def _judge_numbers(feature: NumberColumn, cell: pl.Series, rows: int, wanted: bool) -> Verdict:
    values = _present(feature, cell)
    if not wanted and len(values):
        words = [word.lower() for word in _NAME_PARTS.findall(feature.name)]
        is_whole = bool((values == values.round()).all())
        if is_whole and _counts_rows(values, rows * len(values) / len(cell)):
            return Verdict("id", "a row counter: a dense run of unique whole numbers")
        if is_whole and _KEY_NAMES & {"".join(words[-1:]), "".join(words[-2:])}:
            return as_category(cell.alias(feature.name), "codes, by the column's name")
        low, high = values.min(), values.max()
        if _DATE_NAMES & set(words) and any(a < low and high < b for a, b in _DATE_RANGES):
            return Verdict("ignored", "dates written as numbers; name it in columns to use them")
    return _as_number(feature, cell, "numbers written as text" * (feature.kind == "text"))


def _judge_text(column: pl.Series, rows: int, wanted: bool) -> Verdict:
    name, text = column.name, column.alias("")
    common = text.drop_nulls().alias("text").value_counts().sort("count", "text", descending=True)
    glance = common["text"].head(200).alias("")
    glance = glance.filter(~glance.str.to_lowercase().is_in(cells.NUMBER_GAPS))
    if glance.is_empty():
        return as_category(column)
    if glance.str.contains(_DATE_OR_TIME).sum() > 0.8 * len(glance):
        if wanted:
            return _as_number(NumberColumn(name, "date"), text, _UNITS_OF_TIME["date"])
        return Verdict("ignored", "dates or times; name it in columns to use them")
    unit = _unit(glance)
    bare = without_unit(text, unit)
    if stray := cells.find_stray(bare.alias(name)):
        raise StrayWord(stray)
    mark = cells.likely_mark(without_unit(glance, unit))
    if not cells.to_numbers(without_unit(glance, unit), mark).count():
        return as_category(column)
    numbers = cells.to_numbers(bare, mark)
    if len(words := cells.stray_rows(bare, numbers)):
        word = text.gather(words).sort()[0][:40]
        return as_category(column, f"not numbers, because it also holds {word!r}")
    few = (
        common.height <= 12
        and numbers.count() == text.count()
        and bare.str.contains(r"^\d+$").all()
    )
    if not wanted and (cells.holds_codes(bare) or (few and unit == ("", ""))):
        return as_category(column, "codes, since they are written as text")
    return _judge_numbers(NumberColumn(name, "text", mark, unit), text, rows, wanted)


def _unit(glance: pl.Series) -> tuple[str, str]:
    """The currency sign or unit that most of the cells have, like `$5` or `5 kg`."""
    parts = glance.str.extract_groups(_UNIT).struct.unnest().fill_null("")
    unit, times = Counter(parts.rows()).most_common(1)[0]
    return unit if times > max(len(glance) / 2, 1) else ("", "")


def _as_number(feature: NumberColumn, column: pl.Series, note: str) -> Verdict:
    values = _present(feature, column)
    if not len(values):
        return Verdict("ignored", "has no values")
    if values.min() == values.max():
        return Verdict("ignored", f"constant: always {as_text(column.alias('').drop_nulls())[0]}")
    return Verdict("number", note, feature)


def _present(feature: NumberColumn, column: pl.Series) -> Floats:
    values = feature.values(column, None)
    return values[np.isfinite(values)]


def _counts_rows(values: Floats, rows: float) -> bool:
    """Whether whole numbers are so dense that, as measurements, they would repeat far more."""
    span = float(values.max()) - float(values.min()) + 1
    if not 0.5 <= rows / span <= 1.1 or rows * rows / span < 20:
        return False
    return len(values) - len(np.unique(values)) <= 0.05 * len(values) ** 2 / span


def merge_spellings(counts: list[tuple[str, int]]) -> tuple[list[tuple[str, int]], bool]:
    """Categories from most to least common, each under its usual spelling; and if case matters."""
    counts = sorted(counts, key=lambda pair: (-pair[1], pair[0]))
    for exact_case in (False, True):
        groups: defaultdict[str, list[tuple[str, int]]] = defaultdict(list)
        for text, n in counts:
            groups[spelling_key(text, exact_case)].append((text, n))
        # Short codes such as `a` and `A` are different things, if both are common.
        short = (g for key, g in groups.items() if len(key) <= 2 and key not in _ANSWERS)
        if not any(len(group) > 1 and 10 * group[1][1] > group[0][1] for group in short):
            break
    levels = [(group[0][0], sum(n for _, n in group)) for group in groups.values()]
    return sorted(levels, key=lambda pair: (-pair[1], spelling_key(pair[0]))), exact_case
