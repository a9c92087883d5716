"""What classifiers, regressors and selectors add to an estimator."""

import copy
import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray

from covey import _core, arguments
from covey.estimator import Estimator, Transformer
from covey.table import Labels, Matrix, TableLike, row_weights
from covey.table.responses import UNKNOWN, is_known, one_column, response_classes, response_values

_LARGEST_POPULATION = 1000


class Supervised(Estimator):
    """An estimator whose `fit` needs `y`."""

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags


class Regressor(Supervised):
    """An estimator that predicts a number."""

    def predict(self, X: TableLike) -> NDArray[np.float64]:
        """The predicted response of each row."""
        raise NotImplementedError

    def score(self, X: TableLike, y: Any, sample_weight: Any = None) -> float:
        """R²: the share of the variance of `y` that the predictions explain."""
        predicted = self.predict(X)
        actual, weights = (
            response_values(y, len(predicted)),
            row_weights(sample_weight, len(predicted)),
        )
        error = np.average((actual - predicted) ** 2, weights=weights)
        variance = np.average((actual - np.average(actual, weights=weights)) ** 2, weights=weights)
        return float(1 - error / variance) if variance else float(error == 0)

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import RegressorTags

        tags = super().__sklearn_tags__()
        tags.estimator_type, tags.regressor_tags = "regressor", RegressorTags()
        return tags


class Classifier(Supervised):
    """An estimator that predicts a class. Rows whose class is null are not learnt from."""

    classes_: NDArray[Any]

    def predict(self, X: TableLike) -> NDArray[Any]:
        """The predicted class of each row."""
        raise NotImplementedError

    def score(self, X: TableLike, y: Any, sample_weight: Any = None) -> float:
        """The share of the rows of known class that are predicted rightly."""
        predicted = self.predict(X)
        actual, weights = one_column(y, len(predicted)), row_weights(sample_weight, len(predicted))
        known = is_known(actual)
        if not known.any():
            raise ValueError("y is null or NaN in every row")
        right = actual[known] == predicted[known]
        return float(np.average(right, weights=None if weights is None else weights[known]))

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import ClassifierTags

        tags = super().__sklearn_tags__()
        tags.estimator_type, tags.classifier_tags = "classifier", ClassifierTags()
        return tags


class Selector(Supervised, Transformer):
    """An estimator that keeps some of the columns."""

    support_: NDArray[np.bool_]

    def get_support(self, indices: bool = False) -> NDArray[Any]:
        """Whether each column was chosen; with `indices`, the places of those that were."""
        self._require_fitted()
        return np.flatnonzero(self.support_) if indices else self.support_.copy()

    def transform(self, X: TableLike) -> Matrix:
        """The chosen columns."""
        with self._fitted_columns(X).numbers() as x:
            _core.require_usable(self._start_run(seeded=False), x)
        return x.compress(self.support_, axis=1)

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[np.object_]:
        """The names of the chosen columns. Columns without names are `x1`, `x2`, …"""
        names = self._names() if input_features is None else input_features
        return np.array(names, dtype=object).compress(self.get_support())

    def _names(self) -> list[str]:
        places = range(1, self.n_features_in_ + 1)
        return list(self._schema.names or (f"x{place}" for place in places))

    def _choose(self, chosen: list[int], width: int) -> None:
        self.support_ = np.isin(np.arange(width), chosen)


def two_or_more_classes(y: Any, rows: int) -> tuple[NDArray[Any], Labels]:
    """`response_classes`, for a fit."""
    classes, codes = response_classes(y, rows)
    if len(classes) < 2:
        known = int((codes != UNKNOWN).sum())
        raise ValueError(
            f"y has one class only, {classes.tolist()[0]!r}, in its {known:,} sample(s); "
            "there is nothing to tell apart"
        )
    return classes, codes


def effort(population_size: object, max_generations: object) -> tuple[int, int]:
    """The checked size and length of a genetic search."""
    return (
        arguments.count("population_size", population_size, least=2, most=_LARGEST_POPULATION),
        arguments.count("max_generations", max_generations, least=0),
    )


def unfitted(model: Any) -> Any:
    """A copy of `model` in which no earlier fit can live on, as one with `warm_start` would."""
    base = sys.modules.get("sklearn.base")
    return base.clone(model) if base and hasattr(model, "get_params") else copy.deepcopy(model)
