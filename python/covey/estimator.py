"""What every estimator shares: parameters, fitted columns, saving, and scikit-learn's protocol."""

import copy
import inspect
import os
import sys
import warnings
from collections.abc import Callable
from functools import cached_property, partial, wraps
from typing import TYPE_CHECKING, Any, Self, cast

import numpy as np
from numpy.typing import NDArray

from covey import _core, arguments, storage
from covey.settings import start_run
from covey.table import Labels, Matrix, Schema, Table, TableLike, is_lazy, is_pipe, row_weights


class ConvergenceWarning(UserWarning):
    """A fit stopped at `max_iter` while it was still improving."""


class NotFittedError(ValueError, AttributeError):
    """A model was used before `fit`."""


def by_parts[RowWise: Callable[..., Any]](method: RowWise) -> RowWise:
    """Lets a method that gives arrays with an entry for each row of `X` take a streamed table."""

    @wraps(method)
    def streaming(self: Estimator, X: TableLike) -> Any:
        if not is_lazy(X):
            return method(self, X)
        from covey.table.parted import open_lazy

        self._require_fitted()
        rows = open_lazy(X, self._schema, streams=True)
        if isinstance(rows, Table):
            return method(self, rows)
        light = copy.copy(self)  # which may travel to workers with each part
        vars(light).pop("labels_", None)
        return rows.gather(partial(streaming, light))

    return cast(RowWise, streaming)


class Estimator(storage.Storable):
    """Base of all estimators. A constructor only stores its arguments; `fit` checks them."""

    _schema: Schema
    _streams = False
    """Whether `fit` takes a table in parts."""

    if TYPE_CHECKING:

        def fit(self, X: TableLike, y: Any = None) -> Self: ...

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The constructor's arguments; with `deep`, also those of estimators among them."""
        params = {name: getattr(self, name) for name in _defaults(type(self))}
        for name, value in list(params.items()):
            if deep and hasattr(value, "get_params"):
                params |= {f"{name}__{key}": inner for key, inner in value.get_params().items()}
        return params

    def set_params(self, **params: Any) -> Self:
        """Change constructor arguments; `outer__inner` reaches into an estimator among them."""
        for key in sorted(params, key=lambda key: "__" in key):
            name, _, inner = key.partition("__")
            if name not in _defaults(type(self)):
                raise ValueError(
                    f"{type(self).__name__} has no parameter {name!r}; "
                    f"it has {', '.join(_defaults(type(self)))}"
                )
            if inner:
                getattr(self, name).set_params(**{inner: params[key]})
            else:
                setattr(self, name, params[key])
        return self

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the fitted model to a file that `covey.load` opens."""
        self._require_fitted()
        storage.save(self, path)

    @property
    def n_features_in_(self) -> int:
        """The number of columns at `fit`."""
        self._require_fitted()
        return self._schema.width

    @property
    def feature_names_in_(self) -> NDArray[np.object_]:
        """The names of the columns at `fit`, if they had any."""
        self._require_fitted()
        if self._schema.names is None:
            raise AttributeError("feature_names_in_ exists only after a fit on named columns")
        return np.array(self._schema.names, dtype=object)

    def _start_run(self, seeded: bool = True) -> _core.Run:
        """A run for this model. One that is not `seeded` draws nothing from a user's generator."""
        return start_run(type(self).__name__, getattr(self, "random_state", 0) if seeded else 0)

    def _fitted_columns(self, X: TableLike) -> Table:
        """The columns of `X` that the model was fitted on, in that order."""
        self._require_fitted()
        return Table(X, self._schema, type(self).__name__)

    def _open_rows(
        self,
        X: TableLike,
        sample_weight: Any,
        clusters: int = 0,
        metric: str = "euclidean",
        fitted: Schema | None = None,
    ) -> tuple[Table, NDArray[np.float64] | None]:
        """The rows of a fit that can stream, and their weights; if it must, a summary of them."""
        if is_lazy(X):
            from covey.table.parted import open_lazy

            X = open_lazy(X, fitted, self._streams)
            if not isinstance(X, Table):
                seed = arguments.seed(getattr(self, "random_state", 0)) if clusters else 0
                weights = row_weights(sample_weight, X.parts.height)
                return X.summarised(weights, clusters, metric, seed)  # type: ignore[no-any-return]
        table = Table(X, fitted, type(self).__name__)
        return table, row_weights(sample_weight, len(table))

    def _require_fitted(self) -> None:
        if not self.__sklearn_is_fitted__():
            raise _not_fitted_error()(f"this {type(self).__name__} is not fitted; call fit first")

    def _warn_unconverged(self, max_iter: int) -> None:
        message = f"{type(self).__name__} had not converged at max_iter={max_iter}; raise max_iter"
        warnings.warn(message, ConvergenceWarning, stacklevel=3)

    def _state(self) -> dict[str, Any]:
        # A generator is spent by the fit and cannot be stored; like None, it promised no seed.
        spent = np.random.Generator | np.random.RandomState
        return {k: None if isinstance(v, spent) else v for k, v in self.__getstate__().items()}

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_unlabelled"}

    def __repr__(self) -> str:
        changed = (
            f"{name}={getattr(self, name)!r}"
            for name, default in _defaults(type(self)).items()
            if repr(getattr(self, name)) != repr(default)
        )
        return f"{type(self).__name__}({', '.join(changed)})"

    def __sklearn_is_fitted__(self) -> bool:
        return "_schema" in vars(self)

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import Tags, TargetTags

        return Tags(estimator_type=None, target_tags=TargetTags(required=False))


