"""Choosing the number of clusters."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import polars as pl

from covey.job import structure
from covey.job.census import cluster_means
from covey.job.ladder import distinct_rows, ladder
from covey.job.structure import CANDIDATES, TOUCHING, Evidence, spaced
from covey.partition.kmeans import KMeans
from covey.table import Labels, Matrix
from covey.table.features import Floats
from covey.table.preparation import Preparation

MOST_CLUSTERS = 50
MERIT = (
    (pl.col("silhouette") - pl.col("reference")).fill_null(0)
    + 0.1 * pl.col("stability").fill_null(0)
    - 0.002 * pl.col("k")
)
"""What ranks the candidates when no elbow is clear."""

_LOOK_AHEAD = 3
_CLEAR_ELBOW = 1.9
_ELBOW_BY_SHAPE = 1.0  # with few clusters, the outline of any cloud makes elbows of its own
_SHARP_ELBOW = 2.5
_SAMPLE_CELLS, _FEWEST_ROWS, _MOST_ROWS = 2**18, 4000, 12_000


@dataclass
class Choice:
    """The chosen k, centres to start from, the scores of every k, and the reason in words."""

    k: int
    centres: Matrix
    candidates: pl.DataFrame
    reason: str

    def joined(self, final: Evidence, scale: float) -> Evidence:
        """`final`, among the other candidates, whose rows each stood for `scale` of the table's."""
        others = self.candidates.with_columns(pl.col("dispersion") * scale, chosen=False)
        candidates = others.update(final.candidates, on="k", how="full").sort("k")
        return replace(final, candidates=candidates, reason=self.reason)


def choose(matrix: Matrix, preparation: Preparation, seed: int) -> Choice:
    """The finest clear elbow of the dispersion or, without one, the best silhouette.

    Silhouettes alone prefer a few groups of groups, and merge any two clusters that touch.
    """
    x = sample_for(matrix, 1)
    highest, fits = _highest(x), rungs(x, len(matrix), _LOOK_AHEAD, seed)
    tried = {k: fit for k, fit in fits.items() if 2 <= k <= highest}
    discrete = structure.discrete_spans(spaced(matrix), preparation)
    bend = _finest_elbow(x, fits, highest, discrete, seed)
    bend = _second_opinion(x, fits, bend, discrete, seed) or bend
    candidates = _score(spaced(matrix), tried, discrete, seed).with_columns(
        dispersion=pl.Series([fit.inertia_ * len(matrix) / len(x) for fit in tried.values()]),
        elbow=pl.Series([bend.elbows.get(k) for k in tried], dtype=pl.Float64),
    )
    k, reason = bend.k, f"The gain from each further cluster drops after {bend.k}."
    if bend.crossed > k:
        reason += f" {bend.crossed} would only split them by categories that go with nothing else."
    if k == 1:
        k = candidates.sort(MERIT, descending=True, maintain_order=True)["k"][0]
        reason = f"None stands out; {k} best combines silhouette, stability and few clusters."
    return Choice(k, fits[k].cluster_centers_, candidates, reason)


