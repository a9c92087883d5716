"""A user's labels, as the numbers that the core takes."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from covey.table.intake import Labels


def label_codes(labels: Any, rows: int | None = None, name: str = "labels") -> Labels:
    """Labels of any kind as the numbers from 0 up, in sorted order and with none skipped."""
    values = _one_each(labels, rows, name)
    if values.dtype.kind in "iu" and 0 <= values.min() <= values.max() < len(values):
        numbers = np.zeros(int(values.max()) + 1, np.int32)
        numbers[values] = 1
        codes: Labels = (numbers.cumsum(dtype=np.int32) - 1).take(values)
        return codes
    try:
        return np.unique(values, return_inverse=True)[1].astype(np.int32)
    except TypeError:
        raise TypeError(f"{name} must be all numbers or all text") from None


def centre_numbers(labels: Any, rows: int, centres: int) -> Labels:
    """Labels that each name one of `centres`."""
    values = _one_each(labels, rows, "labels")
    if values.dtype.kind not in "iuf":
        raise TypeError(f"with centers, labels must be whole numbers, not {values.dtype}")
    stray = (values < 0) | (values >= centres) | (values != np.floor(values))
    if stray.any():
        row = int(stray.argmax())
        raise ValueError(f"labels has {values[row]} in row {row}, but there are {centres} centers")
    return np.ascontiguousarray(values, dtype=np.int32)


def _one_each(labels: Any, rows: int | None, name: str) -> NDArray[Any]:
    values = np.asarray(labels)
    if values.ndim == 2 and values.shape[1] == 1:
        values = values[:, 0]
    if values.ndim != 1 or len(values) == 0 or rows not in (None, len(values)):
        wanted = (
            "one value for each row" if rows is None else f"one value for each of {rows:,} rows"
        )
        raise ValueError(f"{name} must have {wanted}, not shape {values.shape}")
    if values.dtype.kind == "O":
        missing = np.array([is_null(value) for value in values])
    else:
        missing = values != values
    if missing.any():
        raise ValueError(f"{name} is null in row {missing.argmax()}; leave such rows out")
    return values


def is_null(value: Any) -> bool:
    """Whether a Python object stands for a missing value."""
    # pandas' NA is neither equal nor unequal to itself.
    same = value == value
    return value is None or not (same is True or same is np.True_)
