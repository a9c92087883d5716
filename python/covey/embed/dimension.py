"""How many dimensions a table really has."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from covey import _core, arguments
from covey.dissimilarity import Dissimilarity, MetricLike, measure
from covey.embed.classical import ClassicalMDS
from covey.embed.isomap import Isomap
from covey.embed.mapping import MOST_COMPONENTS, Doubles, Fitting, sample_rows
from covey.embed.pca import PCA
from covey.embed.proximity import SPE
from covey.settings import start_run
from covey.table import TableLike

METHODS = ("pca", "mds", "isomap", "spe")
_SPE_ROWS = 3000
_CLEAR_DROP = 4


@dataclass(frozen=True)
class IntrinsicDimension:
    """A method's error in each number of dimensions, and the elbow of that curve.

    Attributes:
        dimension: The number of dimensions past which more add little.
        curve: The error in 1, 2, 3, … dimensions.
        method: The method that made the maps.
        error: What the curve measures: `"residual variance"` or `"stress"`.
    """

    dimension: int
    curve: Doubles
    method: str
    error: str


def intrinsic_dimension(
    x: TableLike,
    *,
    method: str = "isomap",
    max_components: int = 10,
    metric: MetricLike = "auto",
    n_neighbors: int = 10,
    random_state: Any = 0,
) -> IntrinsicDimension:
    """Map `x` in more and more dimensions, and find where the error stops falling.

    Args:
        x: The rows.
        method: `"isomap"` and `"spe"` follow a curved surface; `"pca"` and `"mds"` count
            straight directions. `"spe"` maps a sample of up to 3,000 rows.
        max_components: The most dimensions tried. Numbers are tried in no more than they have.
        metric: As for `pdist`, or `"precomputed"`. `"pca"` is always Euclidean.
        n_neighbors: For `"isomap"`.
        random_state: Seeds samples and landmarks.

    >>> t, height = np.random.default_rng(0).uniform(0, 5, (2, 600))
    >>> bent = np.column_stack([np.cos(t), np.sin(t), height])
    >>> intrinsic_dimension(bent).dimension, intrinsic_dimension(bent, method="pca").dimension
    (2, 3)
    """
    method = arguments.choice("method", method, METHODS)
    most = arguments.count("max_components", max_components, most=MOST_COMPONENTS)
    seed = arguments.seed(random_state)
    if method == "pca" and metric not in ("auto", "euclidean"):
        raise ValueError(f'method="pca" is Euclidean; use method="mds" for metric={metric!r}')
    source = measure(x, "euclidean" if method == "pca" else metric)
    room = source.rows.shape[1] if source.is_euclidean else len(source)
    most = min(most, room, len(source))
    fitting = Fitting(source, most, start_run("Dimension"), seed)
    counts = range(1, most + 1)
    if method == "pca":
        curve = 1 - PCA(most).fit(source.rows).explained_variance_ratio_.cumsum()
        curve = curve.clip(0) * (curve[0] < 1)
    elif method == "mds":
        flat = ClassicalMDS(most, random_state=seed).fit_transform(source)
        curve = np.array([fitting.agreement(flat[:, :n])["residual_variance"] for n in counts])
    elif method == "isomap":
        neighbours = min(arguments.count("n_neighbors", n_neighbors), max(len(source) - 1, 1))
        isomap = Isomap(n_neighbors=neighbours, n_components=most, random_state=seed).fit(source)
        curve = np.array([isomap._residual_variance(fitting, n) for n in counts])
    else:
        sample = _sample(source, seed)
        curve = np.array([SPE(n, random_state=seed).fit(sample).stress_ for n in counts])
    error = "stress" if method == "spe" else "residual variance"
    return IntrinsicDimension(_elbow(curve, error, most == room), curve, method, error)


def _sample(source: Dissimilarity, seed: int) -> Dissimilarity:
    if len(source) <= _SPE_ROWS:
        return source
    rows = sample_rows(len(source), _SPE_ROWS, seed)
    return measure(_core.dissimilarities_among(start_run("Dimension"), source, rows), "precomputed")


def _elbow(curve: Doubles, error: str, is_complete: bool) -> int:
    """The last dimension that gains several times as much as any after it.

    A complete curve ends where the columns run out, whether or not the last ones were noise.
    """
    gains = -np.diff(curve, prepend=max(1.0, 2 * curve[0]))
    least = max(0.05, 0.05 * curve[0]) if error == "stress" else max(0.002, 0.02 * curve[0])
    clear = [
        count
        for count, gain in enumerate(gains[:-1], 1)
        if gain >= max(least, _CLEAR_DROP * gains[count:].max())
    ]
    # After a clear drop, it takes three even gains to tell noise from a few short dimensions.
    if is_complete and gains[-1] >= least and (not clear or len(curve) - clear[-1] < 3):
        return len(curve)
    if clear:
        return clear[-1]
    small = np.flatnonzero(curve <= 0.1 * curve[0])
    return int(small[0]) + 1 if len(small) else len(curve)
