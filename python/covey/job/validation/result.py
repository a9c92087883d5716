"""The result of a validation or a calibration."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import polars as pl

from covey import arguments
from covey.job import summary
from covey.job.validation import scores
from covey.job.validation.sensitivity import Models, importance, vary
from covey.job.validation.splits import Splits
from covey.job.validation.study import HeldOut, Study
from covey.metrics.predictions import Confusion, Rec, Roc, place_of, rec_curve, roc_of
from covey.table.source import Source
from covey.text import counted, printable, printed

_MOST_PRINTED_CLASSES = 12


@dataclass(eq=False, repr=False)
class Validation:
    """How well a response is predicted for rows that the model has not seen.

    `covey.validate` and `Clustering.calibrate` return one. What concerns classes is `None` for a
    regression.

    Attributes:
        model: What was validated, in a word or two.
        per_cluster: After `calibrate`, a row for each cluster: its `size`, and how many rows are
            `known`; then its `class`, `errors` and `purity`, or its `mean` and `deviation`.
        clusters: After `calibrate`, the cluster of each row.
    """

    model: str
    _study: Study
    _splits: Splits
    _held: HeldOut
    per_cluster: pl.DataFrame | None = None
    clusters: pl.Series | None = None

    @property
    def task(self) -> str:
        """`"classification"` or `"regression"`."""
        return "classification" if self._study.target.class_count else "regression"

    @property
    def classes(self) -> list[Any] | None:
        """The classes: sorted, or from lowest to highest if they are ordered."""
        classes = self._study.target.classes
        return None if classes is None else classes.to_list()

    @property
    def columns(self) -> pl.DataFrame:
        """Each column's `name`, `role` and `note`."""
        return self._study.preparation.columns

    @property
    def actual(self) -> pl.Series:
        """The response of each row, in input order; null where it is unknown."""
        target = self._study.target
        return target.spelled(target.values, target.name)

    @property
    def predictions(self) -> pl.Series:
        """Each row's prediction by a model that has not seen it; null if it was never held out."""
        return self._study.target.spelled(self._held.answers.values, "prediction")

    @property
    def class_scores(self) -> pl.DataFrame | None:
        """A column for each class: the model's probability for it, or failing that its margin.

        For clusters it is the share of the rows that lie in clusters with less of the class.
        """
        names = [str(name) for name in self.classes or ()]
        found = self._held.answers.scores
        return pl.DataFrame(found, names, orient="row", nan_to_null=True) if names else None

    @cached_property
    def scores(self) -> pl.DataFrame:
        """Each `metric` and its `value`, with a 95% interval from `low` to `high`.

        `baseline` is the best that one answer for all rows can score.
        """
        held, is_crossed = self._held, self._splits.scheme not in ("holdout", "bootstrap")
        answers = held.answers[held.rows]
        return scores.tabulate(self._study.target, held.rows, answers, held.errors, is_crossed)

    @property
    def confusion(self) -> Confusion | None:
        """How often each class was taken for each."""
        rows, classes = self._held.rows, self.classes
        actual, predicted = self._study.target.values[rows], self._held.answers.values[rows]
        return None if classes is None else Confusion.of(classes, actual, predicted)

    @property
    def per_class(self) -> pl.DataFrame | None:
        """Each `class`: `rows`, `errors`, `sensitivity`, `specificity`, `precision` and `auc`."""
        confusion = self.confusion
        if confusion is None:
            return None
        sizes = zip(confusion.classes, confusion.matrix.sum(axis=1), strict=True)
        areas = [self.roc(name).auc if 0 < n < len(self._held.rows) else None for name, n in sizes]
        return confusion.per_class.with_columns(auc=pl.Series(areas, dtype=pl.Float64))

    def roc(self, positive: Any = None) -> Roc:
        """The ROC of one class against the rest; by default, of the rarest."""
        place, rows = self.place_of(positive), self._held.rows
        is_positive = self._study.target.values[rows] == place
        if is_positive.all() or not is_positive.any():
            raise ValueError("a ROC needs held-out rows both of the class and of others")
        return roc_of(is_positive, self._held.answers.scores[rows, place])

    def rec(self) -> Rec:
        """The share of rows that are predicted to within each tolerance."""
        if self.classes is not None:
            raise ValueError("a REC is for values, and the response holds classes; use roc")
        return rec_curve(self._study.target.values, self._held.answers.values)

    def place_of(self, positive: Any) -> int:
        """Where a class stands among `classes`; for `None`, the rarest."""
        target, classes = self._study.target, self.classes
        if classes is None:
            raise ValueError(f"{target.name!r} is a value and has no classes; use rec")
        if positive is None:
            return target.rarest
        return place_of(positive, classes)

    def importance(self) -> pl.DataFrame:
        """How much each `column` matters, the most important first.

        Held-out rows have the column's values replaced by those of other rows. `importance` is by
        how much the AUC or R² falls. `effect` is the share of rows whose class changes, or the
        mean change of the predicted value.
        """
        return importance(self._study, self._models, self._splits.seed)

    def sensitivity(
        self, column: str, other: str | None = None, *, points: int = 20
    ) -> pl.DataFrame:
        """The mean prediction as one or two columns go through their range, the rest as they are.

        There is a row for each setting. It ends with the response, or with each class's score.
        """
        used = [feature.name for feature in self._study.preparation.features]
        names = Source(pl.DataFrame(schema=used)).find(
            [column] if other is None else [column, other]
        )
        if len(set(names)) < len(names):
            raise ValueError(f"the two columns are both {names[0]!r}")
        points = arguments.count("points", points, least=2, most=100)
        return vary(self._study, self._models, names, points, self._splits.seed)

    def facts(self) -> dict[str, Any]:
        """The result as plain values and frames, as `--json` prints it."""
        confusion = self.confusion
        return {
            "task": self.task,
            "response": self._study.target.name,
            "model": self.model,
            "scheme": self._splits.scheme,
            "rows": len(self._held.rows),
            **dict(self.scores.select("metric", "value").iter_rows()),
            "scores": self.scores,
            "classes": self.classes,
            "confusion": None if confusion is None else confusion.matrix,
            "per_class": self.per_class,
            "per_cluster": self.per_cluster,
            "columns": self.columns,
        }

    @cached_property
    def _models(self) -> Models:
        models = self._held.models
        if not models:
            known, splits = self._study.target.known, replace(self._splits, scheme="kfold", folds=5)
            models = [(model, rows[known[rows]]) for model, rows in self._study.fits(splits)]
        return [(model, rows) for model, rows in models if len(rows)]

    def __repr__(self) -> str:
        target, confusion = self._study.target, self.confusion
        unknown = int((~target.known).sum())
        parts = [
            f"{self.task.capitalize()} of {printable(target.name, 40)} by {self.model}, "
            f"scored on {counted(len(self._held.rows), 'row')} by {self._splits}"
            + f" ({unknown:,} more have no response)"
            * bool(unknown),
            printed(self.scores),
        ]
        if confusion is not None and len(confusion.classes) <= _MOST_PRINTED_CLASSES:
            parts.append(repr(confusion))
        parts += [
            printed(table) for table in (self.per_class, self.per_cluster) if table is not None
        ]
        return "\n\n".join([*parts, summary.describe_columns(self._study.preparation)])
