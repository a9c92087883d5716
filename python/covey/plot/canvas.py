"""What all plots share: axes, the clusters' colours, users' text, and saving."""

import os
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.backend_bases import FigureCanvasBase
from matplotlib.figure import Figure
from numpy.typing import ArrayLike, NDArray

from covey.atomic import replacing
from covey.text import printable

ACCENT = "#1f77b4"
MUTED = "#8c8c8c"

_STRONG_THEN_PALE = [*range(0, 20, 2), *range(1, 20, 2)]
_PALETTE = np.vstack(
    [colormaps["tab20"](_STRONG_THEN_PALE), colormaps["tab20b"](np.arange(20) * 9 % 20)]
)


def axes(ax: Axes | None, size: tuple[float, float] = (7, 4.5)) -> Axes:
    """`ax`, or new axes of `size` inches that pyplot and notebooks will show."""
    if ax is not None:
        return ax
    from matplotlib import pyplot

    return _only_axes(pyplot.figure(figsize=size, layout="constrained"))


def offscreen(size: tuple[float, float] = (7, 4.5)) -> Axes:
    """New axes for a file. pyplot does not know them, so they need no display and no closing."""
    return _only_axes(Figure(figsize=size, layout="constrained"))


def colours(labels: ArrayLike) -> NDArray[np.float64]:
    """An RGBA row for each label, the same in every plot. Negative labels are pale grey."""
    labels = np.asarray(labels, dtype=np.int64)
    return np.where(labels[..., None] < 0, (0.8, 0.8, 0.8, 1.0), _PALETTE[labels % len(_PALETTE)])


def plain(value: object, most: int = 40) -> str:
    """A user's name or value as a label that matplotlib neither typesets nor hides."""
    text = printable(value, most).replace("$", r"\$")
    return f" {text}" if text.startswith("_") else text  # legends skip a leading underscore


def picture_format(path: str | os.PathLike[str]) -> str:
    """The format that the extension of `path` names. A command asks before it starts its work."""
    kind = Path(path).suffix[1:].lower() or "png"
    if kind not in FigureCanvasBase.get_supported_filetypes():
        raise ValueError(f"cannot draw to {os.fspath(path)}; end the name in .png, .svg or .pdf")
    return kind


def name_cells(ax: Axes, rows: Sequence[object], columns: Sequence[object]) -> None:
    """Label the rows and columns of an image; of very many, every so many."""
    for axis, names in ((ax.yaxis, rows), (ax.xaxis, columns)):
        step = len(names) // 70 + 1
        axis.set_ticks(range(0, len(names), step), [plain(name, 28) for name in names[::step]])
    if max(len(str(name)) for name in columns) > 3:
        for label in ax.get_xticklabels():
            label.set(rotation=45, ha="right", rotation_mode="anchor")


def save(ax: Axes, path: str | os.PathLike[str]) -> None:
    """Write the figure of `ax` in the format of the extension, whole or not at all."""
    with replacing(path) as stream, rendering(ax) as figure:
        figure.savefig(stream, format=picture_format(path), dpi=150)


@contextmanager
def rendering(ax: Axes) -> Iterator[Any]:
    """The figure of `ax`, to be drawn without a warning for each character that its font lacks."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not")
        yield ax.figure


def _only_axes(figure: Figure) -> Axes:
    ax = figure.add_subplot()
    ax.spines[["top", "right"]].set_visible(False)
    return ax
