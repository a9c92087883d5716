"""k-means for one k after another, each started from the one above it."""

import warnings
from collections.abc import Iterator

import numpy as np

from covey.estimator import ConvergenceWarning
from covey.partition.kmeans import KMeans
from covey.table import Matrix
from covey.table.features import Floats

_MOST_SPARE_CENTRES = 30


def distinct_rows(x: Matrix) -> int:
    """How many rows differ; too few, at worst, if some differ only in their last bits."""
    direction = np.random.default_rng(0).uniform(1, 2, x.shape[1])
    return len(np.unique((x * direction).sum(axis=1).astype(np.float32)))


def ladder(x: Matrix, highest: int, lowest: int, seed: int) -> dict[int, KMeans]:
    """A fit for each k in the range that `x` has enough distinct rows for.

    It starts with spare centres, so that every real cluster holds one, and then merges the two
    clusters that cost least to merge. Growing upwards instead leaves pairs that share a centre.
    """
    start = min(highest + min(highest // 2 + 4, _MOST_SPARE_CENTRES), distinct_rows(x))
    if start < lowest:
        return {}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        fits = {
            m.n_clusters: m for m in _descend(x, start, lowest, seed) if m.n_clusters <= highest
        }
    return dict(sorted(fits.items()))


def _descend(x: Matrix, start: int, lowest: int, seed: int) -> Iterator[KMeans]:
    init: str | Floats = "k-means++"
    for k in range(start, lowest - 1, -1):
        model = KMeans(k, init=init, max_iter=30, tol=1e-3, sample_size=None, random_state=seed)
        yield model.fit(x)
        if k > lowest:
            init = _merged(model)


def _merged(model: KMeans) -> Floats:
    """The centres, with the pair joined whose union adds least to the dispersion."""
    centres = model.cluster_centers_.astype(np.float64)
    sizes = np.bincount(model.labels_, minlength=len(centres)) + 1e-9
    costs = squared_gaps(centres) * sizes[:, None] * sizes / (sizes[:, None] + sizes)
    np.fill_diagonal(costs, np.inf)
    a, b = divmod(int(costs.argmin()), len(centres))
    centres[a] = np.average(centres[[a, b]], axis=0, weights=sizes[[a, b]])
    return np.delete(centres, b, axis=0)


def squared_gaps(centres: Floats) -> Floats:
    """The squared distance between each two centres."""
    centred = centres - centres.mean(axis=0)
    products = np.einsum("ik,jk->ij", centred, centred)
    norms = products.diagonal()
    return np.maximum(norms[:, None] + norms - 2 * products, 0)