def sample_for(matrix: Matrix, k: int) -> Matrix:
    """Enough evenly spaced rows to compare fits on, of which `k` or more differ if so many do."""
    size = int(np.clip(_SAMPLE_CELLS // matrix.shape[1], _FEWEST_ROWS, _MOST_ROWS))
    x = spaced(matrix, max(size, 20 * k))
    return x if k == 1 or distinct_rows(x) >= k else matrix


def rungs(x: Matrix, rows: int, beyond: int, seed: int) -> dict[int, KMeans]:
    """k-means on a sample of so many `rows`, from k = 1 to `beyond` the last candidate."""
    fits = ladder(x, _highest(x) + beyond, 1, seed)
    if len(x) < 3 or 2 not in fits:
        raise ValueError(
            f"{rows:,} rows, of which {len(fits)} differ, are too few to choose the number "
            "of clusters from; pass it"
        )
    return fits


def _highest(x: Matrix) -> int:
    return int(np.clip(len(x) // 3, 2, MOST_CLUSTERS))


def _elbows(dispersions: list[float], highest: int) -> dict[int, float]:
    """For each k, how many times more the step to it gains than the next few steps do."""
    floor = 1e-9 * dispersions[0]
    gains = -np.diff(np.log(np.maximum(dispersions, floor)))
    return {
        k: float(
            min(gains[k - 2] / max(gains[k - 1 :][:_LOOK_AHEAD].sum() / _LOOK_AHEAD, 1e-9), 99)
        )
        for k in range(2, min(highest, len(dispersions)) + 1)
    }


class _Bend(NamedTuple):
    """The k of the finest clear elbow, and the last one passed over for its categories; or 1."""

    k: int
    crossed: int
    elbows: dict[int, float]


def _finest_elbow(
    x: Matrix, fits: dict[int, KMeans], highest: int, discrete: list[slice], seed: int
) -> _Bend:
    elbows = _elbows([fit.inertia_ for fit in fits.values()], highest)
    best = crossed = 1
    for k, elbow in elbows.items():
        # A finer grouping replaces a coarser one if it is sharp, or nearly as clear.
        if elbow < max(
            _CLEAR_ELBOW + _ELBOW_BY_SHAPE / k, min(_SHARP_ELBOW, 0.8 * elbows.get(best, 0))
        ):
            continue
        if np.quantile(structure.separation(x, fits[k].labels_).gap, 0.1) < TOUCHING:
            continue
        if _only_crosses(x, fits[best], fits[k], discrete, seed):
            crossed = k
        else:
            best = k
    return _Bend(best, crossed, elbows)


def _second_opinion(
    x: Matrix, fits: dict[int, KMeans], first: _Bend, discrete: list[slice], seed: int
) -> _Bend | None:
    """A finer elbow that shows once the columns have the same spread within clusters.

    Standardising squeezes the columns along which the clusters lie, so it flattens round clusters,
    and splitting one then gains almost as much as parting two.
    """
    is_number = structure.outside(discrete, x.shape[1])
    if is_number.sum() < 2 or max(first.elbows) < 3:
        return None
    guess = fits[max(first.elbows, key=lambda k: (k > 2) * first.elbows[k] * k**0.15)]
    within = np.mean((x - guess.cluster_centers_[guess.labels_])[:, is_number] ** 2, axis=0)
    if not within.all():
        return None
    rounded = x.copy()
    rounded[:, is_number] *= np.sqrt(within.mean() / within).clip(0.4, 2.5)
    refits = ladder(rounded, max(fits), 1, seed)
    second = _finest_elbow(rounded, refits, max(first.elbows), discrete, seed)
    if second.k <= first.k or second.k not in fits or second.elbows[second.k] < _SHARP_ELBOW:
        return None
    # The rescaling took the clusters to be alike in spread.
    labels, distances = refits[second.k].nearest(rounded)
    squares = np.bincount(labels, distances**2) / np.bincount(labels).clip(1)
    return second if squares.max() <= 3 * squares.min() else None


def _only_crosses(
    x: Matrix, coarse: KMeans, fine: KMeans, discrete: list[slice], seed: int
) -> bool:
    """Whether `fine` only splits the `coarse` clusters by categories that go with nothing else."""
    gains = _explained(x, fine) - _explained(x, coarse)
    if sum(gains[span].sum() for span in discrete) < 0.75 * gains.sum():
        return False
    random = np.random.default_rng(seed)
    shuffled, in_order = x.copy(), coarse.labels_.argsort(kind="stable")
    for span in discrete:
        shuffled[in_order, span] = x[np.argsort(coarse.labels_ + random.random(len(x))), span]
    by_chance = ladder(shuffled, fine.n_clusters, fine.n_clusters, seed).get(fine.n_clusters)
    return not by_chance or by_chance.inertia_ - fine.inertia_ <= 0.15 * float(gains.sum())


def _explained(x: Matrix, fit: KMeans) -> Floats:
    """The sum of squares of each column that the clusters' means account for."""
    sizes = np.bincount(fit.labels_, minlength=fit.n_clusters)
    return np.asarray(sizes @ cluster_means(x, fit.labels_, fit.n_clusters) ** 2)


def _score(view: Matrix, fits: dict[int, KMeans], discrete: list[slice], seed: int) -> pl.DataFrame:
    labels = {k: fit.predict(view) for k, fit in fits.items()}
    stability = structure.stabilities(view, labels, seed)
    return silhouettes(view, labels, discrete, seed).with_columns(
        stability=pl.Series([stability.get(k) for k in fits], dtype=pl.Float64)
    )


def silhouettes(
    view: Matrix, labels: dict[int, Labels], discrete: list[slice], seed: int
) -> pl.DataFrame:
    """A row of candidates for each k, with the silhouette of its `labels` and the reference."""
    noise = structure.structureless(view, discrete, seed)
    by_chance = ladder(noise, max(labels), 2, seed)
    rows = [
        {
            "k": k,
            "silhouette": structure.mean_silhouette(view, labels[k]),
            "reference": structure.mean_silhouette(noise, by_chance[k].labels_)
            if k in by_chance
            else None,
        }
        for k in labels
    ]
    return pl.DataFrame(rows, schema=CANDIDATES)