class Clusterer(Estimator):
    """An estimator that labels the rows it is fitted on."""

    @cached_property
    def labels_(self) -> Labels:
        """The cluster of each fitted row. Those of a streamed table take a pass, on first use."""
        self._require_fitted()
        if "_unlabelled" not in vars(self):
            raise AttributeError("the copy of a streamed fit has no labels_; call predict")
        return self.predict(self._unlabelled)  # type: ignore[attr-defined,no-any-return]

    def fit_predict(self, X: TableLike, y: Any = None, **fit_params: Any) -> Labels:
        """Fit, and return `labels_`."""
        return self.fit(X, y, **fit_params).labels_

    def _keep_labels(self, table: Table, labels: Labels) -> None:
        vars(self).pop("labels_" if table.whole else "_unlabelled", None)
        if table.whole:
            self._unlabelled = table.whole
        else:
            self.labels_ = labels

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.estimator_type = "clusterer"
        return tags


class Transformer(Estimator):
    """An estimator that maps rows to new columns."""

    if TYPE_CHECKING:

        def transform(self, X: TableLike) -> Matrix: ...

    def fit_transform(self, X: TableLike, y: Any = None, **fit_params: Any) -> Matrix:
        """Fit, and transform the same rows."""
        streams = self._streams and is_lazy(X) and not is_pipe(X)
        table = X if streams else Table(X)  # which may be possible to read only once
        return self.fit(table, y, **fit_params).transform(table)

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[np.object_]:
        """Names for the columns that `transform` returns."""
        self._require_fitted()
        stem = type(self).__name__.lower()
        return np.array([f"{stem}{i}" for i in range(self._output_width())], dtype=object)

    def _output_width(self) -> int:
        return self.n_features_in_

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import TransformerTags

        tags = super().__sklearn_tags__()
        tags.transformer_tags = TransformerTags(preserves_dtype=["float64", "float32"])
        return tags


def _defaults(cls: type) -> dict[str, Any]:
    return {name: p.default for name, p in inspect.signature(cls).parameters.items()}


def _not_fitted_error() -> type[NotFittedError]:
    """Our error, which is also scikit-learn's in a program that may be catching that one."""
    theirs = sys.modules.get("sklearn.exceptions")
    if theirs is None:
        return NotFittedError
    portable = {"__reduce__": lambda error: (NotFittedError, error.args)}
    return type("NotFittedError", (NotFittedError, theirs.NotFittedError), portable)
