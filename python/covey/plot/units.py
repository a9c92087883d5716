"""Pictures of a self-organizing map."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.ticker import MaxNLocator
from numpy.typing import NDArray

import covey
from covey import arguments
from covey.plot.canvas import axes, plain
from covey.table.schema import Schema

_SQUARE = 0.5 * np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)])
_HEXAGON = np.array([(0, -4), (3, -2), (3, 2), (0, 4), (-3, 2), (-3, -2)]) / 6


def som(
    model: covey.SelfOrganizingMap | covey.Clustering,
    kind: str = "u_matrix",
    *,
    column: str | int | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Colour each unit of a fitted map.

    Args:
        model: A `SelfOrganizingMap`, or the result of a job that ran one.
        kind: `"u_matrix"`, in which dark ridges part the clusters; `"hits"`, the rows of each
            unit; or `"component"`, one column of the centres.
        column: The name or position of that column. Giving it is enough to ask for a component.
        ax: Where to draw.
    """
    from covey.partition.som import SelfOrganizingMap

    schema = None
    if preparation := getattr(model, "preparation", None):
        schema = Schema(preparation.width, tuple(preparation.names))
    model = getattr(model, "estimator", model)
    if not isinstance(model, SelfOrganizingMap):
        raise TypeError(f"plot.som draws a SelfOrganizingMap, not {type(model).__name__}")
    model._require_fitted()
    arguments.choice("kind", kind, ("u_matrix", "hits", "component"))
    values: NDArray[Any]
    if column is not None:
        schema = schema or model._schema
        position, names = schema.position(column, "column"), schema.names
        title = plain(names[position]) if names else f"column {position}"
        values, palette = model.cluster_centers_[:, position], "viridis"
    elif kind == "component":
        raise ValueError("a component plane needs column=, the name or position of a column")
    elif kind == "hits":
        values, palette, title = model.hits_, "Blues", "rows"
    else:
        values, palette, title = model.u_matrix_, "bone_r", "distance to neighbouring units"

    rows, columns = np.indices(model.u_matrix_.shape).reshape(2, -1)
    places = np.column_stack([columns + 0.5 * (rows % 2) * model._hexagonal, rows])
    outline = _HEXAGON if model._hexagonal else _SQUARE
    cells = PolyCollection(list(places[:, None] + outline), array=np.ravel(values), cmap=palette)
    # Outlines keep the palest units from looking like holes, but would hide a fine grid.
    cells.set(edgecolor="0.7" if max(model.u_matrix_.shape) <= 40 else "face", linewidth=0.4)
    ax = axes(ax, (6, 5))
    ax.add_collection(cells)
    (left, top), (right, bottom) = (end(places, 0) + end(outline, 0) for end in (np.min, np.max))
    ax.set(xlim=(left, right), ylim=(bottom, top), aspect=0.75**0.5 if model._hexagonal else 1)
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    ax.spines[:].set_visible(False)
    ax.figure.colorbar(cells, ax=ax, label=title, shrink=0.8)
    return ax
