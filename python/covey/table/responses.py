"""A user's `y`, as numbers or as numbered classes."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from covey.table.intake import Labels
from covey.table.labels import is_null, label_codes

UNKNOWN = -1
MOST_CLASSES = 1000


def one_column(y: Any, rows: int | None, name: str = "y") -> NDArray[Any]:
    """`y` as a flat array, with one value for each of `rows`."""
    if y is None:
        raise ValueError(f"this model requires {name} to be passed, but the target {name} is None")
    values = np.asarray(y)
    if values.dtype.kind == "c":
        raise ValueError(f"Complex data not supported: {name} must hold real values or classes")
    if values.dtype.kind == "U" and isinstance(y, list | tuple):
        values = np.asarray(y, object)  # or a NaN among words would become the word "nan"
    if values.ndim == 2 and values.shape[1] == 1:
        values = values[:, 0]
    if values.ndim != 1 or not len(values) or rows not in (None, len(values)):
        each = "each row" if rows is None else f"each of {rows:,} rows"
        raise ValueError(f"{name} must have one value for {each}, not shape {values.shape}")
    return values


def response_values(y: Any, rows: int | None, name: str = "y") -> NDArray[np.float64]:
    """A finite number for each row."""
    values = one_column(y, rows, name)
    try:
        if values.dtype.kind not in "biufO":
            raise TypeError(f"it has type {values.dtype}")
        if values.dtype.kind == "O":
            values = np.where(is_known(values), values, np.nan)
        numbers = np.require(values, np.float64, ["C", "A"])
    except (TypeError, ValueError) as error:
        raise TypeError(f"{name} must hold numbers, not classes: {error}") from None
    usable = abs(numbers) < 1e140
    if not usable.all():
        row = int(usable.argmin())
        fault = "null or NaN" if np.isnan(numbers[row]) else f"too large ({numbers[row]:g})"
        raise ValueError(f"{name} is {fault} in row {row} (counting from 0); leave such rows out")
    return numbers


def is_known(values: NDArray[Any]) -> NDArray[np.bool_]:
    """Where `values` are neither null nor NaN."""
    if values.dtype.kind == "O":
        return np.array([not is_null(value) for value in values])
    return np.asarray(values == values)


def response_classes(y: Any, rows: int | None, name: str = "y") -> tuple[NDArray[Any], Labels]:
    """The classes in sorted order, and each row's place among them; `UNKNOWN` for a null."""
    values = one_column(y, rows, name)
    known = is_known(values)
    if not known.any():
        raise ValueError(f"{name} is null or NaN in every row")
    present = values[known]
    if (
        present.dtype.kind == "f"
        and not (np.isfinite(present) & (present == present.round())).all()
    ):
        raise ValueError(
            f"Unknown label type: {name} holds continuous values, not classes; use a regressor"
        )
    codes = np.full(len(values), UNKNOWN, np.int32)
    codes[known] = found = label_codes(present, name=name)
    if found.max() >= MOST_CLASSES:
        raise ValueError(f"{name} has {found.max() + 1:,} classes; the limit is {MOST_CLASSES:,}")
    classes = np.empty(found.max() + 1, present.dtype)
    classes[found] = present
    return np.array(classes.tolist()) if classes.dtype == object else classes, codes
