"""How much a clustering says about the rows, judged against rows that have no structure."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from covey import metrics
from covey.job.census import cluster_means
from covey.job.ladder import ladder, squared_gaps
from covey.storage import Storable
from covey.table import Labels, Matrix
from covey.table.features import CategoryColumn, Floats
from covey.table.preparation import Preparation

VIEW_ROWS = 2000
TOUCHING = 3.3
"""The least separation of two real clusters. The halves of one Gaussian cloud have 2.65."""

_RESAMPLES = 4
_FEW_VALUES = 5
_MOST_COMPARED = 200
CANDIDATES = pl.Schema(
    {"k": pl.Int64()}
    | dict.fromkeys(("dispersion", "silhouette", "stability"), pl.Float64())
    | {"chosen": pl.Boolean()}
    | dict.fromkeys(("reference", "elbow"), pl.Float64())
)


@dataclass
class Evidence(Storable):
    """See `Clustering.candidates` and `Clustering.strength`.

    Attributes:
        echoes: Groups of columns that are nearly copies of each other.
        reason: Why k was chosen, if it was.
    """

    candidates: pl.DataFrame
    strength: str
    echoes: list[list[str]]
    reason: str = ""


@dataclass
class View:
    """A sample of the clustered rows, for scores and pictures."""

    matrix: Matrix
    labels: Labels
    silhouettes: Matrix | None

    @classmethod
    def of(cls, matrix: Matrix, labels: Labels) -> View:
        """From rows in the job's order, of which those labelled −1 are in no cluster."""
        rows = spaced(np.flatnonzero(labels >= 0) if labels.min() < 0 else np.arange(len(labels)))
        return cls(matrix[rows], labels[rows], silhouettes(matrix[rows], labels[rows]))


