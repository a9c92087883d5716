"""Pictures of how well a response is predicted."""

from typing import Any

import numpy as np
import polars as pl
from matplotlib.axes import Axes

import covey
from covey import metrics
from covey.metrics.predictions import Confusion, Rec, Roc
from covey.plot import canvas
from covey.text import figure

_MOST_NUMBERED = 15
_MOST_CURVES = 10
_MOST_POINTS = 2000


def confusion(result: Any, predicted: Any = None, *, ax: Axes | None = None) -> Axes:
    """The confusion matrix, shaded by the share of each actual class.

    `result` is a `Validation`, what `metrics.confusion` returns, or the actual classes.
    """
    found = result if predicted is None else metrics.confusion(result, predicted)
    found = found.confusion if isinstance(found, covey.Validation) else found
    if not isinstance(found, Confusion):
        raise TypeError("pass a validation of classes, or the actual and the predicted classes")
    counts, side = found.matrix, min(2.5 + 0.5 * len(found.classes), 10)
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    ax = canvas.axes(ax, (side + 1.5, side))
    image = ax.imshow(shares, cmap="Blues", vmin=0, vmax=1)
    for (row, column), count in np.ndenumerate(counts) if len(counts) <= _MOST_NUMBERED else ():
        ink = "white" if shares[row, column] > 0.55 else "black"
        ax.text(column, row, f"{count:,}", ha="center", va="center", color=ink, size=9)
    canvas.name_cells(ax, found.classes, found.classes)
    ax.set(xlabel="predicted", ylabel="actual")
    ax.figure.colorbar(image, ax=ax, label="share of the actual class", shrink=0.8)
    return ax


def roc(result: Any, scores: Any = None, *, positive: Any = None, ax: Axes | None = None) -> Axes:
    """The ROC of a class against the rest. A validation of several classes gets a curve for each.

    `result` is a `Validation`, what `metrics.roc_curve` returns, or the actual classes.
    """
    curves: dict[str, Roc]
    if isinstance(result, covey.Validation):
        classes = result.classes or []
        named = [positive] if positive is not None or len(classes) <= 2 else classes[:_MOST_CURVES]
        named = [classes[place] for place in [result.place_of(name) for name in named]]
        by = f" by {canvas.plain(result.model)}" * (len(named) == 1)
        curves = {f"{canvas.plain(name, 24)}{by}: ": result.roc(name) for name in named}
    elif isinstance(result, Roc):
        curves = {"": result}
    else:
        curves = {"": metrics.roc_curve(result, scores, positive=positive)}
    ax = canvas.axes(ax, (5.5, 5))
    if not ax.lines:  # several models may share the axes
        ax.plot([0, 1], [0, 1], color=canvas.MUTED, ls=":", label="chance")
    for name, curve in curves.items():
        shown = _thinned(curve.fpr + curve.tpr)
        ax.plot(curve.fpr[shown], curve.tpr[shown], label=f"{name}AUC {curve.auc:.3f}")
    ax.set(xlabel="1 − specificity", ylabel="sensitivity", xlim=(-0.02, 1), ylim=(0, 1.02))
    ax.legend(frameon=False, loc="lower right")
    return ax


def rec(result: Any, predicted: Any = None, *, ax: Axes | None = None) -> Axes:
    """The share of rows predicted to within each tolerance, beside that of predicting the mean.

    `result` is a `Validation`, what `metrics.rec_curve` returns, or the actual values.
    """
    if isinstance(result, covey.Validation):
        curves, result = (
            {"model": result.rec()},
            result.actual.filter(result.predictions.is_not_null()),
        )
    else:
        curves = {
            "model": result if isinstance(result, Rec) else metrics.rec_curve(result, predicted)
        }
    if not isinstance(result, Rec):
        actual = np.asarray(result, np.float64)
        curves["the mean"] = metrics.rec_curve(actual, np.full(len(actual), np.nanmean(actual)))
    ax = canvas.axes(ax, (6, 4.5))
    styles: list[dict[str, Any]] = [{}, {"color": canvas.MUTED, "ls": ":"}]
    for (name, curve), style in zip(curves.items(), styles, strict=False):
        shown, label = _thinned(2 * curve.accuracy), f"{name}: mean error {figure(curve.aoc)}"
        ax.step(curve.tolerance[shown], curve.accuracy[shown], where="post", label=label, **style)
    ax.set(xlabel="tolerance", ylabel="share of rows within it", xlim=(0, None), ylim=(0, 1.02))
    ax.legend(frameon=False, loc="lower right")
    return ax


def sensitivity(
    result: covey.Validation,
    column: Any = None,
    other: str | None = None,
    *,
    positive: Any = None,
    ax: Axes | None = None,
) -> Axes:
    """The mean prediction as one column goes through its range, or as a map over two.

    Args:
        result: A `Validation`.
        column, other: The columns to vary. By default, the most important one.
        positive: The class whose score is drawn. By default all for one column, and the rarest
            for two.
        ax: Where to draw.
    """
    if not isinstance(result, covey.Validation):
        raise TypeError(f"expected a result of covey.validate, not {type(result).__name__}")
    names = list(column) if isinstance(column, list | tuple) else [column]
    names = [name for name in (*names, other) if name is not None]
    names = names or [result.importance()["column"][0]]
    if len(names) > 2:
        raise ValueError(f"one or two columns can be varied, not {len(names)}")
    table = result.sensitivity(*names).get_columns()
    settings, outputs = table[: len(names)], table[len(names) :]
    if result.classes and (positive is not None or len(names) == 2):
        outputs = [outputs[result.place_of(positive)]]
    title = f"{'score' if result.classes else 'predicted'} {canvas.plain(outputs[0].name)}"
    ax = canvas.axes(ax)
    across = _placed(ax.xaxis, settings[0])
    if len(names) == 2:
        up = _placed(ax.yaxis, settings[1])
        heights = outputs[0].to_numpy().reshape(len(across), len(up)).T
        ax.figure.colorbar(ax.pcolormesh(across, up, heights), ax=ax, label=title)
        return ax
    for output in outputs[:_MOST_CURVES]:
        line = "" if settings[0].dtype == pl.String else "-"
        ax.plot(
            across,
            output,
            marker="o",
            ms=3 if line else 7,
            ls=line,
            label=canvas.plain(output.name),
        )
    ax.set_ylabel(title if len(outputs) == 1 else "score")
    if len(outputs) > 1:
        ax.legend(frameon=False)
    return ax


def _placed(axis: Any, settings: pl.Series) -> Any:
    """Where the distinct `settings` stand on an axis, which gets their names."""
    distinct = settings.unique(maintain_order=True)
    axis.set_label_text(canvas.plain(settings.name))
    if distinct.dtype != pl.String:
        return distinct.to_numpy()
    axis.set_ticks(range(len(distinct)), [canvas.plain(name, 16) for name in distinct])
    return np.arange(len(distinct))


def _thinned(progress: Any) -> Any:
    """The points that shape a curve whose `progress` rises from 0 to 2."""
    after = np.searchsorted(progress, np.linspace(0, 2, _MOST_POINTS)).clip(1, len(progress) - 1)
    return np.unique(np.concatenate([[0], after - 1, after, [len(progress) - 1]]).clip(0))
