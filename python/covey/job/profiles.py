"""What each cluster is like, and what sets it apart from the other rows."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from covey.job.census import MOST_CLASSES, Answers, Census
from covey.storage import Storable
from covey.table import Matrix, cells
from covey.table.features import CategoryColumn, Feature, Floats, NumberColumn, as_text
from covey.table.preparation import Preparation
from covey.table.source import unused_name
from covey.text import figure, percent, printable

_NOTABLE = 0.35
_MOST_TRAITS = 4


@dataclass
class Response(Storable):
    """A known value as its mean in each cluster, or a known class as each class's share."""

    name: str
    classes: list[str] | None
    means: Floats

    @classmethod
    def of(cls, name: str, answers: Answers, n_clusters: int) -> Response | None:
        """`None` if there is nothing to summarise."""
        if answers.counts is None:
            assert answers.sums is not None
            means, sums = np.full((n_clusters, 1), np.nan), answers.sums
            means[sums["cluster"].to_numpy(), 0] = (sums["total"] / sums["len"]).to_numpy()
            return cls(name, None, means)
        counts = answers.counts.with_columns(as_text(answers.counts["known"]))
        counts = counts.filter(~pl.col("known").is_in(cells.gap_words(counts["known"].unique())))
        ranked = counts.sort("len", "known", descending=[True, False])
        # Each cluster's commonest class is kept, however many classes there are.
        leading = ranked.unique("cluster", keep="first")["known"]
        classes = sorted({*leading, *ranked["known"].unique(maintain_order=True)[:MOST_CLASSES]})
        place = {known: i for i, known in enumerate(classes)}
        table = np.zeros((n_clusters, len(classes) + 1))
        for cluster, known, count in counts.iter_rows():
            table[cluster, place.get(known, -1)] += count
        shares = _ratio(table, table.sum(axis=1, keepdims=True))[:, :-1]
        return cls(name, classes, shares) if classes else None

    def typical(self) -> list[Any]:
        """Each cluster's mean, or its commonest class."""
        return [
            None if np.isnan(row[0]) else self.classes[row.argmax()] if self.classes else row[0]
            for row in self.means
        ]

    def spelled(self) -> list[str]:
        """`typical`, for people to read."""
        if self.classes is None:
            return [figure(value) for value in self.typical()]
        pairs = zip(self.typical(), self.means, strict=True)
        return [
            f"{printable(name, 24)} ({percent(row.max())})" if name else "" for name, row in pairs
        ]


