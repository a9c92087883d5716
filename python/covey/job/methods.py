"""The clusterers that `method=` names, and how any of them labels new rows."""

import copy
import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

import covey
from covey import arguments
from covey.hierarchy.building import LINKAGES
from covey.storage import Storable
from covey.table import Labels, Matrix
from covey.table.features import Floats


@dataclass(frozen=True)
class Method:
    """A public estimator of covey, and its arguments besides the number of clusters."""

    estimator: str
    settings: Mapping[str, Any] = field(default_factory=dict)


METHODS = {
    "genetic": Method("GeneticKMeans"),
    "kmeans": Method("KMeans"),
    **{name: Method("GeneticKMeans", {"metric": name}) for name in ("cosine", "manhattan")},
    "medoids": Method("KMedoids"),
    **dict.fromkeys(("modes", "kmodes"), Method("KModes")),
    **dict.fromkeys(("prototypes", "kprototypes"), Method("KPrototypes")),
    "mixture": Method("GaussianMixture"),
    "fuzzy": Method("FuzzyCMeans"),
    "bisecting": Method("BisectingKMeans"),
    "threshold": Method("ThresholdKMeans"),
    "competitive": Method("CompetitiveLearning"),
    "som": Method("SelfOrganizingMap"),
    **{name: Method("AgglomerativeClustering", {"linkage": name}) for name in LINKAGES},
    "diana": Method("DivisiveClustering"),
}

SIZES = ("n_clusters", "n_components", "shape", "threshold")
"""The parameters that decide the number of clusters."""

_SIZE_PARAMETERS = SIZES[:2]
_TAKE_MIXED_FRAMES = ("KModes", "KPrototypes")


def build(method: Any, seed: int, settings: Mapping[str, Any]) -> Any:
    """An unfitted estimator: the one that a name stands for, or a copy of the one given."""
    if isinstance(method, str):
        name = arguments.choice("method", "genetic" if method == "auto" else method, METHODS)
        model = getattr(covey, METHODS[name].estimator)(**METHODS[name].settings)
        seeded = {"random_state": seed} if "random_state" in parameters(model) else {}
        return model.set_params(**{**seeded, **settings})
    if isinstance(method, type) or not hasattr(method, "fit"):
        raise TypeError(f"method must be a name or an estimator such as KMeans(), not {method!r}")
    model = copy.deepcopy(method)
    return model.set_params(**settings) if settings else model


def parameters(model: Any) -> dict[str, Any]:
    """The arguments of an estimator's constructor, if it tells them."""
    return dict(model.get_params(deep=False)) if hasattr(model, "get_params") else {}


def size_parameter(model: Any) -> str | None:
    """What `model` calls its number of clusters, if it takes one."""
    return next((name for name in _SIZE_PARAMETERS if name in parameters(model)), None)


def resize(model: Any, n_clusters: int) -> None:
    """Set the number of clusters. A map gets the squarest grid of so many units."""
    if isinstance(model, covey.SelfOrganizingMap):
        rows = next(n for n in range(math.isqrt(n_clusters), 0, -1) if n_clusters % n == 0)
        model.set_params(shape=(rows, n_clusters // rows))
        return
    name = size_parameter(model)
    if name is None:
        raise ValueError(f"{type(model).__name__} takes no number of clusters; leave it out")
    model.set_params(**{name: n_clusters})


def label_count(model: Any, labels: Labels) -> int:
    """How many labels a fitted `model` can give, counting those that no row has yet."""
    centres = getattr(model, "cluster_centers_", getattr(model, "means_", ()))
    return max(int(labels.max()) + 1, len(centres))


def numbering(model: Any, sizes: NDArray[np.int64]) -> Labels:
    """The cluster for each of a fitted model's labels: by size, or by its place on a map."""
    if isinstance(model, covey.SelfOrganizingMap):
        return np.arange(len(sizes), dtype=np.int32)
    return np.argsort(np.argsort(-sizes, kind="stable")).astype(np.int32)


def streams(model: Any) -> bool:
    """Whether `model` can be fitted to a table in parts."""
    return bool(getattr(model, "_streams", False))


def takes_directions(model: Any) -> bool:
    """Whether only the direction of a row matters to `model`."""
    return parameters(model).get("metric") == "cosine"


def directed(matrix: Matrix) -> Matrix:
    """`matrix`, with a direction for its rows of zeros, which scaling makes of an average row."""
    zero = ~matrix.any(axis=1, keepdims=True)
    return matrix + zero if zero.any() else matrix


def takes_mixed(model: Any) -> bool:
    """Whether `model` wants categories as they are, rather than as indicator columns."""
    metric = parameters(model).get("metric")
    is_gower = "gower" in (metric if isinstance(metric, str) else type(metric).__name__.lower(),)
    return is_gower or type(model).__name__ in _TAKE_MIXED_FRAMES


def is_k_means(model: Any) -> bool:
    """Whether `model` is one of covey's searches for the least sum of squared distances."""
    searches = isinstance(model, covey.KMeans | covey.GeneticKMeans)
    return searches and parameters(model).get("metric", "euclidean") == "euclidean"


@dataclass
class Rule(Storable):
    """A fitted clusterer as the job uses it.

    Attributes:
        numbers: The cluster for each label that the model gives.
        centres: A row of the prepared matrix for each cluster, from which distances are measured.
        rows, row_labels: The fitted rows, kept only for a model without `predict`.
    """

    model: Any
    numbers: Labels
    centres: Floats
    rows: Matrix | pl.DataFrame | None = None
    row_labels: Labels | None = None

    @property
    def is_soft(self) -> bool:
        """Whether the model says how sure it is of each label."""
        return hasattr(self.model, "predict_proba")

    def labels(self, rows: Matrix | pl.DataFrame) -> Labels:
        """The cluster of each prepared row."""
        if isinstance(rows, np.ndarray) and takes_directions(self.model):
            rows = directed(rows)
        if self.row_labels is None:
            return renumbered(self.model.predict(rows), self.numbers)
        metric = parameters(self.model).get("metric", "auto")
        ours = type(self.model).__module__.startswith("covey.")
        found = covey.neighbors(self.rows, 1, query=rows, metric=metric if ours else "auto")
        return self.row_labels.take(found.indices[:, 0])

    def place(self, rows: Matrix | pl.DataFrame, matrix: Matrix) -> tuple[Labels, Floats]:
        """`labels` of the `rows`, and `distances` of the `matrix`, which may be the same."""
        if rows is matrix and is_k_means(self.model):
            found, distances = self.model.nearest(matrix)
            return renumbered(found, self.numbers), distances
        labels = self.labels(rows)
        return labels, self.distances(matrix, labels)

    def distances(self, matrix: Matrix, labels: Labels) -> Floats:
        """From each row to the centre of its cluster; NaN for a row that is in none."""
        offsets = self.centres.astype(matrix.dtype).take(labels, axis=0)
        offsets -= matrix
        distances: Floats = np.sqrt(np.einsum("ij,ij->i", offsets, offsets), dtype=np.float64)
        distances[labels < 0] = np.nan
        return distances


def renumbered(labels: NDArray[Any], numbers: Labels) -> Labels:
    """A model's labels as clusters. Noise, which some methods label −1, stays −1."""
    return np.asarray(np.append(numbers, np.int32(-1)).take(labels))
