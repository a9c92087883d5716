"""For commands that take `--metric`: from a file to what is measured, and back to its rows."""

import argparse
from typing import Any

import numpy as np
from numpy.typing import NDArray

from covey.cli import options
from covey.job.rows import SortedRows
from covey.table.preparation import Preparation
from covey.table.source import Source

_TAKE_VALUES_AS_THEY_ARE = ("hamming", "haversine", "jaccard", "precomputed")


def measured_features(
    args: argparse.Namespace, source: Source
) -> tuple[Any, NDArray[np.intp], Preparation | None]:
    """What to measure, the row of the file that each of its rows is, and how it was prepared."""
    wishes = options.preparation(args)
    if args.metric in _TAKE_VALUES_AS_THEY_ARE:
        if unused := [name for name in wishes if name != "categorical"]:
            raise ValueError(f"--metric {args.metric} takes values as they are; drop --{unused[0]}")
        others = source.find(
            [*(args.id or []), *(args.exclude or []), *filter(None, [args.response])]
        )
        used = [
            name for name in source.find(args.columns or [*source.schema]) if name not in others
        ]
        return source.frame(used), np.arange(source.height), None
    preparation = Preparation.fit(source, **options.columns(args), **wishes)
    rows = SortedRows.of(preparation, source)
    x = preparation.mixed(source)[rows.order] if args.metric == "gower" else rows.matrix
    return x, rows.order, preparation
