"""The response of a table as it is: classes or values, with gaps."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from covey import arguments
from covey.supervised.naming import class_order
from covey.table import cells, roles
from covey.table.features import CategoryColumn, NumberColumn, as_text, kind_of, spelling_key
from covey.table.responses import MOST_CLASSES, UNKNOWN
from covey.table.source import Source
from covey.table.survey import Ordinal, as_names

TASKS = ("auto", "classification", "regression")
_MOST_NUMBERED_CLASSES = 12


@dataclass
class Target:
    """What is to be predicted.

    Attributes:
        values: Numbers with NaN for a gap; or places among `classes`, with `UNKNOWN` for one.
        classes: The classes in the column's own type, or `None` for a value.
        steps: The step on which each class stands, if they are ordered.
    """

    name: str
    values: NDArray[Any]
    classes: pl.Series | None = None
    steps: NDArray[np.intp] | None = None

    @classmethod
    def of(
        cls, source: Source, response: object, task: str = "auto", ordered: Any = False
    ) -> Target:
        """The column `response`. Under `"auto"`, a few recurring whole numbers are classes."""
        arguments.choice("task", task, TASKS)
        name = find_response(source, response)
        column = source.column(name).alias("")
        if kind_of(column.dtype) == "other":
            raise TypeError(f"response {name!r} holds {column.dtype}, not classes or numbers")
        is_ordered = ordered is not None and ordered is not False
        if is_ordered and task == "regression":
            raise ValueError("ordered is for classes, and the task is regression")
        wants_classes = is_ordered or task == "classification"
        is_text = kind_of(column.dtype) in ("text", "flag")
        numbers = None if wants_classes and is_text else _as_numbers(column, name, task)
        if numbers is None or wants_classes or (task == "auto" and _are_codes(numbers)):
            target = cls(name, *(_words(column, name) if is_text else _codes(column)))
        else:
            target = cls(name, numbers)
        target._require_variety()
        if target.classes is not None and is_ordered:
            target._put_in_order(target.classes, ordered)
        return target

    @property
    def known(self) -> NDArray[np.bool_]:
        """Which rows have a response."""
        return np.asarray(
            ~np.isnan(self.values) if self.classes is None else self.values != UNKNOWN
        )

    @property
    def class_count(self) -> int:
        """The number of classes; 0 for a value."""
        return 0 if self.classes is None else len(self.classes)

    @property
    def rarest(self) -> int:
        """The place of the class with the fewest rows; of several, the last."""
        return self.class_count - 1 - int(np.bincount(self.values[self.known])[::-1].argmin())

    def spelled(self, values: NDArray[Any], name: str) -> pl.Series:
        """Values like `values` as the table would hold them, with nulls for gaps."""
        if self.classes is None:
            return pl.Series(name, values, nan_to_null=True)
        return self.classes.gather(pl.Series(values).replace(UNKNOWN, None)).alias(name)

    def _require_variety(self) -> None:
        present = self.values[self.known]
        if not len(present):
            raise ValueError(f"response {self.name!r} is missing in every row")
        if present.min() == present.max():
            kind = "value" if self.classes is None else "class"
            only = self.spelled(present[:1], "")[0]
            raise ValueError(f"response {self.name!r} has one {kind} only, {only!r}")
        _require_few(self.name, self.class_count)

    def _put_in_order(self, classes: pl.Series, ordered: Any) -> None:
        if ordered is True and isinstance(classes.dtype, pl.Enum):
            ordered = classes.dtype.categories
        elif ordered is True and kind_of(classes.dtype) == "text":
            raise ValueError(f"the classes of {self.name!r} have no order of their own; list them")
        names = [spelling_key(text) for text in as_text(classes)]
        if not isinstance(ordered, bool | str) and hasattr(ordered, "__iter__"):
            ordered = [
                spelling_key(text) for text in as_text(pl.Series(list(ordered), strict=False))
            ]
        steps = class_order(ordered, names)
        if steps is not None:
            order = steps.argsort(kind="stable")
            self.values = np.append(order.argsort(), UNKNOWN)[self.values]
            self.classes, self.steps = classes.gather(order), steps[order]


def find_response(source: Source, response: object) -> str:
    """The table's own name for the response."""
    if not isinstance(response, str):
        raise TypeError(f"response must be the name of a column, not {type(response).__name__}")
    try:
        return source.find([response])[0]
    except ValueError as error:
        raise ValueError(f"response: {error}") from None


def stated_order(source: Source, response: object, ordinal: Ordinal, ordered: Any) -> Any:
    """`ordered`, or what `ordinal` says of the response."""
    name = find_response(source, response)
    for given in as_names("ordinal", ordinal):
        if source.match(given) == name:
            grades = ordinal[given] if isinstance(ordinal, Mapping) else None
            return True if grades is None else grades
    return ordered


def _as_numbers(column: pl.Series, name: str, task: str) -> NDArray[np.float64] | None:
    """`None` for a column of words."""
    kind = kind_of(column.dtype)
    feature: Any = NumberColumn(name, kind)
    if kind == "text":
        try:
            feature = roles.judge(column.alias(name), len(column), wanted=True).feature
        except roles.StrayWord as error:
            raise ValueError(f"{error}; correct it, or name the word in missing_values") from None
    if isinstance(feature, NumberColumn):
        numbers = feature.values(column)
        return np.where(np.isfinite(numbers), numbers, np.nan)
    if task == "regression" and column.count():
        raise ValueError(f"response {name!r} holds classes, and a regression needs numbers")
    return None


def _are_codes(numbers: NDArray[np.float64]) -> bool:
    present = numbers[~np.isnan(numbers)]
    if (present != present.round()).any():
        return False
    return len(np.unique(present)) <= max(min(_MOST_NUMBERED_CLASSES, len(present) // 2), 2)


def _codes(column: pl.Series) -> tuple[NDArray[np.intp], pl.Series]:
    present = cells.nulled(column, ~column.is_finite()) if column.dtype.is_float() else column
    codes = present.rank("dense").cast(pl.Int64).fill_null(0).to_numpy() - 1
    return codes, present.drop_nulls().unique().sort()


def _words(column: pl.Series, name: str) -> tuple[NDArray[np.intp], pl.Series]:
    """Spellings of one class, such as `Yes` and `yes `, are merged as a feature's are."""
    if column.dtype == pl.Boolean:
        return _codes(column)
    text = column.cast(pl.String)
    text = text.str.strip_chars() if column.dtype == pl.String else text
    counts = text.drop_nulls().alias("text").value_counts()
    counts = counts.filter(~pl.col("text").is_in(cells.gap_words(counts["text"])))
    _require_few(name, counts.height)
    levels, exact_case = roles.merge_spellings(counts.rows())
    dtype = column.dtype if isinstance(column.dtype, pl.Enum) else pl.String
    classes = pl.Series([level for level, _ in levels], dtype=dtype).sort()
    return CategoryColumn(name, classes.to_list(), [], exact_case).values(text), classes


def _require_few(name: str, count: int) -> None:
    if count > MOST_CLASSES:
        raise ValueError(f"response {name!r} has {count:,} classes; the limit is {MOST_CLASSES:,}")
