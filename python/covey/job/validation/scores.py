"""Scores of held-out predictions, with their intervals and baselines."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from covey.job.target import Target
from covey.job.validation.splits import Places
from covey.metrics.predictions import Confusion, Doubles, roc_of

_Z = 1.96
_SHARES = ("accuracy", "balanced_accuracy", "auc")


@dataclass
class Answers:
    """Predicted values or classes.

    Attributes:
        scores: For each class, a number by which rows can be ranked, whichever fold they are in.
        shares: The model's own probabilities, where those are not the `scores`.
    """

    values: NDArray[Any]
    scores: Doubles
    shares: Doubles | None = None

    def __getitem__(self, rows: Any) -> Answers:
        shares = None if self.shares is None else self.shares[rows]
        return Answers(self.values[rows], self.scores[rows], shares)


def standings(shares: Doubles, clusters: Doubles, sizes: NDArray[Any]) -> Doubles:
    """Each share of a class as a percentile among rows that lie in `clusters` of these `sizes`.

    The shares themselves cannot be compared across folds. Holding out a row lowers its own class's
    share of its cluster, so that each cluster's rows would be ranked the wrong way round.
    """
    found = np.empty_like(shares)
    for place, column in enumerate(clusters.T):
        order = column.argsort()
        below = np.append(0, sizes[order].cumsum()) / sizes.sum()
        ends = [column[order].searchsorted(shares[:, place], side) for side in ("left", "right")]
        found[:, place] = (below[ends[0]] + below[ends[1]]) / 2
    return found


def measure(target: Target, rows: Places, answers: Answers) -> dict[str, float]:
    """Every score of the `answers` for `rows`, whose responses are known."""
    actual, predicted = target.values[rows], answers.values
    if not target.class_count:
        squares, variance = float(((actual - predicted) ** 2).mean()), float(actual.var())
        r2 = 1 - squares / variance if variance else np.nan
        return {"r2": r2, "rmse": squares**0.5, "mae": float(abs(actual - predicted).mean())}
    confusion = Confusion.of(list(range(target.class_count)), actual, predicted)
    present = np.flatnonzero(confusion.matrix.any(axis=1))
    # With two classes, one curve mirrors the other.
    ranked = present[1:] if target.class_count == 2 or len(present) == 1 else present
    areas = [roc_of(actual == place, answers.scores[:, place]).auc for place in ranked]
    scores = {
        "accuracy": confusion.accuracy,
        "balanced_accuracy": confusion.balanced_accuracy,
        "auc": float(np.mean(areas)) if areas else np.nan,
    }
    if target.steps is not None:
        scores["steps_off"] = float(abs(target.steps[actual] - target.steps[predicted]).mean())
    return scores


def baselines(target: Target, rows: Places) -> dict[str, float]:
    """The best of each score that one answer for all rows can reach."""
    actual = target.values[rows]
    if not target.class_count:
        return {"r2": 0.0, "rmse": float(actual.std()), "mae": _off_median(actual)}
    sizes = np.bincount(actual)
    scores = {
        "accuracy": float(sizes.max() / len(actual)),
        "balanced_accuracy": float(1 / np.count_nonzero(sizes)),
        "auc": 0.5,
    }
    return (
        scores
        if target.steps is None
        else scores | {"steps_off": _off_median(target.steps[actual])}
    )


def jackknife_errors(target: Target, rows: Places, answers: Answers, groups: Places) -> Doubles:
    """The standard error of each score, from leaving out each of the rows' `groups` in turn."""
    kept = (groups != group for group in np.unique(groups))
    trials = [measure(target, rows[rest], answers[rest]) for rest in kept if rest.any()]
    return np.asarray(spreads(trials) * max(len(trials) - 1, 0) ** 0.5, np.float64)


def spreads(trials: list[dict[str, float]]) -> Doubles:
    """The standard deviation of each score, over the trials in which it is defined."""
    table = np.ma.masked_invalid([list(trial.values()) for trial in trials])
    return np.asarray(np.ma.filled(table.std(axis=0), np.nan), np.float64)


def tabulate(
    target: Target, rows: Places, answers: Answers, errors: Doubles, is_crossed: bool
) -> pl.DataFrame:
    """Each `metric`, its `value`, the `low` and `high` ends of a 95% interval, and `baseline`.

    `is_crossed` says that the scored rows also trained each other's models.
    """
    values, idle = measure(target, rows, answers), baselines(target, rows)
    table = []
    for (name, value), error in zip(values.items(), errors.tolist(), strict=True):
        if name == "auc" and is_crossed:
            # Two like rows of one class then lift each other. Without a real signal, every such
            # accident counts twice, which doubles the variance.
            error *= min(3 - 2 * value, 2) ** 0.5
        low, high = value - _Z * error, value + _Z * error
        if name in _SHARES:
            low, high = wilson(value, _evidence(name, value, error, target.values[rows]))
        low, high = (low, min(high, 1)) if name == "r2" else (max(low, 0), high)
        table.append((name, value, min(low, value), max(high, value), idle[name]))
    schema = {
        "metric": pl.String,
        **dict.fromkeys(("value", "low", "high", "baseline"), pl.Float64),
    }
    return pl.DataFrame(table, schema, orient="row").fill_nan(None)


def wilson(share: Any, rows: Any) -> tuple[Any, Any]:
    """The 95% interval of a share of so many rows, which is not empty even at 0 and 1."""
    pull = _Z**2 / rows
    reach = _Z * np.sqrt(np.maximum(share * (1 - share), 0) / rows + pull / (4 * rows))
    return (share + pull / 2 - reach) / (1 + pull), (share + pull / 2 + reach) / (1 + pull)


def _evidence(name: str, value: float, error: float, actual: Places) -> float:
    """The number of independent rows that a share with this standard error would rest on."""
    sizes = np.bincount(actual)
    sizes = sizes[sizes > 0]
    rows = len(actual) if name == "accuracy" else len(sizes) ** 2 / (1 / sizes).sum()
    if not (error > 1e-12 and 0 < value < 1):
        return float(rows)
    implied = value * (1 - value) / error**2
    return float(implied if name == "auc" else min(implied, rows))


def _off_median(values: NDArray[Any]) -> float:
    return float(abs(values - np.median(values)).mean())
