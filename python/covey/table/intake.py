"""Turning whatever a user passes into the matrix that the core takes."""

import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from covey import _core
from covey.settings import start_run
from covey.table.schema import Schema, require_columns

if TYPE_CHECKING:
    import polars as pl

type TableLike = Any
"""An array, nested lists, a polars or pandas frame, an Arrow stream, a path, a glob, or a Dask
DataFrame or Array."""
type Matrix = NDArray[np.floating[Any]]
type Labels = NDArray[np.int32]


class Table:
    """A user's table, with the columns of a `fitted` model picked out if one is given.

    Arrays never go through polars, which can hang in a forked process.

    Attributes:
        first_row: Where the rows start, if they are one part of a table.
        passes, whole: If the rows only stand in for a table in parts: what passes over it, and it.
    """

    schema: Schema
    first_row = 0
    passes: Callable[[str, bytes], bytes] | None = None
    whole: Any = None
    _data: NDArray[Any] | pl.DataFrame

    def __init__(
        self,
        source: TableLike,
        fitted: Schema | None = None,
        model: str = "the model",
        *,
        named: bool = True,
    ) -> None:
        if is_lazy(source):
            from covey.table.parted import open_lazy

            source = open_lazy(source, fitted, streams=False)
        if isinstance(source, Table):
            self.first_row = source.first_row
            source, named = source._data, source.schema.names is not None
        if is_frame_like(source):
            from covey.table.frames import has_names, to_frame

            named = named and has_names(source)
            self._data = to_frame(source, fitted.names if fitted and named else None)
            self.schema = Schema(self._data.width, tuple(self._data.columns) if named else None)
        else:
            self._data = _to_array(source)
            self.schema = Schema(self._data.shape[1])
        rows, width = self._data.shape
        if rows == 0 or width == 0:
            raise ValueError(
                f"the table has no {'columns' if rows else 'rows'}: {rows} sample(s) and {width} "
                f"feature(s) (shape={rows, width}) while a minimum of 1 is required."
            )
        if fitted and fitted.width != width:
            raise ValueError(
                f"X has {width} features, but {model} is expecting {fitted.width} features as input"
            )
        if fitted and fitted.names and self.schema.names:
            require_columns(fitted.names, self.schema.names)

    def __len__(self) -> int:
        return len(self._data)

    @property
    def height(self) -> int:
        """The number of rows in the whole table."""
        return len(self)

    @property
    def cells(self) -> NDArray[Any] | pl.DataFrame:
        """The array or frame, with its own types."""
        return self._data

    @property
    def is_single(self) -> bool:
        """Whether every column is `float32`."""
        if isinstance(self._data, np.ndarray):
            return self._data.dtype.type is np.float32
        return all(str(dtype) == "Float32" for dtype in self._data.dtypes)

    def with_cells(self, cells: Matrix) -> Table:
        """Other values under the same column names."""
        table = Table(cells)
        table.schema = self.schema
        return table

    @contextmanager
    def numbers(self) -> Iterator[Matrix]:
        """The table as a C-ordered `float32` or `float64` matrix, uncopied if it already is one.

        The core finds nulls, NaNs and infinities in passing, which saves a pass over the rows.
        Inside this block, its complaint becomes an error that names the column and row.
        """
        matrix = self._to_matrix()
        try:
            yield matrix
        except _core.UnusableValue as error:
            raise self._unusable(matrix, *error.args) from None

    @contextmanager
    def counting_on(self) -> Iterator[None]:
        """For code that numbers rows from 0 in its errors, although these may be a later part."""
        try:
            yield
        except (TypeError, ValueError) as error:
            if not self.first_row or not (found := re.search(r"\brow (\d+)", str(error))):
                raise
            row = f"row {self.first_row + int(found[1])}"
            raise type(error)(str(error).replace(found[0], row, 1)) from None

    def _to_matrix(self) -> Matrix:
        if isinstance(self._data, np.ndarray):
            return _array_to_matrix(self._data)
        from covey.table.frames import frame_to_matrix

        return frame_to_matrix(self._data)

    def _unusable(self, matrix: Matrix, row: int, column: int) -> ValueError:
        place = f"{self.schema.describe(column)}, row {row} (counting from 0)"
        value = matrix[row, column]
        if np.isnan(value):
            return ValueError(
                f"{place} is null or NaN; fill or drop it, or let covey.cluster fill the gaps"
            )
        if np.isinf(value):
            return ValueError(f"{place} is infinite ({value}); replace or drop it")
        return ValueError(f"{place} is {value:g}, too large to square; rescale the column")


