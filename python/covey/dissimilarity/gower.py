"""Gower's dissimilarity for mixed columns: the user's choices, and what a fit makes of them."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from covey import _core, arguments
from covey.settings import start_run
from covey.storage import Storable
from covey.table import Matrix, Schema, Table
from covey.table.columns import Column, read_column, refuse_cells, spelled, stray_word
from covey.table.schema import listed

type Key = str | int
"""A column's name or position."""

_FLAGS = dict.fromkeys(("0", "f", "false", "n", "no"), 0.0)
_FLAGS |= dict.fromkeys(("1", "t", "true", "y", "yes"), 1.0)


@dataclass(frozen=True, kw_only=True, repr=False)
class Gower(Storable):
    """A metric for any `metric=`: the mean over columns of a difference between 0 and 1.

    Numbers, dates and flags differ by a share of their range, and text by 0 or 1. A column in
    which either row is null drops out of that pair's mean. Columns go by name or position.

    Args:
        ordinal: Columns to compare by rank. Numbers and enums have an order of their own; for
            text, give a mapping from the column to its values, lowest first.
        ratio: Columns of positive numbers to compare by their logarithms.
        asymmetric: Flags whose shared absence says nothing, and so drops out of the mean.
        nominal: Columns of numbers that are only codes.
        weights: A weight for each column, or a mapping for those whose weight is not 1.

    >>> import covey
    >>> covey.pdist([[1], [10], [100]], Gower(ratio=[0])).round(6).tolist()
    [0.5, 1.0, 0.5]
    """

    ordinal: Sequence[Key] | Mapping[Any, Sequence[Any] | None] = ()
    ratio: Sequence[Key] = ()
    asymmetric: Sequence[Key] = ()
    nominal: Sequence[Key] = ()
    weights: Sequence[float] | Mapping[Any, float] | None = None

    def __repr__(self) -> str:
        given = ((f.name, getattr(self, f.name), f.default) for f in fields(self))
        shown = (f"{name}={it!r}" for name, it, usual in given if repr(it) != repr(usual))
        return f"Gower({', '.join(shown)})"

    def _state(self) -> dict[str, Any]:
        return {name: _plain(value) for name, value in vars(self).items()}


def _plain(value: Any) -> Any:
    """Any collection as one that a model file can hold."""
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    stored = isinstance(value, str | tuple | np.ndarray) or not isinstance(value, Iterable)
    return value if stored else list(value)


@dataclass(frozen=True)
class GowerColumn(Storable):
    """How one column was measured at the fit, which new rows do not change."""

    position: int
    kind: str
    weight: float
    words: list[str] | None = None
    """The categories, or the levels of ordered text."""
    levels: NDArray[np.float64] | None = None
    """The distinct values of ordered numbers."""
    low: float = 0.0
    span: float = 1.0
    """0 if the column was constant: then any other value is a mismatch."""

    @property
    def is_nominal(self) -> bool:
        """Whether all differences count alike."""
        return self.kind == "nominal" or self.span == 0

    def numbers(self, column: Column, name: str) -> NDArray[np.float64]:
        """The column as codes, flags, ranks, logarithms or plain numbers."""
        if self.words is not None:
            column = column.as_text()
            codes = {word: float(code) for code, word in enumerate(self.words)}
            values = column.translated([codes.get(word, -1) for word in column.words or ()])
            if self.kind == "ordinal":
                refuse_cells(values < 0, column, name, f"not among its levels {listed(self.words)}")
            return values
        if self.kind == "asymmetric":
            column = column.as_text()
            flags = [_FLAGS.get(word.strip().lower(), -1) for word in column.words or ()]
            values = column.translated(flags)
            refuse_cells(values < 0, column, name, "but an asymmetric flag is 0 or 1, yes or no")
            return values
        values = column.values
        if column.words is not None:
            refuse_cells(~np.isnan(values), column, name, "but the column must hold numbers")
        refuse_cells(np.abs(values) > 1e140, column, name, "which is too large; replace or drop it")
        if self.kind == "ratio":
            refuse_cells(values <= 0, column, name, "but a ratio column must be above 0")
            return np.log(values)
        if self.levels is not None and len(self.levels) > 1:
            return np.interp(values, self.levels, np.arange(len(self.levels)))
        return values

    def encode(self, column: Column, name: str) -> NDArray[np.float64]:
        """The column as the core compares it."""
        values = self.numbers(column, name) - self.low
        if self.span == 0:
            values = np.sign(values)
        # Twice the weight apart, so that rounding cannot make a mismatch count for less.
        return values * (2 * self.weight) if self.is_nominal else values / self.span * self.weight


