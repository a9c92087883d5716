"""The models that `validate` knows by name, and how any model is fitted and asked."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from importlib import import_module
from typing import Any

import numpy as np
import polars as pl

import covey
from covey import arguments
from covey.estimator import Clusterer
from covey.job.methods import takes_mixed
from covey.job.target import Target
from covey.job.validation.scores import Answers, standings
from covey.job.validation.splits import Places
from covey.supervised.base import Classifier, Regressor, unfitted
from covey.supervised.naming import RULES, decide
from covey.table import Matrix
from covey.table.preparation import Preparation

OWN = ("cluster", "local")
BORROWED = ("pcr", "pls", "svm", "ann")
ENSEMBLES = ("bagging", "boosting")


@dataclass
class Recipe:
    """A model's name or an estimator, with the arguments of `validate` that bear on it."""

    model: Any
    ensemble: str | None
    n_clusters: int | None
    rule: str | None
    seed: int

    def __post_init__(self) -> None:
        if self.is_named:
            arguments.choice("model", self.model, OWN + BORROWED)
        elif isinstance(self.model, type) or not hasattr(self.model, "fit"):
            raise TypeError(f"model must be a name or an estimator, not {self.model!r}")
        elif not hasattr(self.model, "predict") and self.kind != "clusterer":
            raise TypeError(f"model must predict, and {type(self.model).__name__} does not")
        if self.ensemble is not None:
            arguments.choice("ensemble", self.ensemble, ENSEMBLES)
        if self.n_clusters is not None and self.model != "cluster":
            raise ValueError("n_clusters is for the model 'cluster' alone")
        if self.rule is not None:
            arguments.choice("rule", self.rule, RULES)
            if self.model not in OWN and self.kind != "clusterer":
                raise ValueError("rule is for the models 'cluster' and 'local', and for clusterers")
        if self.ensemble or self.model in BORROWED:
            _borrowed(self.ensemble or self.model)

    @property
    def is_named(self) -> bool:
        """Whether the model was given by name."""
        return isinstance(self.model, str)

    @property
    def kind(self) -> str | None:
        """`classifier`, `regressor` or `clusterer`, for an estimator that tells."""
        for base in (Classifier, Regressor, Clusterer):
            if isinstance(self.model, base):
                return base.__name__.lower()
        if not hasattr(self.model, "__sklearn_tags__"):
            return None
        kind: str | None = self.model.__sklearn_tags__().estimator_type
        return "clusterer" if kind == "density_estimator" else kind

    def task(self, stated: str) -> str:
        """The task, which an estimator settles if the user has not."""
        own = {"regressor": "regression", "classifier": "classification"}.get(self.kind or "")
        if own and stated not in ("auto", own):
            raise ValueError(f"task is {stated!r}, but {self} is a {self.kind}")
        return own or stated

    def __str__(self) -> str:
        name = self.model if self.is_named else type(self.model).__name__
        return f"{name} with {self.ensemble}" if self.ensemble else name

    def fit(
        self, preparation: Preparation, table: pl.DataFrame, target: Target, rows: Places
    ) -> Fitted:
        """A new model of the response, from `table`, which holds the target's `rows`."""
        inner = getattr(self.model, "clusterer", self.model)
        is_mixed = not self.ensemble and takes_mixed(inner)
        x = preparation.mixed(table) if is_mixed else preparation.matrix(table)
        y, known = target.values[rows], target.known[rows]
        model = self._build(x, target)
        if not known.all() and isinstance(model, covey.ClusterClassifier):
            y = np.where(known, y, np.nan)
        elif not known.all():
            x, y = x[np.flatnonzero(known)], y[known]
        with warnings.catch_warnings():
            if self.model in BORROWED:
                warnings.simplefilter("ignore")  # about settings that the user did not choose
            if self.ensemble:
                model = _borrowed(self.ensemble).fitted_ensemble(
                    self.ensemble, model, x, y, self.seed
                )
            else:
                model.fit(x, y)
        return Fitted(preparation, model, is_mixed, target.class_count, target.steps)

    def _build(self, x: Any, target: Target) -> Any:
        classes = target.class_count
        model: Any
        if self.model in BORROWED:
            return _borrowed(self.model).build(self.model, bool(classes), x, self.seed)
        if self.model == "local":
            return (
                covey.LocalClassifier(rule=self.rule or "majority")
                if classes
                else covey.LocalRegressor()
            )
        if self.model == "cluster" and not classes:
            count = self.n_clusters or _supported(x, 4)
            return covey.GeneticClusterRegressor(count, random_state=self.seed)
        if self.model == "cluster":
            count = self.n_clusters or _supported(x, max(3 * classes, min(int(len(x) ** 0.5), 50)))
            model = covey.GeneticKMeans(count, max_generations=10, random_state=self.seed)
        else:
            model = unfitted(self.model)
        if self.model == "cluster" or self.kind == "clusterer":
            if not classes:
                raise ValueError(
                    f"{self} names clusters after classes, and {target.name!r} is a value; use "
                    "the model 'cluster', or pass task='classification'"
                )
            model = covey.ClusterClassifier(model, rule=self.rule or "balanced")
        if isinstance(model, covey.ClusterClassifier) and target.steps is not None:
            # The classes are numbered in order, and stand on these steps.
            ladder: list[int | None] = [None] * (target.steps[-1] + 1)
            for place, step in enumerate(target.steps):
                ladder[step] = place
            model.set_params(ordered=ladder)
        return model


