"""What every estimator shares: parameters, fitted columns, saving, and scikit-learn's protocol."""

import inspect
import os
import sys
import warnings
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

from covey import _core, storage
from covey.settings import start_run
from covey.table import Labels, Matrix, Schema, Table, TableLike


class ConvergenceWarning(UserWarning):
    """A fit stopped at `max_iter` while it was still improving."""


class NotFittedError(ValueError, AttributeError):
    """A model was used before `fit`."""


class Estimator(storage.Storable):
    """Base of all estimators. A constructor only stores its arguments; `fit` checks them."""

    _schema: Schema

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

    def _require_fitted(self) -> None:
        if not self.__sklearn_is_fitted__():
            raise _not_fitted_error()(f"this {type(self).__name__} is not fitted; call fit first")

    def _warn_unconverged(self, max_iter: int) -> None:
        message = f"{type(self).__name__} had not converged at max_iter={max_iter}; raise max_iter"
        warnings.warn(message, ConvergenceWarning, stacklevel=3)

    def _state(self) -> dict[str, Any]:
        # A generator is spent by the fit and cannot be stored; like None, it promised no seed.
        spent = np.random.Generator | np.random.RandomState
        return {k: None if isinstance(v, spent) else v for k, v in vars(self).items()}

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

    labels_: Labels

    def fit_predict(self, X: TableLike, y: Any = None, **fit_params: Any) -> Labels:
        """Fit, and return `labels_`."""
        return self.fit(X, y, **fit_params).labels_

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
        table = Table(X)  # a stream can be read only once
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