def fit_columns(gower: Gower, tables: Sequence[Table]) -> list[GowerColumn]:
    """The ranges and categories of `tables` together, for each column that has a weight."""
    schema = tables[0].schema
    kinds: dict[int, str] = {}
    for kind in ("ordinal", "ratio", "asymmetric", "nominal"):
        keys = getattr(gower, kind)
        for key in [keys] if isinstance(keys, str | int) else () if keys is None else keys:
            position = schema.position(key, kind)
            if kinds.setdefault(position, kind) != kind:
                raise ValueError(
                    f"{schema.describe(position)} is both {kinds[position]} and {kind}"
                )
    given = gower.ordinal if isinstance(gower.ordinal, Mapping) else {}
    orders = {schema.position(key, "ordinal"): order for key, order in given.items()}
    return [
        _fit_column(tables, GowerColumn(at, kinds.get(at, "interval"), weight), orders.get(at))
        for at, weight in enumerate(_weights(gower.weights, schema))
        if weight > 0
    ]


def encode_rows(rules: Sequence[GowerColumn], table: Table) -> Matrix:
    """The rows as the core compares them, with NaN for nulls."""
    run = start_run("Gower")
    run.reserve(16.0 * len(table) * len(rules), "the table as numbers", "use fewer rows or columns")
    columns = [
        rule.encode(read_column(table, rule.position), table.schema.describe(rule.position))
        for rule in rules
    ]
    rows = np.empty((len(table), len(rules)))
    _core.interleave(run, rows, columns)
    return rows


def _fit_column(
    tables: Sequence[Table], rule: GowerColumn, order: Sequence[Any] | None
) -> GowerColumn:
    name = tables[0].schema.describe(rule.position)
    parts = [read_column(table, rule.position) for table in tables]
    text = next((part for part in parts if part.words), None)
    if rule.kind == "interval" and text:
        for table in tables:
            if stray := stray_word(table, rule.position):
                raise ValueError(f"{stray}; correct it, or list the column in Gower(nominal=...)")
        rule = replace(rule, kind="nominal")
    if rule.kind == "nominal":
        words = {word for part in parts for word in part.as_text().words or ()}
        return replace(rule, words=sorted(words))
    if rule.kind == "asymmetric":
        return rule
    if rule.kind == "ordinal":
        if order is not None:
            rule = replace(rule, words=list(dict.fromkeys(map(spelled, order))))
        elif text and text.ordered:
            rule = replace(rule, words=text.words)
        elif text:
            raise ValueError(
                f"{name} is text, which has no order of its own; give its values, lowest first, "
                f"as in ordinal={{name: [...]}}. They are {listed(text.words or ())}"
            )
        else:
            levels = np.unique(np.concatenate([part.values for part in parts]))
            rule = replace(rule, levels=levels[~np.isnan(levels)])
    values = [rule.numbers(part, name) for part in parts]
    low = float(np.fmin.reduce([np.fmin.reduce(part) for part in values]))
    high = float(np.fmax.reduce([np.fmax.reduce(part) for part in values]))
    return replace(rule, span=0.0) if np.isnan(low) else replace(rule, low=low, span=high - low)


def _weights(given: Sequence[float] | Mapping[Any, float] | None, schema: Schema) -> list[float]:
    weights = [1.0] * schema.width
    if isinstance(given, Mapping):
        for key, weight in given.items():
            weights[schema.position(key, "weights")] = weight
    elif given is not None:
        if np.shape(given) != (schema.width,):
            raise ValueError(f"weights must have a number for each of the {schema.width} columns")
        weights = list(given)
    weights = [
        arguments.number(f"the weight of {schema.describe(position)}", weight, least=0)
        for position, weight in enumerate(weights)
    ]
    if not (largest := max(weights)):
        raise ValueError("weights is 0 for every column; give some column a weight")
    return [weight / largest for weight in weights]