def is_frame_like(source: object) -> bool:
    """Whether `source` has named, typed columns or is a file, and so is read through polars."""
    return not isinstance(source, np.ndarray) and (
        isinstance(source, str | os.PathLike)
        or hasattr(source, "__arrow_c_stream__")
        or hasattr(source, "collect_schema")
    )


def is_collection(source: object) -> bool:
    """Whether `source` is a Dask DataFrame or Array."""
    return hasattr(type(source), "to_delayed")


def is_pipe(source: object) -> bool:
    """Whether `source` is a path that can be read only once."""
    if not isinstance(source, str | os.PathLike):
        return False
    path = Path(source)
    return str(path) == "-" or (path.exists() and not path.is_file() and not path.is_dir())


def is_lazy(source: object) -> bool:
    """Whether the rows of `source` have yet to be read, and so may be more than memory holds."""
    if isinstance(source, np.ndarray | Table):
        return False
    kind = type(source)
    is_query = hasattr(kind, "collect_batches") or hasattr(kind, "is_parted")
    return is_query or isinstance(source, str | os.PathLike) or is_collection(source)


def row_weights(sample_weight: object, rows: int) -> NDArray[np.float64] | None:
    """`sample_weight` as one finite, non-negative number for each row."""
    if sample_weight is None:
        return None
    try:
        weights = np.asarray(sample_weight, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise TypeError(f"sample_weight must be numbers: {error}") from None
    if weights.ndim == 0:
        weights = np.full(rows, weights)
    if weights.shape != (rows,):
        raise ValueError(f"sample_weight has shape {weights.shape}, but there are {rows:,} rows")
    usable = (weights >= 0) & (weights < np.inf)
    if not usable.all():
        row = int(usable.argmin())
        raise ValueError(
            f"sample_weight must be finite and not negative, but row {row} has {weights[row]}"
        )
    if not weights.any():
        raise ValueError("sample_weight is zero for every row; give some row a weight")
    if not 1e-25 < weights.max() < 1e25:
        raise ValueError(
            f"the largest sample_weight is {weights.max():g}; rescale it to between 1e-25 and 1e25"
        )
    return np.require(weights, requirements=["C", "A"])


def _to_array(source: object) -> NDArray[Any]:
    if hasattr(source, "toarray"):
        raise TypeError("sparse input is not supported; pass X.toarray()")
    if type(source) is not np.ndarray and isinstance(source, np.ma.MaskedArray):
        source = np.ma.filled(source.astype(_float_type(source.dtype)), np.nan)
    try:
        array = np.asarray(source)
    except ValueError:
        raise ValueError("the rows of the table differ in length") from None
    if array.ndim == 0:
        raise TypeError(f"expected an array, a frame or a path, not {type(source).__name__}")
    if array.shape == (0,):
        array = array.reshape(0, 0)
    if array.ndim != 2:
        raise ValueError(
            f"expected a 2-D table of rows and columns, not shape {array.shape}. "
            "Reshape your data: x.reshape(-1, 1) makes one column"
        )
    return array


def _float_type(dtype: np.dtype[Any]) -> type[np.floating[Any]]:
    return np.float32 if dtype.type is np.float32 else np.float64


def _array_to_matrix(array: NDArray[Any]) -> Matrix:
    dtype = _float_type(array.dtype)
    if array.dtype == dtype and array.flags.c_contiguous and array.flags.aligned:
        return array
    if array.dtype.kind == "c":
        raise ValueError("Complex data not supported; pass the real and imaginary parts as columns")
    if array.dtype.kind not in "biufO":
        raise TypeError(f"the table must hold numbers, not {array.dtype}")
    start_run("").reserve(
        array.size * np.dtype(dtype).itemsize,
        "a C-ordered floating-point copy of the table",
        "pass a C-ordered float32 or float64 array",
    )
    try:
        return np.array(array, dtype=dtype, order="C")
    except TypeError, ValueError, OverflowError:
        for (row, column), cell in np.ndenumerate(array):
            try:
                np.float64(cell)
            except (TypeError, ValueError, OverflowError) as error:
                raise TypeError(f"column {column}, row {row} is not a number: {error}") from None
        raise
