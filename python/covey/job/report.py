"""A result as HTML: the self-contained report, and the summary that a notebook shows."""

import base64
import io
import os
from collections.abc import Callable
from functools import cache
from typing import TYPE_CHECKING, Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined

from covey import __version__
from covey.atomic import replacing
from covey.job import summary
from covey.job.profiles import commonest
from covey.text import figure, percent, printable

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from covey.job.clustering import Clustering

_MOST_PROFILED = 60


def write_report(result: Clustering, path: str | os.PathLike[str]) -> None:
    """See `Clustering.report`."""
    from covey import plot
    from covey.plot.canvas import colours

    pictures = {}
    if result.candidates.height > 1:
        pictures["candidates"] = _picture(lambda ax: plot.candidates(result, ax=ax), (5.9, 3.8))
    if view := result._view:
        pictures["map"] = _picture(lambda ax: plot.clusters(result, ax=ax), (6.4, 5.6))
        if view.silhouettes is not None:
            pictures["silhouettes"] = _picture(
                lambda ax: plot.silhouette(result, ax=ax), (4.8, 5.6)
            )
    shades = (255 * colours(np.arange(result.n_clusters))[:, :3]).round().astype(int)
    page = (
        _templates()
        .get_template("report.html")
        .render(
            _overview(result),
            colours=[f"rgb({r} {g} {b})" for r, g, b in shades],
            pictures=pictures,
            sampled=len(view.labels) if view else 0,
            profile=_profile_rows(result),
            shortlist=summary.shortlist(result).to_dicts(),
            scores=summary.scored_by(result),
            reason=result._evidence.reason,
            columns=result.columns.rows(),
            version=__version__,
        )
    )
    with replacing(path) as stream:
        stream.write(page.encode())


def notebook_summary(result: Clustering) -> str:
    """The top of the report, without pictures or styles of its own."""
    return _templates().get_template("summary.html").render(_overview(result), colours=None)


@cache
def _templates() -> Environment:
    environment = Environment(
        loader=PackageLoader("covey.job"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "figure": figure,
        "percent": percent,
        "printable": printable,
        "count": "{:,}".format,
        "score": lambda value: "" if value is None else f"{value:.2f}",
    }
    return environment


def _overview(result: Clustering) -> dict[str, Any]:
    profile = result._profile
    return {
        "result": result,
        "headline": summary.headline(result),
        "verdict": summary.verdict(result),
        "sizes": result.sizes,
        "traits": [profile.traits(result.preparation, i) for i in range(result.n_clusters)],
        "response": profile.response and (profile.response.name, profile.response.spelled()),
        "advice": summary.advice(result),
        "left_out": summary.left_out(result.preparation),
    }


def _profile_rows(result: Clustering) -> list[dict[str, Any]]:
    """For each of the most telling features, its typical values and how to shade them."""
    preparation, profile = result.preparation, result._profile
    texts = zip(*profile.spelled(preparation), strict=True)
    rows = []
    for feature, span, text in zip(preparation.features, preparation.spans, texts, strict=True):
        effects = profile.effects[:, span]
        shown = [
            e[commonest(feature, m)] for e, m in zip(effects, profile.means[:, span], strict=True)
        ]
        rows.append(
            {
                "name": feature.name,
                "overall": text[-1],
                "cells": list(zip(text[:-1], map(_shade, shown), strict=True)),
                "reach": abs(effects).max(),
            }
        )
    return sorted(rows, key=lambda row: -row["reach"])[:_MOST_PROFILED]


def _shade(effect: float) -> str:
    colour = "214 96 77" if effect > 0 else "67 147 195"
    return f"rgb({colour} / {min(abs(effect) / 4, 0.65):.2f})"


def _picture(draw: Callable[[Axes], object], size: tuple[float, float]) -> str:
    """An SVG image as an address that holds it."""
    from matplotlib import rc_context

    from covey.plot import canvas

    ax, stream = canvas.offscreen(size), io.BytesIO()
    draw(ax)
    with rc_context({"svg.hashsalt": "covey"}), canvas.rendering(ax) as drawing:
        drawing.savefig(stream, format="svg", metadata={"Date": None})
    return "data:image/svg+xml;base64," + base64.b64encode(stream.getvalue()).decode()