def spaced(rows: NDArray[np.generic], most: int = VIEW_ROWS) -> NDArray:  # type: ignore[type-arg]
    """At most `most` evenly spaced rows."""
    if len(rows) <= most:
        return rows
    return rows[(2 * np.arange(most) + 1) * len(rows) // (2 * most)]


def silhouettes(x: Matrix, labels: Labels) -> Matrix | None:
    """Each row's silhouette, where it has a meaning."""
    if not 1 < len(np.unique(labels)) < len(labels):
        return None
    return metrics.silhouette_samples(x, labels, metric="euclidean")


def mean_silhouette(x: Matrix, labels: Labels) -> float | None:
    """The mean of `silhouettes`."""
    scores = silhouettes(x, labels)
    return None if scores is None else float(scores.mean())


class Separation(NamedTuple):
    """For each row, how its cluster stands to the closest other, along the line between them.

    Attributes:
        gap: The distance between the centres, in the two clusters' spreads.
        dip: The density of rows halfway, as a share of that at the thinner centre.
        doubt: Two standard errors of `dip`.
    """

    gap: Floats
    dip: Floats
    doubt: Floats


def separation(x: Matrix, labels: Labels) -> Separation:
    """A cluster that has only long tails beside it has no gap and no dip."""
    found, sizes = np.unique(labels, return_counts=True)
    labels = found.searchsorted(labels).astype(np.int32)
    centres = cluster_means(x, labels, len(sizes))
    gaps = squared_gaps(centres).clip(1e-300)
    spreads, cores, middles = np.empty((3, *gaps.shape))
    for i, centre in enumerate(centres):
        # 0 at this centre, and 1 at the other.
        along = np.einsum("ik,jk->ij", x[labels == i] - centre, centres - centre) / gaps[i]
        spreads[i] = np.sqrt(np.mean(along**2, axis=0))
        cores[i], middles[i] = (abs(along) < 1 / 6).sum(axis=0), (along > 1 / 3).sum(axis=0)
    ratios = 2 / (spreads + spreads.T).clip(1e-3)
    # The far end of a long tail is tight only because it has few rows: more lie on the way to it.
    middles += middles.T
    is_tail = (10 * sizes[:, None] < sizes) & (cores - middles < 1.5 * np.sqrt(cores + middles))
    ratios[is_tail | is_tail.T | np.eye(len(sizes), dtype=bool)] = np.inf
    closest = np.arange(len(sizes)), ratios.argmin(axis=1)
    gap, between = np.nan_to_num(ratios[closest], posinf=0), middles[closest]
    thinner = np.minimum(cores, cores.T)[closest].clip(1)
    dip, doubt = np.where(gap > 0, between / thinner, 1), 2 * np.sqrt(between + 1) / thinner
    return Separation(gap[labels], dip[labels], doubt[labels])


def discrete_spans(x: Matrix, preparation: Preparation) -> list[slice]:
    """The columns of each feature with so few values that they split any table by themselves."""
    return [
        span
        for feature, span in zip(preparation.features, preparation.spans, strict=True)
        if isinstance(feature, CategoryColumn)
        or len(np.unique(x[:, span])) <= min(_FEW_VALUES, len(x) // 10)
    ]


def outside(spans: list[slice], width: int) -> NDArray[np.bool_]:
    """Which of `width` columns are in none of the `spans`."""
    mask = np.ones(width, bool)
    for span in spans:
        mask[span] = False
    return mask


def structureless(x: Matrix, discrete: list[slice], seed: int) -> Matrix:
    """Rows like `x` without groups: numbers even along their principal axes, the rest shuffled.

    Of all shapes with one peak and no long tail, an even one scores the highest silhouettes.
    """
    random = np.random.default_rng(seed)
    noise = np.empty_like(x)
    is_number = outside(discrete, x.shape[1])
    for span in discrete:
        noise[:, span] = random.permutation(x[:, span])
    if is_number.any():
        numbers = x[:, is_number] - x[:, is_number].mean(axis=0, dtype=np.float64)
        gram = numbers.T @ numbers if len(x) > numbers.shape[1] else numbers @ numbers.T
        variances = np.linalg.eigvalsh(gram / len(x)).astype(np.float32).clip(0)
        variances = np.pad(variances, (numbers.shape[1] - len(variances), 0))
        noise[:, is_number] = random.uniform(-1, 1, numbers.shape) * np.sqrt(3 * variances)
    return noise


def stabilities(x: Matrix, labels: dict[int, Labels], seed: int) -> dict[int, float]:
    """For each k, the adjusted Rand index of its `labels` and those of fits to resampled rows."""
    random = np.random.default_rng(seed)
    scores: dict[int, list[float]] = {}
    for _ in range(_RESAMPLES):
        resampled = x[np.sort(random.integers(len(x), size=len(x)))]
        for k, model in ladder(resampled, max(labels), min(labels), seed).items():
            agreement = metrics.adjusted_rand_score(labels[k], model.predict(x))
            scores.setdefault(k, []).append(agreement)
    return {k: float(np.mean(found)) for k, found in scores.items()}


def weigh(
    view: View, k: int, dispersion: float, preparation: Preparation, resample: bool, seed: int
) -> Evidence:
    """The scores and strength of the final clusters. `resample` is for those of k-means."""
    row = {"k": k, "dispersion": dispersion, "chosen": True}
    strength = "weak"
    if view.silhouettes is not None:
        row["silhouette"] = silhouette = float(view.silhouettes.mean())
        if resample:
            row["stability"] = stabilities(view.matrix, {k: view.labels}, seed).get(k)  # type: ignore[assignment]
        noise = structureless(view.matrix, discrete_spans(view.matrix, preparation), seed)
        fit = ladder(noise, k, k, seed).get(k)
        if fit and (reference := mean_silhouette(noise, fit.labels_)) is not None:
            row["reference"] = reference
            apart = separation(view.matrix, view.labels), separation(noise, fit.labels_)
            strength = _strength(
                silhouette, reference, *apart, np.bincount(view.labels) / len(view.labels)
            )
    return Evidence(pl.DataFrame([row], schema=CANDIDATES), strength, _echoes(view, preparation))


def _echoes(view: View, preparation: Preparation) -> list[list[str]]:
    """Correlation that only the clusters themselves bring about is no sign of a copy."""
    numeric = preparation.numeric[:_MOST_COMPARED]
    x, sizes = view.matrix[:, numeric].astype(np.float64), np.bincount(view.labels)
    if len(numeric) < 3 or len(x) < 30 + len(sizes):
        return []
    within = x - cluster_means(x, view.labels, len(sizes))[view.labels]
    alike = np.ones((len(numeric), len(numeric)), bool)
    for centred, least in ((x - x.mean(axis=0), 0.95), (within, 0.7)):
        unit = centred / np.linalg.norm(centred, axis=0).clip(1e-300)
        alike &= abs(unit.T @ unit) >= least
    names, leader = np.array(preparation.names)[numeric], alike.argmax(axis=0)
    groups = (names[(leader == i) & alike[i]].tolist() for i in range(len(numeric)))
    return sorted((group for group in groups if len(group) > 1), key=len, reverse=True)


def _strength(
    silhouette: float, reference: float, apart: Separation, by_chance: Separation, shares: Floats
) -> str:
    """From the silhouette and the separations of the clusters, and those of the reference."""
    lead = (silhouette - reference) / max(1 - reference, 0.05)
    luck = 1 / np.sqrt(len(apart.gap))
    # A long tail cut off its cloud has a high silhouette, but no gap. The more one cluster
    # dominates, the wider a gap must be to leave a dip between it and the next.
    if np.mean(apart.gap >= TOUCHING + shares.max() - shares.mean()) < 0.2:
        return "weak"
    gap = np.median(apart.gap)
    widening = gap / np.median(by_chance.gap).clip(1) - 1
    # Columns without structure dilute a silhouette, but leave the gaps as wide.
    if gap >= 4.5 and (lead >= 0.25 + luck or (lead >= 0.08 + luck and widening >= 0.6 + 3 * luck)):
        return "strong"
    stands_out = lead > 0.02 and (
        widening >= 0.12 + 2 * luck or silhouette >= (1.2 + 5 * luck) * reference
    )
    dips = np.median(apart.dip + apart.doubt) < 0.6 * min(np.median(by_chance.dip), 1)
    return "moderate" if lead >= 0.08 + luck or stands_out or dips else "weak"
