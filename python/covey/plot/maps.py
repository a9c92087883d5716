"""Pictures of a map: its rows, its distances, and its error in each number of dimensions."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from matplotlib.lines import Line2D
from matplotlib.patheffects import withStroke
from matplotlib.ticker import MaxNLocator

from covey import _core
from covey.dissimilarity import MetricLike, measure
from covey.embed.dimension import IntrinsicDimension
from covey.embed.mapping import Doubles
from covey.embed.pca import PCA
from covey.estimator import Transformer
from covey.metrics.maps import paired
from covey.plot import canvas
from covey.settings import start_run
from covey.table import Table, TableLike
from covey.text import figure, percent

_MOST_MARKERS = 20_000
_PIXELS = 500
_MOST_CLASSES = 20
_MOST_ARROWS = 10
_SHEPARD_ROWS = 1000


def embedding(
    data: Any,
    labels: Any = None,
    *,
    x: TableLike | None = None,
    names: Sequence[str] | None = None,
    ax: Axes | None = None,
) -> Axes:
    """The first two dimensions of a map. Over 20,000 rows are drawn as a density.

    Args:
        data: Coordinates, or a fitted estimator. A `PCA` adds arrows for its longest loadings.
        labels: A class, cluster or value for each row, or a fitted clustering. Nulls are grey.
        x: Rows for the estimator to transform. By default, its `embedding_` is drawn.
        names: What to call the loadings; by default, the fitted columns.
        ax: Where to draw.
    """
    pca = data if isinstance(data, PCA) else None
    points = None if pca and x is None and labels is None else _coordinates(data, x)
    width = pca.components_.shape[0] if pca else np.shape(points)[1]  # type: ignore[arg-type]
    ax = canvas.axes(ax, (7.5, 5.5))
    if points is not None:
        if width == 1:
            points = np.column_stack([points, np.random.default_rng(0).random(len(points))])
        _paint(ax, points[:, :2], _shades(ax, labels, len(points)))
    titles = [f"dimension {number}" for number in (1, 2)]
    if pca:
        shares = enumerate(pca.explained_variance_ratio_[:2], 1)
        titles = [f"component {number} ({percent(share)} of variance)" for number, share in shares]
    if width == 1:
        ax.set(xlabel=titles[0], ylabel="rows, spread at random", yticks=[])
        return ax
    if pca:
        _draw_loadings(ax, pca, names, points)
    ax.set(xlabel=titles[0], ylabel=titles[1])
    ax.set_aspect("equal", adjustable="datalim")
    return ax


def shepard(
    x: TableLike,
    embedding: Any,
    *,
    metric: MetricLike | None = None,
    p: float | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Map distances against dissimilarities, for the pairs among up to 1,000 random rows.

    Args:
        x: The rows.
        embedding: Their coordinates, or the estimator that was fitted on them.
        metric, p: As for `pdist`, or `"precomputed"`. By default, the estimator's.
        ax: Where to draw.
    """
    if metric is None:
        metric, p = getattr(embedding, "metric", "auto"), getattr(embedding, "p", p)
    coordinates = _coordinates(embedding, None if hasattr(embedding, "embedding_") else x)
    source, places, rows = paired(x, coordinates, metric, p, _SHEPARD_ROWS, 0)
    if len(rows) < 2:
        raise ValueError("a Shepard diagram needs at least two rows")
    run = start_run("Distances")
    given = _core.dissimilarities_among(run, source, rows)
    mapped = _core.dissimilarities_among(run, measure(places, "euclidean"), rows)
    ax = canvas.axes(ax, (6, 5.5))
    _paint(ax, np.column_stack([given, mapped]), canvas.colours(0))
    ax.axline((0, 0), slope=1, color="black", lw=0.8, label="distance kept")
    if cutoff := getattr(embedding, "cutoff_", None):
        ax.axvline(cutoff, color="black", lw=0.8, ls=":", label=f"cutoff {figure(cutoff)}")
    ax.set(xlabel="dissimilarity", ylabel="distance on the map", xlim=(0, None), ylim=(0, None))
    ax.legend(frameon=False, ncols=2, loc="lower left", bbox_to_anchor=(0, 1))
    return ax


