"""Scores of a map."""

from typing import Any

import numpy as np

from covey import _core, arguments
from covey.dissimilarity import Dissimilarity, MetricLike, measure
from covey.embed.mapping import Doubles, Rows, sample_rows
from covey.embed.proximity import cutoff_distance
from covey.settings import start_run
from covey.table import Table, TableLike


def stress(
    x: TableLike,
    embedding: TableLike,
    *,
    metric: MetricLike = "auto",
    p: float | None = None,
    kind: str = "normalized",
    cutoff: float | None = None,
    sample_size: int | None = None,
    random_state: Any = 0,
) -> float:
    """How far a map's distances `r` are from the dissimilarities `d`; 0 is perfect.

    Args:
        x: The rows.
        embedding: Their coordinates, which are not rescaled.
        metric, p: As for `pdist`, or `"precomputed"`.
        kind: `"normalized"` is Kruskal's `√(Σ(d − r)² / Σd²)`; `"sammon"` is
            `Σ((d − r)² / d) / Σd`, without the pairs of equal rows; `"raw"` is `Σ(d − r)²`.
        cutoff: A pair with `d` above this adds only to the errors, and only if `r < d`.
        sample_size: Score the pairs among this many random rows. By default, all pairs.
        random_state: Seeds the sample.

    >>> stress([[0, 0], [3, 4]], [[0], [4]])
    0.2
    """
    kind = arguments.choice("kind", kind, ("normalized", "sammon", "raw"))
    source, places, rows = paired(x, embedding, metric, p, sample_size, random_state)
    run = start_run("Stress")
    return _core.map_agreement(run, source, rows, places[rows], cutoff_distance(cutoff))[kind]


def trustworthiness(
    x: TableLike,
    embedding: TableLike,
    *,
    n_neighbors: int = 5,
    metric: MetricLike = "auto",
    p: float | None = None,
    sample_size: int | None = None,
    random_state: Any = 0,
) -> float:
    """How far neighbours on a map are true neighbours: 1 if all are, about 0.5 by chance.

    Args:
        x, embedding, metric, p: As for `stress`.
        n_neighbors: How many neighbours of each row are judged; under half the rows.
        sample_size: Judge the neighbours of this many random rows. By default, of all.
        random_state: Seeds the sample.

    >>> trustworthiness([[0], [1], [3], [7]], [[0], [2], [6], [14]], n_neighbors=1)
    1.0
    """
    count = arguments.count("n_neighbors", n_neighbors)
    source, places, rows = paired(x, embedding, metric, p, sample_size, random_state)
    if 2 * count >= len(source):
        raise ValueError(f"n_neighbors={count} must be under half of the {len(source):,} rows")
    excess = _core.map_intrusion(start_run("Trustworthiness"), source, rows, places, count)
    return 1 - 2 * excess / (len(rows) * count * (2 * len(source) - 3 * count - 1))


def paired(
    x: TableLike,
    embedding: TableLike,
    metric: MetricLike,
    p: float | None,
    sample_size: int | None,
    random_state: Any,
) -> tuple[Dissimilarity, Doubles, Rows]:
    """A table's dissimilarities, its checked coordinates, and the rows to be scored."""
    source = measure(x, metric, {"p": p})
    with Table(embedding).numbers() as places:
        _core.require_usable(start_run("Checking"), places)
    if len(places) != len(source):
        raise ValueError(f"embedding has {len(places):,} rows, but x has {len(source):,}")
    most = (
        len(source) if sample_size is None else arguments.count("sample_size", sample_size, least=2)
    )
    rows = sample_rows(len(source), most, arguments.seed(random_state))
    return source, places.astype(np.float64, copy=False), rows
