"""The models that come from scikit-learn, through the `models` extra."""

from typing import Any, Self

import numpy as np
from sklearn import ensemble
from sklearn.base import BaseEstimator, ClassifierMixin, TransformerMixin, clone
from sklearn.compose import TransformedTargetRegressor
from sklearn.cross_decomposition import PLSRegression
from sklearn.decomposition import PCA
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, SVR

from covey.table import Matrix

_MEMBERS = 10
_MOST_LATENT = 5
_MOST_ROWS_AT_ONCE = 5000
_MOST_SVM_ROWS = 100_000


def build(name: str, classes: bool, x: Matrix, seed: int) -> Any:
    """An unfitted model for the prepared rows `x`."""
    if name in ("pcr", "pls"):
        first = PCA(0.99, svd_solver="full") if name == "pcr" else _Latent(classes)
        last = LogisticRegression(max_iter=1000) if classes else LinearRegression()
        return make_pipeline(first, last)
    if name == "svm":
        if len(x) > _MOST_SVM_ROWS:
            raise ValueError(
                f"svm takes up to {_MOST_SVM_ROWS:,} rows, and would learn from {len(x):,}; "
                "use 'ann' or 'local'"
            )
        model = SVC(C=3) if classes else SVR(C=3)
    else:
        whole = {"solver": "lbfgs", "alpha": 1.0, "max_iter": 300}
        settings = whole if len(x) <= _MOST_ROWS_AT_ONCE else {"early_stopping": True}
        network = MLPClassifier if classes else MLPRegressor
        model = network(hidden_layer_sizes=(32,), random_state=seed % 2**32, **settings)
    return model if classes else TransformedTargetRegressor(model, transformer=StandardScaler())


def fitted_ensemble(name: str, model: Any, x: Matrix, y: Any, seed: int) -> Any:
    """Copies of `model`, bagged or boosted. Rows whose `y` is NaN are left out."""
    classes = model.__sklearn_tags__().estimator_type == "classifier"
    x, y = x[y == y], y[y == y].astype(np.intp if classes else np.float64)
    kind = getattr(
        ensemble,
        ("Bagging" if name == "bagging" else "AdaBoost")
        + ("Classifier" if classes else "Regressor"),
    )
    member = _Resampled(model) if classes else model
    try:
        return kind(member, n_estimators=_MEMBERS, random_state=seed % 2**32).fit(x, y)
    except ValueError as error:
        # Boosting stops at a member that is no better than chance, even the first.
        if "worse than random" not in str(error):
            raise
        return model.fit(x, y)


class _Latent(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """The PLS components of the rows, towards a value or towards the classes' indicators."""

    def __init__(self, classes: bool) -> None:
        self.classes = classes

    def fit(self, X: Matrix, y: Any) -> Self:
        y = (y[:, None] == np.unique(y)).astype(float) if self.classes else y
        rank = int(np.linalg.matrix_rank(X - X.mean(axis=0)))
        self.pls_ = PLSRegression(min(max(rank, 1), _MOST_LATENT), scale=False).fit(X, y)
        return self

    def transform(self, X: Matrix) -> Any:
        return self.pls_.transform(X)


class _Resampled(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Any classifier as one that takes weights: it learns from rows drawn by them."""

    def __init__(self, model: Any, random_state: int = 0) -> None:
        self.model = model
        self.random_state = random_state

    def fit(self, X: Matrix, y: Any, sample_weight: Any = None) -> Self:
        weights = np.ones(len(y)) if sample_weight is None else sample_weight
        self.classes_, firsts = np.unique(y, return_index=True)
        # Evenly spaced draws give each row the number of copies that its weight asks for.
        marks = (np.arange(len(y)) + np.random.default_rng(self.random_state).random()) / len(y)
        drawn = np.searchsorted(weights.cumsum() / weights.sum(), marks).clip(max=len(y) - 1)
        rows = np.concatenate([drawn, firsts[~np.isin(self.classes_, y[drawn])]])
        self.model_ = clone(self.model).fit(X[rows], y[rows])
        return self

    def predict(self, X: Matrix) -> Any:
        return self.model_.predict(X)

    def predict_proba(self, X: Matrix) -> Any:
        if hasattr(self.model_, "predict_proba"):
            return self.model_.predict_proba(X)
        return (self.predict(X)[:, None] == self.classes_).astype(float)