def dimension(result: IntrinsicDimension, *, ax: Axes | None = None) -> Axes:
    """The curve of `covey.intrinsic_dimension`, with a ring on its elbow."""
    if not isinstance(result, IntrinsicDimension):
        raise TypeError(
            f"expected a result of covey.intrinsic_dimension, not {type(result).__name__}"
        )
    ax = canvas.axes(ax)
    counts = np.arange(1, len(result.curve) + 1)
    (line,) = ax.plot(counts, result.curve, marker="o", ms=4, clip_on=False, label=result.method)
    elbow = result.dimension, result.curve[result.dimension - 1]
    ax.plot(*elbow, "o", ms=13, mfc="none", mec=line.get_color(), clip_on=False)
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    ax.set(xlabel="dimensions", ylabel=result.error)
    ax.set_ylim(0, 1.05 * max(np.asarray(drawn.get_ydata()).max() for drawn in ax.lines) or 1)
    ax.legend(frameon=False)
    return ax


def _coordinates(data: Any, x: TableLike | None) -> Doubles:
    if isinstance(data, Transformer):
        data._require_fitted()
        if x is None and not hasattr(data, "embedding_"):
            raise TypeError(f"a {type(data).__name__} keeps no rows; pass them as x=")
        data = vars(data)["embedding_"] if x is None else data.transform(x)
    with Table(data).numbers() as points:
        _core.require_usable(start_run("Checking"), points)
    return points.astype(np.float64, copy=False)


def _shades(ax: Axes, labels: Any, rows: int) -> Doubles:
    """A colour for each row, or one for all. Adds the legend or the colour bar."""
    if labels is None:
        return canvas.colours(0)
    import polars as pl

    labels = getattr(labels, "labels_", getattr(labels, "labels", labels))
    if np.shape(labels) != (rows,):
        raise ValueError(
            f"labels must have one value for each of {rows:,} rows, not shape {np.shape(labels)}"
        )
    title = getattr(labels, "name", None) or ""
    if not isinstance(labels, pl.Series):
        cells = np.asarray(labels)
        if cells.dtype == object:
            labels = [c if isinstance(c, str | int | float) and c == c else None for c in cells]
        labels = pl.Series(labels if cells.dtype == object else cells, strict=False)
    if labels.dtype.is_float():
        labels = labels.set(~labels.is_finite().fill_null(False), None)
    counts = labels.drop_nulls().alias("class").value_counts().sort("class")
    if labels.dtype.is_numeric() and len(counts) > _MOST_CLASSES * (1 + labels.dtype.is_integer()):
        values = labels.cast(pl.Float64).to_numpy()
        scale = ScalarMappable(Normalize(*np.nanpercentile(values, [1, 99])), "viridis")
        ax.figure.colorbar(scale, ax=ax, label=canvas.plain(title), shrink=0.8)
        return np.where(np.isnan(values)[:, None], canvas.colours(-1), scale.to_rgba(values))
    classes = counts.top_k(2 * _MOST_CLASSES, by=["count", "class"]).sort("class")["class"]
    # Cluster numbers keep the colours that they have in every other plot.
    numbered = classes.dtype.is_integer() and all(-1 <= c < 2 * _MOST_CLASSES for c in classes)
    codes = classes.to_list() if numbered else list(range(len(classes)))
    found = labels.replace_strict(classes, codes, default=-1, return_dtype=pl.Int64).fill_null(-1)
    entries = dict(zip(codes, classes, strict=True))
    if (found == -1).any():
        entries.setdefault(-1, "other" if len(counts) > len(classes) else "unknown")
    handles = [
        Line2D(
            [],
            [],
            ls="",
            marker="o",
            color=tuple(canvas.colours(code)),
            label=canvas.plain(name, 24),
        )
        for code, name in entries.items()
    ]
    place: dict[str, Any] = {
        "loc": "upper left",
        "bbox_to_anchor": (1, 1),
        "ncols": 1 + len(handles) // 22,
    }
    ax.legend(handles=handles, title=canvas.plain(title), frameon=False, fontsize=9, **place)
    return canvas.colours(found.to_numpy())


