"""The dendrogram."""

from collections.abc import Iterable
from typing import Literal

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection
from numpy.typing import ArrayLike, NDArray

from covey import arguments
from covey.hierarchy.tree import Tree
from covey.plot import canvas

_USUAL_LEAVES = 60
_MOST_NAMES = 150
_INCHES_PER_NAME = 0.13


def dendrogram(
    tree: Tree | ArrayLike,
    names: Iterable[object] | None = None,
    *,
    n_clusters: int | None = None,
    height: float | None = None,
    max_leaves: int | Literal["auto"] | None = "auto",
    ax: Axes | None = None,
) -> Axes:
    """Draw a tree. In a large one, the lowest subtrees are folded into wedges with their sizes.

    Args:
        tree: A `Tree`, a fitted estimator that has one, or SciPy's linkage matrix.
        names: One for each row. By default, the rows' numbers.
        n_clusters: Colour the clusters of this cut. An estimator's own cut is the default.
        height: Colour the clusters of the cut at this height.
        max_leaves: The most leaves and wedges to draw; `None` draws every leaf. `"auto"` is 60,
            but draws up to 150 rows in full if they have `names`.
        ax: The axes to draw on.
    """
    tree, labels = _tree_and_cut(tree, n_clusters, height)
    listed = range(tree.n_leaves) if names is None else tree._one_each(names)
    if arguments.is_auto(max_leaves):
        max_leaves = None if names is not None and tree.n_leaves <= _MOST_NAMES else _USUAL_LEAVES
    most = tree.n_leaves if max_leaves is None else arguments.count("max_leaves", max_leaves)
    shown = min(most, tree.n_leaves)

    merges, starts = np.asarray(tree), tree._starts()
    heights = np.concatenate([np.zeros(tree.n_leaves), merges[:, 2]])
    sizes = np.concatenate([np.ones(tree.n_leaves), merges[:, 3]]).astype(np.intp)
    branches = np.arange(len(heights) - shown + 1, len(heights))
    children = merges[branches - tree.n_leaves, :2].astype(np.intp)
    tips = np.setdiff1d(np.append(children, len(heights) - 1), branches)
    tips = tips[starts[tips].argsort()]
    across = np.zeros(len(heights))
    across[tips] = np.arange(shown)
    for node, (left, right) in zip(branches.tolist(), children.tolist(), strict=True):
        across[node] = (across[left] + across[right]) / 2

    # A subtree's leaves stand together, as do a cluster's: equal ends mean one cluster.
    in_order = labels[tree.leaves()]
    clusters = np.where(in_order[starts] == in_order[starts + sizes - 1], in_order[starts], -1)
    colours = np.where(clusters[:, None] < 0, (0.4, 0.4, 0.4, 1.0), canvas.colours(clusters))

    named = shown <= _MOST_NAMES
    ax = canvas.axes(ax, (max(7, 1 + _INCHES_PER_NAME * shown) if named else 10, 4.5))
    below, above = children.ravel(), branches.repeat(2)
    corners = [(below, below), (below, above), (above, above)]
    elbows = np.stack([np.column_stack([across[x], heights[y]]) for x, y in corners], axis=1)
    width = 1.3 if named else 0.6
    ax.add_collection(LineCollection(list(elbows), colors=colours[below], linewidths=width))
    folded = tips[sizes[tips] > 1]
    _draw_wedges(ax, across[folded], heights[folded], colours[folded])
    _draw_cut(ax, heights, clusters, height)

    texts = [
        canvas.plain(listed[tip], 24) if sizes[tip] == 1 else f"({sizes[tip]:,})"
        for tip in (tips if named else [])
    ]
    fits_level = shown * (1 + max(map(len, texts), default=0)) <= 80
    ax.set_xticks(range(len(texts)), texts, rotation=0 if fits_level else 90)
    room = 72 * ax.bbox.width / ax.figure.dpi / shown
    ax.tick_params(axis="x", length=0, labelsize=min(9, room))
    ax.set(xlim=(-0.7, shown - 0.3), ylim=(0, 1.04 * heights.max() or 1), ylabel="height")
    folding = "; (n) marks a subtree of n rows" if len(folded) and named else ""
    ax.set_xlabel(f"{tree.n_leaves:,} rows{folding}")
    return ax


def _tree_and_cut(
    source: Tree | ArrayLike, n_clusters: int | None, height: float | None
) -> tuple[Tree, NDArray[np.int32]]:
    if hasattr(source, "_require_fitted"):
        source._require_fitted()
        if not hasattr(source, "tree_"):
            raise TypeError(f"a {type(source).__name__} has no tree to draw")
    held = getattr(source, "tree_", source)
    tree = held if isinstance(held, Tree) else Tree(held)
    if n_clusters is not None or height is not None:
        return tree, tree.cut(n_clusters, height=height)
    labels = getattr(source, "labels_", ())
    return tree, np.asarray(labels) if len(labels) == tree.n_leaves else tree.cut(1)


def _draw_wedges(
    ax: Axes, across: NDArray[np.float64], tops: NDArray[np.float64], colours: NDArray[np.float64]
) -> None:
    corners = [(across - 0.4, 0 * tops), (across, tops), (across + 0.4, 0 * tops)]
    wedges = np.stack([np.column_stack(corner) for corner in corners], axis=1)
    ax.add_collection(PolyCollection(list(wedges), color=colours, alpha=0.55, linewidths=0.6))


def _draw_cut(
    ax: Axes, heights: NDArray[np.float64], clusters: NDArray[np.int32], height: float | None
) -> None:
    """A line at `height`, or else between the merges that were made and those that were not."""
    if height is None and (clusters < 0).any():
        made, undone = heights[clusters >= 0].max(), heights[clusters < 0].min()
        height = (made + undone) / 2 if made < undone else None
    if height is not None:
        ax.axhline(height, color=canvas.MUTED, linestyle="--", linewidth=0.8)