@dataclass
class Fitted:
    """A model with the preparation of the rows that it learnt from."""

    preparation: Preparation
    model: Any
    is_mixed: bool
    class_count: int
    steps: Places | None = None

    def answer(self, values: Sequence[Any]) -> Answers:
        """The model's predictions."""
        x = self.preparation.rows(values, self.is_mixed)
        model, scores = self.model, np.zeros((len(x), self.class_count))
        if not self.class_count:
            return Answers(np.asarray(model.predict(x), np.float64).reshape(len(x)), scores)
        seen = np.asarray(getattr(model, "classes_", range(self.class_count)), np.intp)
        if hasattr(model, "predict_proba"):
            scores[:, seen] = model.predict_proba(x)
            if isinstance(model, covey.LocalClassifier):
                return Answers(decide(scores, self.steps), scores)
        predicted = np.asarray(model.predict(x)).reshape(len(x))
        if not np.isin(predicted, range(self.class_count)).all():
            raise ValueError(f"{type(model).__name__} predicts values; pass task='regression'")
        predicted = predicted.astype(np.intp)
        if isinstance(model, covey.ClusterClassifier):
            ranks = np.zeros_like(scores)
            ranks[:, seen] = standings(
                scores[:, seen], model.cluster_shares_, model.counts_.sum(axis=1)
            )
            return Answers(predicted, ranks, scores)
        if hasattr(model, "predict_proba"):
            return Answers(predicted, scores)
        if hasattr(model, "decision_function"):
            margins = model.decision_function(x)
            scores[:, seen] = margins if margins.ndim == 2 else np.column_stack([-margins, margins])
        else:
            scores[np.arange(len(x)), predicted] = 1
        return Answers(predicted, scores)


def _supported(x: Matrix, wanted: int) -> int:
    """As many of the `wanted` clusters as the distinct rows allow."""
    for rows in (x[: 20 * wanted], x):
        distinct = len(np.unique(rows, axis=0))
        if distinct >= wanted:
            break
    return min(wanted, distinct)


def _borrowed(name: str) -> Any:
    try:
        return import_module("covey.job.validation.borrowed")
    except ImportError as error:
        raise ImportError(
            f'{name} needs scikit-learn: run pip install ".[models]" in covey\'s source folder'
        ) from error