def _paint(ax: Axes, points: Doubles, shades: Doubles) -> None:
    """Markers, or for many points, pixels with their mean colour, darker where they are denser."""
    shades = np.broadcast_to(shades, (len(points), 4))
    if len(points) <= _MOST_MARKERS:
        # In random order, so that no class lies on top of the others.
        order = np.random.default_rng(0).permutation(len(points))
        size = float(np.clip(20_000 / len(points), 3, 28))
        ax.scatter(
            points[order, 0], points[order, 1], s=size, c=shades[order], linewidths=0, alpha=0.8
        )
        return
    low, span = points.min(axis=0), np.ptp(points, axis=0)
    span[span == 0] = span.max() or 1.0
    # Square pixels where the axes have one unit, and few enough that most hold some points.
    longest = min(_PIXELS, int(len(points) ** 0.5))
    across, up = np.maximum(longest * span / span.max(), longest // 4).astype(int)
    cells = np.minimum(((points - low) / span * (across, up)).astype(np.intp), (across - 1, up - 1))
    pixels = cells[:, 1] * across + cells[:, 0]
    counts = np.bincount(pixels, minlength=across * up)
    sums = [np.bincount(pixels, channel, across * up) for channel in shades.T[:3]]
    density = np.log(counts.clip(1)) / np.log(max(np.quantile(counts[counts > 0], 0.99), 2))
    opacity = (counts > 0) * (0.35 + 0.65 * density)
    image = np.column_stack([*(sums / counts.clip(1)), opacity]).clip(0, 1).reshape(up, across, 4)
    extent = (low[0], low[0] + span[0], low[1], low[1] + span[1])
    ax.imshow(image, origin="lower", extent=extent, aspect="auto", interpolation="nearest")
    ax.use_sticky_edges = False
    ax.autoscale()


def _draw_loadings(ax: Axes, pca: PCA, names: Sequence[str] | None, points: Doubles | None) -> None:
    loadings = pca.loadings_[:, :2]
    if names is None:
        names = pca._schema.names or [f"x{i}" for i in range(len(loadings))]
    if len(names) != len(loadings):
        raise ValueError(f"names must have one name for each of {len(loadings)} columns")
    lengths = np.hypot(*loadings.T)
    if points is not None and lengths.any():
        loadings = loadings / lengths.max() * np.quantile(np.hypot(*points[:, :2].T), 0.9)
    longest = np.argsort(-lengths, kind="stable")[: min(_MOST_ARROWS, np.count_nonzero(lengths))]
    halo = [withStroke(linewidth=2.5, foreground="white")]
    line_height = np.abs(loadings).max() / 9
    last_height = {True: -np.inf, False: -np.inf}
    for column in sorted(longest, key=lambda column: loadings[column, 1]):
        across, up = loadings[column]
        ax.annotate("", (across, up), (0, 0), arrowprops={"arrowstyle": "->", "shrinkA": 0})
        # Names on one side are moved up until they clear each other.
        right = bool(across >= 0)
        last_height[right] = height = max(up, last_height[right] + line_height)
        name, side = f" {canvas.plain(names[column], 24)} ", "left" if right else "right"
        ax.text(across, height, name, ha=side, va="center", size=9, path_effects=halo)
        ax.update_datalim([(0, 0), (1.6 * across, 1.1 * height)])
    ax.autoscale()
