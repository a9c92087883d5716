"""The ways to score prepared rows as outliers. Each also says which feature is most to blame.

`owners` gives the feature of each column of the matrix.
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

import covey
from covey import _core
from covey.job.structure import spaced
from covey.settings import start_run
from covey.table import Labels, Matrix
from covey.table.features import Floats

type Verdicts = tuple[Floats, Labels]

_SAMPLE_SIZE = 24
_FEWEST_SAMPLES, _MOST_SAMPLES = 12, 64
_SUSPECT = 0.2
_NEARER = 0.6
_NEIGHBOURS = 20
_MOST_CLUSTERS = 12
_REMOVED = 0.1
_SEARCHED_ROWS = 2000
_MOST_FITTED_COLUMNS = 1000
_EFFORT = (12, 60)
_BATCH_CELLS = 2**20


def isolation(pool: Matrix, owners: Labels, rows: int, seed: int) -> Callable[[Matrix], Verdicts]:
    """A judge of `rows` rows, by their distance to the nearest in many samples of `pool`."""
    run, random = start_run("Outliers"), np.random.default_rng(seed)
    # Distances over many columns vary less from sample to sample, so fewer samples will do.
    count = int(np.clip(max(500, 2**24 // rows) // len(owners), _FEWEST_SAMPLES, _MOST_SAMPLES))

    def judge(among: Matrix, size: int) -> Callable[[Matrix], Verdicts]:
        picks = [random.choice(len(among), size, replace=False) for _ in range(count)]
        samples = among[np.concatenate(picks)]
        return lambda x: _core.isolation(run, x, samples, size, owners)

    # Samples are drawn without the rows that are far from the bulk, as tiny samples show them,
    # so that outliers cannot vouch for each other.
    size = int(np.clip(len(pool) // 8, 2, _SAMPLE_SIZE))
    rough = judge(pool, min(4, len(pool)))(pool)[0]
    is_sound = rough <= np.quantile(rough, 1 - _SUSPECT)
    # A real segment may be far from the bulk too. Its rows are much nearer to each other.
    suspects = pool[~is_sound]
    with_them, without = (judge(among, size)(suspects)[0] for among in (pool, pool[is_sound]))
    is_sound[~is_sound] = with_them < _NEARER * without
    return judge(pool[is_sound], size)


def off_neighbours(x: Matrix, owners: Labels, seed: int) -> Verdicts:
    """The mean distance to the nearest rows."""
    near = covey.neighbors(x, int(np.clip(len(x) // 4, 1, _NEIGHBOURS)), metric="euclidean")
    return near.distances.mean(axis=1, dtype=np.float64), _blame(x, x, near.indices, owners)


def off_clusters(x: Matrix, owners: Labels, seed: int) -> Verdicts:
    """The distance to the nearest centre, once tiny clusters have been set aside."""
    kept = spaced(x, 20_000)
    for _ in range(5):
        wanted = int(np.clip(len(kept) // 40, 2, _MOST_CLUSTERS))
        count = min(wanted, len(np.unique(spaced(kept, 1000), axis=0)))
        model = covey.KMeans(count, n_init=3, random_state=seed).fit(kept)
        is_large = np.bincount(model.labels_, minlength=count) >= max(len(kept) / (3 * count), 2)
        if is_large.all():
            break
        kept = kept[is_large[model.labels_]]
    centres = model.cluster_centers_[is_large]
    near = covey.neighbors(centres, 1, query=x, metric="euclidean")
    return near.distances[:, 0].astype(np.float64), _blame(x, centres, near.indices, owners)


def off_cloud(x: Matrix, owners: Labels, seed: int) -> Verdicts:
    """The Mahalanobis distance from the tightest Gaussian cloud of most of the rows."""
    sample = spaced(x, _SEARCHED_ROWS)
    # Without a floor, removing a whole rare category would make the cloud flat, and so perfect.
    ties = (sample == np.median(sample, axis=0)).mean(axis=0)
    whitening = _trimmed(sample, 0.002 + 0.3 * ties**2, False, seed)
    precision = np.einsum("ik,jk->ij", whitening, whitening[1:])
    starts = np.flatnonzero(np.diff(owners, prepend=-1))
    scores, blamed = np.empty(len(x)), np.empty(len(x), np.int32)
    for rows in _slices(x):
        scores[rows] = np.linalg.norm(_applied(whitening, x[rows]), axis=1)
        # How far each cell is from what the rest of its row would have it be.
        surprises = _applied(precision, x[rows]) ** 2 / precision[1:].diagonal()
        blamed[rows] = np.maximum.reduceat(surprises, starts, axis=1).argmax(axis=1)
    return scores, blamed


def off_regression(x: Matrix, y: Floats, owners: Labels, seed: int) -> Verdicts:
    """The residual from the best linear fit to most of the rows, in its standard deviations."""
    if min(len(x), _SEARCHED_ROWS) * (1 - _REMOVED) < x.shape[1] + 3:
        raise ValueError(
            f"{len(x):,} rows are too few to fit {x.shape[1]:,} columns and still leave some out; "
            "use fewer columns, or no response"
        )
    gaps = y - np.median(y)
    joined = np.column_stack([x, (gaps / np.median(abs(gaps[gaps != 0]))).clip(-1e15, 1e15)])
    floors = np.append(np.full(x.shape[1], 1e-10), 1e-8)
    fit = _trimmed(spaced(joined, _SEARCHED_ROWS), floors, True, seed)
    residuals = _applied(fit, joined)[:, 0]
    blamed = np.full(len(x), owners[-1] + 1, np.int32)
    for rows in _slices(x):
        # The response is to blame, unless a wild cell accounts for most of the residual.
        wildest = abs(x[rows]).argmax(axis=1)
        cells = np.take_along_axis(x[rows], wildest[:, None], 1)[:, 0]
        rest = residuals[rows] - cells * fit[1 + wildest, 0]
        is_cause = (abs(cells) > 4) & (abs(rest) < abs(residuals[rows]) / 2)
        blamed[rows][is_cause] = owners[wildest[is_cause]]
    return abs(residuals.astype(np.float64)), blamed


def _trimmed(sample: Matrix, floors: Floats, regress: bool, seed: int) -> Floats:
    """A matrix that turns a 1 and a row into the row's deviations from the best trimmed fit."""
    if sample.shape[1] > _MOST_FITTED_COLUMNS:
        raise ValueError(
            f"the genetic method takes up to {_MOST_FITTED_COLUMNS:,} prepared columns, not "
            f"{sample.shape[1]:,}; use the method 'auto'"
        )
    rows = np.ascontiguousarray(np.column_stack([np.ones(len(sample)), sample]))
    count = max(round(_REMOVED * len(rows)), 1)
    run = start_run("Outliers", seed)
    return _core.trimmed_fit(run, rows, np.append(0, floors), regress, count, _EFFORT)


def _applied(matrix: Floats, x: Matrix) -> Matrix:
    """The product of a 1 and each row with `matrix`."""
    rows, matrix = np.ascontiguousarray(x, np.float64), np.ascontiguousarray(matrix)
    return _core.project(start_run("Outliers"), rows, np.zeros(x.shape[1]), matrix[1:], matrix[0])


def _slices(x: Matrix) -> list[slice]:
    size = max(_BATCH_CELLS // x.shape[1], 1)
    return [slice(start, start + size) for start in range(0, len(x), size)]


def _blame(x: Matrix, others: Matrix, near: NDArray[np.intp], owners: Labels) -> Labels:
    return _core.blame(start_run("Outliers"), x, others, near.view(np.uintp), owners)
