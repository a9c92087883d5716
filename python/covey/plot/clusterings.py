"""Pictures of a clustering: where the clusters lie, what they are like, and how they were found."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

import covey
from covey.plot import canvas
from covey.table import Matrix, Table
from covey.table.labels import label_codes

_MOST_POINTS = 20_000
_MOST_NAMED = 60
_MOST_PROFILED = 24


def clusters(data: Any, labels: Any = None, *, ax: Axes | None = None) -> Axes:
    """The rows on their first two principal components, coloured by cluster.

    Args:
        data: A result of `covey.cluster`, or a table of numbers. Large ones are sampled.
        labels: For a table, the cluster of each row, or a fitted estimator.
        ax: Where to draw.
    """
    x, names, codes = _labelled_rows(data, labels)
    points, titles = _plane(x)
    ax = canvas.axes(ax, (7, 5.5))
    # In random order, so that no cluster lies on top of the others.
    drawn = np.random.default_rng(0).permutation(len(points))
    size = float(np.clip(20_000 / len(points), 3, 28))
    shades = canvas.colours(codes[drawn])
    ax.scatter(points[drawn, 0], points[drawn, 1], s=size, c=shades, linewidths=0, alpha=0.8)
    for code, name in names.items() if len(names) <= _MOST_NAMED else ():
        box = {"boxstyle": "round,pad=0.2", "fc": "white", "ec": canvas.colours(code), "alpha": 0.9}
        middle = np.median(points[codes == code], axis=0)
        ax.annotate(
            canvas.plain(name, 16), tuple(middle), ha="center", va="center", bbox=box, size=9
        )
    ax.set(xlabel=titles[0], ylabel=titles[1])
    return ax


def candidates(result: covey.Clustering, *, ax: Axes | None = None) -> Axes:
    """The silhouette, its structureless reference, stability and dispersion of each k tried."""
    table = _require_result(result).candidates
    ax = canvas.axes(ax)
    k, dispersion = table["k"].to_numpy(), table["dispersion"].to_numpy()
    lines: dict[str, tuple[Any, dict[str, Any]]] = {
        "silhouette": (table["silhouette"], {"color": canvas.ACCENT, "marker": "o", "ms": 3}),
        "without structure": (table["reference"], {"color": canvas.ACCENT, "ls": ":"}),
        "stability": (table["stability"], {"color": "C2", "marker": ".", "ms": 3, "lw": 1}),
        f"dispersion, relative to k = {k[0]}": (dispersion / (dispersion[0] or 1), {"color": "C1"}),
    }
    for label, (values, style) in lines.items():
        style.setdefault("marker", "o" if len(k) == 1 else "")
        ax.plot(k, np.asarray(values, float), label=label, **style)
    ax.axvline(result.n_clusters, color=canvas.MUTED, lw=1, zorder=0)
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    ax.set_xlabel(f"number of clusters (chosen: {result.n_clusters})")
    ax.set_ylim(min(ax.get_ylim()[0], 0), 1.03)
    ax.legend(frameon=False, ncols=2, loc="lower left", bbox_to_anchor=(0, 1))
    return ax


def profile(result: covey.Clustering, *, ax: Axes | None = None) -> Axes:
    """How far each cluster lies from the other rows, in the columns that differ most."""
    effects = _require_result(result)._profile.effects
    shown = np.sort(np.argsort(-abs(effects).max(axis=0), kind="stable")[:_MOST_PROFILED])
    ax = canvas.axes(ax, (min(4.5 + 0.3 * len(effects), 16), 1.5 + 0.27 * len(shown)))
    image = ax.imshow(effects[:, shown].T, cmap="RdBu_r", vmin=-3, vmax=3, aspect="auto")
    names = result.preparation.names
    ax.set_yticks(range(len(shown)), [canvas.plain(names[i]) for i in shown])
    ax.set_xticks(range(0, len(effects), len(effects) // 51 + 1))
    ax.set_xlabel("cluster")
    ax.figure.colorbar(image, ax=ax, extend="both", label="standard deviations")
    return ax


def convergence(model: Any, *, ax: Axes | None = None) -> Axes:
    """The best and the mean dispersion in each generation of a genetic search.

    `model` is a fitted `GeneticKMeans`, or a result of `covey.cluster` that used one.
    """
    model = model.estimator if isinstance(model, covey.Clustering) else model
    history = getattr(model, "history_", None)
    if history is None:
        raise TypeError(f"convergence needs a fitted genetic search, not {type(model).__name__}")
    ax = canvas.axes(ax)
    ax.plot(history["generation"], history["mean"], color=canvas.MUTED, lw=1, label="mean")
    ax.plot(history["generation"], history["best"], color=canvas.ACCENT, marker=".", label="best")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.set(xlabel="generation", ylabel="dispersion")
    ax.legend(frameon=False)
    return ax


def _require_result(result: object) -> covey.Clustering:
    if not isinstance(result, covey.Clustering):
        raise TypeError(f"expected a result of covey.cluster, not {type(result).__name__}")
    return result


def _labelled_rows(data: Any, labels: Any) -> tuple[Matrix, dict[int, Any], Any]:
    """The rows to draw, each colour's name, and each row's colour."""
    if isinstance(data, covey.Clustering):
        view = data.view()
        return view.matrix, {int(c): c for c in np.unique(view.labels)}, view.labels
    if labels is None:
        raise TypeError("pass a result of covey.cluster, or a table and its labels")
    given, table = np.asarray(getattr(labels, "labels_", labels)), Table(data)
    codes = label_codes(given, len(table))
    codes = given if given.dtype.kind == "i" else codes
    rows = np.random.default_rng(0).permutation(len(table))[:_MOST_POINTS]
    with table.numbers() as x:
        covey._core.require_usable(covey.settings.start_run(""), x)
    found, first = np.unique(codes[rows], return_index=True)
    names = {int(c): name for c, name in zip(found, given[rows][first], strict=True) if c >= 0}
    return x[rows], names, codes[rows]


def _plane(x: Matrix) -> tuple[Matrix, list[str]]:
    if x.shape[1] == 1 or len(x) < 3:
        spread = np.random.default_rng(0).uniform(size=len(x))
        return np.column_stack([x[:, 0], spread]), ["the first column", "spread at random"]
    model = covey.PCA(2).fit(x)
    shares = enumerate(model.explained_variance_ratio_, 1)
    return model.transform(x), [
        f"component {i} ({share:.0%} of the variance)" for i, share in shares
    ]
