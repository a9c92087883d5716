"""Scores of predicted classes and values."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from covey.table.responses import UNKNOWN, is_known, one_column, response_classes, response_values
from covey.text import aligned, printable

if TYPE_CHECKING:
    import polars as pl

Doubles = NDArray[np.float64]


@dataclass(frozen=True, eq=False, repr=False)
class Confusion:
    """How often each class was taken for each. `np.asarray` gives the matrix.

    Attributes:
        classes: The classes.
        matrix: A row for each actual class, and a column for each predicted one.
    """

    classes: list[Any]
    matrix: NDArray[np.int64]

    @classmethod
    def of(cls, classes: list[Any], actual: NDArray[Any], predicted: NDArray[Any]) -> Confusion:
        """From each row's places among `classes`."""
        size = len(classes)
        counts = np.bincount(actual.astype(np.intp) * size + predicted, minlength=size * size)
        return cls(classes, counts.reshape(size, size))

    @property
    def sensitivity(self) -> Doubles:
        """For each class, the share of its rows that were found."""
        return _share(self.matrix.diagonal(), self.matrix.sum(axis=1))

    @property
    def specificity(self) -> Doubles:
        """For each class, the share of the other rows that were not taken for it."""
        mistaken = self.matrix.sum(axis=0) - self.matrix.diagonal()
        return 1 - _share(mistaken, self.matrix.sum() - self.matrix.sum(axis=1))

    @property
    def precision(self) -> Doubles:
        """For each class, the share of the rows taken for it that belong to it."""
        return _share(self.matrix.diagonal(), self.matrix.sum(axis=0))

    @property
    def accuracy(self) -> float:
        """The share of rows that were predicted rightly."""
        return float(self.matrix.trace() / self.matrix.sum())

    @property
    def balanced_accuracy(self) -> float:
        """The mean sensitivity of the classes that occur."""
        return float(np.nanmean(self.sensitivity))

    @property
    def per_class(self) -> pl.DataFrame:
        """Each `class`, with its `rows`, `errors`, `sensitivity`, `specificity` and `precision`."""
        import polars as pl

        rows = self.matrix.sum(axis=1)
        counts = {"class": self.classes, "rows": rows, "errors": rows - self.matrix.diagonal()}
        rates = {name: getattr(self, name) for name in ("sensitivity", "specificity", "precision")}
        return pl.DataFrame(counts | rates, nan_to_null=True)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        return np.array(self.matrix, dtype=dtype, copy=copy)

    def __getitem__(self, index: Any) -> Any:
        return self.matrix[index]

    def __repr__(self) -> str:
        names = [printable(name, 20) for name in self.classes]
        rows = (
            [name, *(f"{n:,}" for n in row)] for name, row in zip(names, self.matrix, strict=True)
        )
        return aligned(["actual \\ predicted", *names], rows, " " + ">" * len(names))


class Roc(NamedTuple):
    """The false and true positive rates when rows that score at least each threshold count."""

    fpr: Doubles
    tpr: Doubles
    thresholds: Doubles

    @property
    def auc(self) -> float:
        """The area under the curve: the chance that a positive row outscores a negative one."""
        return float(np.trapezoid(self.tpr, self.fpr))


class Rec(NamedTuple):
    """The share of rows that are predicted to within each tolerance."""

    tolerance: Doubles
    accuracy: Doubles

    @property
    def aoc(self) -> float:
        """The area over the curve, which is the mean absolute error."""
        return float((np.diff(self.tolerance) * (1 - self.accuracy[:-1])).sum())


def confusion(actual: Any, predicted: Any) -> Confusion:
    """The confusion matrix, with each class's sensitivity and specificity.

    Rows in which either class is null are left out.

    >>> found = confusion(["ill", "ill", "well", "well"], ["ill", "well", "well", "well"])
    >>> found.matrix.tolist(), found.sensitivity.tolist()
    ([[1, 1], [0, 2]], [0.5, 1.0])
    """
    actual = one_column(actual, None, "actual")
    sides = [actual, one_column(predicted, len(actual), "predicted")]
    if len({side.dtype.kind in "biuf" for side in sides}) > 1:
        sides = [side.astype(object) for side in sides]
    classes, codes = response_classes(np.concatenate(sides), None, "actual with predicted")
    pairs = codes.reshape(2, -1)
    pairs = pairs[:, (pairs != UNKNOWN).all(axis=0)]
    if not pairs.size:
        raise ValueError("no row has both an actual and a predicted class")
    return Confusion.of(classes.tolist(), *pairs)


def roc_curve(actual: Any, scores: Any, *, positive: Any = None) -> Roc:
    """The receiver operating characteristic, with one step for each distinct score.

    Args:
        actual: The class of each row. Rows where it is null are left out.
        scores: How strongly each row is held to be positive.
        positive: The class to set against the rest. Of two, by default, the one that sorts last.

    >>> roc_curve([0, 0, 1, 1], [0.1, 0.5, 0.5, 0.9]).auc
    0.875
    """
    found, codes = response_classes(actual, None, "actual")
    classes, known = found.tolist(), codes != UNKNOWN
    if len(classes) < 2:
        raise ValueError(f"actual has one class only, {classes[0]!r}; a ROC needs two")
    if positive is None and len(classes) > 2:
        raise ValueError(f"actual has {len(classes)} classes; name one as positive")
    place = 1 if positive is None else place_of(positive, classes)
    values = response_values(
        np.where(known, one_column(scores, len(codes), "scores"), 0), None, "scores"
    )
    return roc_of(codes[known] == place, values[known])


def roc_of(is_positive: NDArray[np.bool_], scores: Doubles) -> Roc:
    """`roc_curve` of checked rows, among which both kinds occur."""
    thresholds = np.unique(scores)[::-1]
    rates = []
    for side in (scores[~is_positive], scores[is_positive]):
        side.sort()
        rates.append(np.append(0, len(side) - side.searchsorted(thresholds)) / len(side))
    return Roc(rates[0], rates[1], np.append(np.inf, thresholds))


def rec_curve(actual: Any, predicted: Any) -> Rec:
    """The regression error characteristic: the ROC's counterpart for a continuous response.

    Rows in which either value is null are left out.

    >>> curve = rec_curve([1.0, 2.0, 3.0, 4.0], [1.0, 2.5, 2.5, 6.0])
    >>> curve.tolerance.tolist(), curve.accuracy.tolist(), curve.aoc
    ([0.0, 0.5, 2.0], [0.25, 0.75, 1.0], 0.75)
    """
    actual = one_column(actual, None, "actual")
    predicted = one_column(predicted, len(actual), "predicted")
    known = is_known(actual) & is_known(predicted)
    if not known.any():
        raise ValueError("no row has both an actual and a predicted value")
    sides = {"actual": actual, "predicted": predicted}
    a, b = (response_values(np.where(known, v, 0), None, name) for name, v in sides.items())
    errors = np.sort(abs(a - b)[known])
    tolerance = np.unique(np.append(0, errors))
    return Rec(tolerance, errors.searchsorted(tolerance, "right") / len(errors))


def place_of(positive: Any, classes: list[Any]) -> int:
    """Where a class that the user named stands among `classes`."""
    if positive not in classes:
        raise ValueError(f"positive must be one of the classes {classes[:12]}, not {positive!r}")
    return classes.index(positive)


def _share(part: NDArray[Any], whole: NDArray[Any]) -> Doubles:
    return np.asarray(part / np.where(whole > 0, whole, np.nan), np.float64)
