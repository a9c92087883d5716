"""Bringing columns to a common scale."""

from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from covey import _core, arguments
from covey.estimator import Transformer, by_parts
from covey.table import Matrix, TableLike

METHODS = ("standard", "mean_absolute", "robust", "range", "whiten")


class Scaler(Transformer):
    """Subtracts each column's centre and divides by its spread. A constant column becomes 0.

    Args:
        method: `"standard"` uses the mean and the standard deviation; `"mean_absolute"` the mean
            and the mean absolute deviation; `"robust"` the median and the interquartile range,
            or the mean distance from the median where that range is 0; `"range"` maps the
            minimum and maximum to 0 and 1. `"whiten"` standardises and then removes the
            correlations, so that Euclidean distances become Mahalanobis distances.

    Attributes:
        center_: What is subtracted from each column.
        scale_: What each column is divided by.
        whitening_: For `"whiten"`, the symmetric matrix that standardised rows are multiplied
            by, which maps a direction without variance to 0. Otherwise `None`.

    >>> Scaler("range").fit_transform([[1.0, 7.0], [2.0, 7.0], [5.0, 7.0]]).tolist()
    [[0.0, 0.0], [0.25, 0.0], [1.0, 0.0]]
    """

    whitening_: NDArray[np.float64] | None
    _colouring: NDArray[np.float64] | None
    _streams = True

    def __init__(self, method: str = "standard") -> None:
        self.method = method

    def fit(self, X: TableLike, y: Any = None, sample_weight: Any = None) -> Self:
        """Measure the columns. `y` is ignored."""
        whiten = arguments.choice("method", self.method, METHODS) == "whiten"
        table, weights = self._open_rows(X, sample_weight)
        method, passes = "standard" if whiten else self.method, table.passes
        with table.numbers() as x:
            run = self._start_run()
            columns = _core.measure_columns(run, x, weights, method, passes)
            matrices = (
                _core.whitening(run, x, weights, *columns, passes) if whiten else (None, None)
            )
        self.center_, self.scale_ = columns
        self.whitening_, self._colouring = matrices
        self._schema = table.schema
        return self

    @by_parts
    def transform(self, X: TableLike) -> Matrix:
        """The scaled rows."""
        with self._fitted_columns(X).numbers() as x:
            run = self._start_run()
            if self.whitening_ is None:
                return _core.scale_columns(run, x, self.center_, self.scale_, False)
            factors = self.whitening_ / self.scale_[:, None]
            return _core.project(run, x, self.center_, factors, np.zeros_like(self.center_))

    def inverse_transform(self, X: TableLike) -> Matrix:
        """Scaled rows in the table's own units again."""
        with self._fitted_columns(X).numbers() as x:
            run = self._start_run()
            if self._colouring is None:
                return _core.scale_columns(run, x, self.center_, self.scale_, True)
            factors = self._colouring * self.scale_
            return _core.project(run, x, np.zeros_like(self.center_), factors, self.center_)

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[np.object_]:
        """The input's names: each column stays where it was."""
        numbered = [f"x{i}" for i in range(self.n_features_in_)]
        given = numbered if input_features is None else input_features
        return np.array(self._schema.names or given, dtype=object)
