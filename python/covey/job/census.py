"""Counts and means of each cluster's rows. Those of a table's parts merge."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from covey import _core, metrics
from covey.settings import start_run
from covey.table import Labels, Matrix
from covey.table.features import Floats, kind_of

MOST_CLASSES = 12
UNUSABLE = -2
"""The label of a row without any value. Noise, which some methods find, is −1."""


@dataclass
class Answers:
    """The known values of a response.

    Attributes:
        counts: The `len` of each `cluster` and `known` value; `None` for too many numbers.
        sums: For numbers, the `len` and `total` of each `cluster`.
    """

    counts: pl.DataFrame | None
    sums: pl.DataFrame | None

    @classmethod
    def of(cls, column: pl.Series, labels: Labels) -> Answers | None:
        """`None` for a column of lists or the like."""
        known = column.alias("")
        if kind_of(known.dtype) == "other":
            return None
        known = known.fill_nan(None) if known.dtype.is_float() else known
        rows = pl.DataFrame({"cluster": labels, "known": known}).filter(labels >= 0).drop_nulls()
        size, counts, sums = pl.len().cast(pl.Int64), None, None
        if known.dtype.is_numeric():
            sums = rows.group_by("cluster").agg(size, total=pl.col("known").cast(pl.Float64).sum())
        if sums is None or rows["known"].n_unique() <= MOST_CLASSES:
            counts = rows.group_by("cluster", "known").agg(size)
        return cls(counts, sums)

    def merged(self, later: Answers) -> Answers:
        """With those of later rows."""
        counts = _summed(self.counts, later.counts, "cluster", "known")
        sums = _summed(self.sums, later.sums, "cluster")
        is_measure = sums is not None and counts is not None
        if is_measure and counts is not None and counts["known"].n_unique() > MOST_CLASSES:
            counts = None
        return Answers(counts, sums)

    def renumbered(self, numbers: Labels) -> Answers:
        """With `numbers[i]` for cluster `i`."""
        cluster = pl.lit(pl.Series(numbers)).gather(pl.col("cluster"))
        frames = (self.counts, self.sums)
        return Answers(*(f if f is None else f.with_columns(cluster=cluster) for f in frames))


@dataclass
class Census:
    """What the clusters hold.

    Attributes:
        means: A row of the prepared matrix for each cluster; any finite one if it has no rows.
        dispersion: The sum of squared distances from the rows to those means.
        filled: For each feature and cluster, the number of gaps that were filled.
    """

    sizes: NDArray[np.int64]
    means: Floats
    dispersion: float
    filled: NDArray[np.int64]
    answers: Answers | None = None

    @classmethod
    def of(cls, matrix: Matrix, labels: Labels, gaps: Sequence[Labels], count: int) -> Census:
        """From rows and their labels, and for each feature the labels of the rows with a gap."""

        def sizes(some: Labels) -> NDArray[np.int64]:
            return np.bincount(some - UNUSABLE, minlength=count - UNUSABLE)[-UNUSABLE:]

        if labels.min(initial=0) < 0:
            matrix, labels = matrix[labels >= 0], labels[labels >= 0]
        means, dispersion = np.zeros((count, matrix.shape[1])), 0.0
        if len(labels):
            means = cluster_means(matrix, labels, count)
            dispersion = metrics.dispersion(matrix, labels, means)
        return cls(sizes(labels), means, dispersion, np.array([sizes(some) for some in gaps]))

    def merged(self, later: Census) -> Census:
        """With that of later rows."""
        sizes, gaps = self.sizes + later.sizes, later.means - self.means
        shares = later.sizes / sizes.clip(1)
        between = float((self.sizes * shares) @ (gaps**2).sum(axis=1))
        return Census(
            sizes,
            self.means + shares[:, None] * gaps,
            self.dispersion + later.dispersion + between,
            self.filled + later.filled,
            self.answers and later.answers and self.answers.merged(later.answers),
        )

    def renumbered(self, numbers: Labels) -> Census:
        """With `numbers[i]` for cluster `i`. A number that is skipped is an empty cluster."""
        count = int(numbers.max()) + 1
        sizes, means = np.zeros(count, np.int64), np.zeros((count, self.means.shape[1]))
        filled = np.zeros((len(self.filled), count), np.int64)
        sizes[numbers], means[numbers], filled[:, numbers] = self.sizes, self.means, self.filled
        answers = self.answers and self.answers.renumbered(numbers)
        return replace(self, sizes=sizes, means=means, filled=filled, answers=answers)


def cluster_means(matrix: Matrix, labels: Labels, n_clusters: int) -> Floats:
    """The mean of each cluster's rows; any finite row for a cluster that has none."""
    rows = np.ascontiguousarray(matrix)
    return np.nan_to_num(_core.cluster_means(start_run(""), rows, labels, n_clusters))


def _summed(a: pl.DataFrame | None, b: pl.DataFrame | None, *keys: str) -> pl.DataFrame | None:
    return None if a is None or b is None else pl.concat([a, b]).group_by(keys).sum()
