"""Frames of any library, and files, as polars frames; and polars frames as matrices."""

import os
import sys
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from covey import _core
from covey.settings import start_run
from covey.table.intake import Matrix
from covey.table.schema import listed, require_columns


def to_frame(source: Any, columns: Sequence[str] | None = None) -> pl.DataFrame:
    """A frame or file as a polars frame: all of it, or only `columns`, in that order."""
    if isinstance(source, str | os.PathLike):
        from covey.table.reading import reading_errors, scan

        with reading_errors(source):
            return to_frame(scan(source), columns)
    if _is_pandas(source):
        source = _from_pandas(source, columns)
    elif not isinstance(source, pl.DataFrame | pl.LazyFrame):
        source = pl.DataFrame(source)
    frame: pl.DataFrame | pl.LazyFrame = source
    if columns is not None:
        names = frame.collect_schema().names()
        require_columns(columns, names)
        if isinstance(frame, pl.DataFrame):
            return pl.DataFrame([frame.get_column(name) for name in columns])
        # By position, because polars reads a name such as "*" or "^a$" as a pattern.
        position = {name: i for i, name in enumerate(names)}
        frame = frame.select(pl.nth([position[name] for name in columns]))
    return frame.collect() if isinstance(frame, pl.LazyFrame) else frame


def has_names(source: Any) -> bool:
    """Whether the columns have real names; pandas numbers them when they have none."""
    return not _is_pandas(source) or any(isinstance(name, str) for name in source.columns)


def frame_to_matrix(frame: pl.DataFrame) -> Matrix:
    """A C-ordered matrix of a frame's numbers, with NaN for nulls."""
    for column in frame:
        if not (column.dtype.is_numeric() or column.dtype in (pl.Boolean, pl.Null)):
            raise TypeError(
                f"column {column.name!r} holds {column.dtype}, not numbers{_first_word(column)}; "
                "select the numeric columns, or let covey.cluster prepare the table"
            )
    single = all(dtype == pl.Float32 for dtype in frame.dtypes)
    dtype = pl.Float32 if single else pl.Float64
    run = start_run("Reading")
    run.reserve(
        frame.height * frame.width * (4 if single else 8),
        "the table as a matrix",
        "use fewer rows or columns",
    )
    matrix = np.empty(frame.shape, np.float32 if single else np.float64)
    # In slices, so that columns which need converting are never all held twice.
    step = max(2**22 // frame.width, 2**14)
    for start in range(0, frame.height, step):
        part = frame.slice(start, step)
        columns = [(c if c.dtype == dtype else c.cast(dtype)).to_numpy() for c in part]
        _core.interleave(run, matrix[start : start + step], columns)
    return matrix


def _first_word(column: pl.Series) -> str:
    if column.dtype != pl.String:
        return ""
    words = (column.cast(pl.Float64, strict=False).is_null() & column.is_not_null()).arg_true()
    return f" (row {words[0]} is {column[words[0]][:40]!r})" if len(words) else ""


def _is_pandas(source: object) -> bool:
    pandas = sys.modules.get("pandas")
    return pandas is not None and isinstance(source, pandas.DataFrame)


def _from_pandas(frame: Any, wanted: Sequence[str] | None) -> pl.DataFrame:
    """Column by column: the index stays out, and pyarrow is not needed."""
    names = [str(name) for name in frame.columns]
    if wanted is not None:
        require_columns(wanted, names)
    kept = set(names if wanted is None else wanted)
    if repeated := [name for name, times in Counter(names).items() if times > 1 and name in kept]:
        raise ValueError(f"the table has several columns named {listed(repeated)}; rename them")
    columns = zip(names, frame.items(), strict=True)
    return pl.DataFrame([_from_series(name, pair[1]) for name, pair in columns if name in kept])


def _from_series(name: str, column: Any) -> pl.Series:
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "biuf":
        return pl.Series(name, column.to_numpy(), nan_to_null=True)
    if getattr(column.dtype, "ordered", False):  # an enum is polars' type with an order
        levels = [str(level) for level in column.dtype.categories]
        codes = pl.Series(column.cat.codes.to_numpy()).replace(-1, None)
        return pl.Series(name, levels, pl.Enum(levels)).gather(codes)
    try:
        return pl.Series(name, column)
    except ImportError, TypeError, ValueError:
        return pl.Series(name, column.to_numpy(object, na_value=None).tolist(), strict=False)