@dataclass
class Profile(Storable):
    """The clusters' means, over the values that were present.

    Attributes:
        means: A row for each cluster and a column for each of the matrix: in the table's units
            for a number, and the share of rows for a category.
        overall: The same for all rows.
        effects: How far each mean is from that of the other rows: in standard deviations, or for
            shares on the arcsine scale, where a difference means about as much.
    """

    sizes: NDArray[np.int64]
    means: Floats
    overall: Floats
    effects: Floats
    response: Response | None = None

    @classmethod
    def of(cls, preparation: Preparation, census: Census, sample: Matrix) -> Profile:
        """From the clusters' mean rows, less what was filled in."""
        sizes = census.sizes
        totals = preparation.unwhitened(census.means) * sizes[:, None]
        spreads = preparation.unwhitened(sample).std(axis=0)
        means, effects, overall = (
            np.empty_like(totals),
            np.empty_like(totals),
            np.empty(len(spreads)),
        )
        for feature, span, gaps in zip(
            preparation.features, preparation.spans, census.filled, strict=True
        ):
            filled = gaps[:, None]
            present = sizes[:, None] - filled
            total = totals[:, span] - filled * _filling(feature)
            own, everyone = _ratio(total, present), _ratio(total.sum(axis=0), present.sum())
            others = _ratio(total.sum(axis=0) - total, present.sum() - present)
            if isinstance(feature, NumberColumn):
                means[:, span], overall[span] = _rounded(feature, own), _rounded(feature, everyone)
                effects[:, span] = _ratio(own - others, spreads[span])
            else:
                own, others, everyone = (
                    (a / feature.weight).clip(0, 1) for a in (own, others, everyone)
                )
                means[:, span], overall[span] = own, everyone
                effects[:, span] = arcsine(own) - arcsine(others)
        name = next(iter(preparation.named("response")), "")
        response = Response.of(name, census.answers, len(sizes)) if census.answers else None
        return cls(sizes, means, overall, np.nan_to_num(effects), response)

    def frame(self, preparation: Preparation) -> pl.DataFrame:
        """See `Clustering.profile`."""
        values: dict[str, Any] = {}
        for feature, span in zip(preparation.features, preparation.spans, strict=True):
            values[feature.name] = [_typical(feature, row) for row in self.means[:, span]]
        if self.response:
            values[self.response.name] = self.response.typical()
            if self.response.classes:
                shares = pl.Series(self.response.means.max(axis=1), nan_to_null=True)
                values[unused_name(f"{self.response.name}_share", values)] = shares
        ours = {
            "cluster": pl.int_range(len(self.sizes), dtype=pl.Int32, eager=True),
            "size": self.sizes,
            "share": self.sizes / self.sizes.sum(),
            "distinctive": ["; ".join(self.traits(preparation, c)) for c in range(len(self.sizes))],
        }
        # Ours keep their names, so that programs can rely on them.
        for name, column in values.items():
            ours[unused_name(name, [*ours, *values]) if name in ours else name] = column
        return pl.DataFrame(ours, strict=False)

    def spelled(self, preparation: Preparation) -> list[list[str]]:
        """Each cluster's typical values for people to read, and last those of all rows."""
        placed = list(zip(preparation.features, preparation.spans, strict=True))
        return [
            [_spelled(f, row[span]) for f, span in placed] for row in (*self.means, self.overall)
        ]

    def traits(self, preparation: Preparation, cluster: int) -> list[str]:
        """The few things that most set a cluster apart, the most telling first."""
        found = sorted(self._traits(preparation, cluster), key=lambda trait: -trait[0])
        return [text for effect, text in found[:_MOST_TRAITS] if effect >= _NOTABLE]

    def _traits(self, preparation: Preparation, cluster: int) -> Iterator[tuple[float, str]]:
        for feature, span in zip(preparation.features, preparation.spans, strict=True):
            effects, means = self.effects[cluster, span], self.means[cluster, span]
            name, overall = printable(feature.name, 40), self.overall[span]
            if isinstance(feature, CategoryColumn):
                i = int(effects.argmax())
                level = printable(feature.labels[i], 40)
                yield effects[i], f"{name} {level} ({percent(means[i])} vs {percent(overall[i])})"
            elif effects[0]:
                values = f"{feature.spelled(means[0])} vs {feature.spelled(overall[0])}"
                yield abs(effects[0]), f"{'high' if effects[0] > 0 else 'low'} {name} ({values})"


def arcsine(shares: Floats) -> Floats:
    """Shares on a scale where the same difference is as notable near 0 as near a half."""
    return np.asarray(2 * np.arcsin(np.sqrt(shares)))


def commonest(feature: Feature, means: Floats) -> int:
    """Which of a feature's columns is typical. The pool of rare categories must hold most rows."""
    pooled = isinstance(feature, CategoryColumn) and len(feature.levels) < feature.width
    return int(means[:-1].argmax() if pooled and not means[-1] > 0.5 else means.argmax())


def _filling(feature: Feature) -> Floats:
    if isinstance(feature, NumberColumn):
        return feature.scaled(np.array([feature.fill]))
    return np.array(feature.shares, np.float64) * feature.weight


def _rounded(feature: NumberColumn, scaled: Floats) -> Floats:
    """In the table's units, without the rounding error that scaling there and back leaves."""
    decimals = 6 - int(np.ceil(np.log10(min(feature.scale, np.ptp(feature.edges)))))
    return np.asarray(feature.unscaled(scaled).round(min(decimals, 300)) + 0.0)


def _typical(feature: Feature, means: Floats) -> Any:
    if np.isnan(means[0]):
        return None
    if isinstance(feature, CategoryColumn):
        return feature.labels[commonest(feature, means)]
    return feature.natural(float(means[0]))


def _spelled(feature: Feature, means: Floats) -> str:
    if np.isnan(means[0]):
        return ""
    if isinstance(feature, CategoryColumn):
        i = commonest(feature, means)
        return f"{printable(feature.labels[i], 24)} ({percent(means[i])})"
    return printable(feature.spelled(float(means[0])), 24)


def _ratio(above: Any, below: Any) -> Floats:
    return np.asarray(above / np.where(below > 0, below, np.nan))
