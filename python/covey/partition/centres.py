"""What the estimators that place centres have in common."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

from covey import _core, arguments
from covey.dissimilarity.matrices import cdist
from covey.estimator import Clusterer, Transformer, by_parts
from covey.settings import start_run
from covey.table import Labels, Matrix, Table, TableLike, row_weights

if TYPE_CHECKING:
    from covey._core import _Partition


Weights = NDArray[np.float64] | None
Memory = tuple[NDArray[np.float64], list[float]]
"""What `partial_fit` keeps of earlier rows: the unrounded centres, and the weight of each."""

_METRICS = {name: name for name in ("euclidean", "cosine", "manhattan")} | {
    "auto": "euclidean",
    "sqeuclidean": "euclidean",
    "cityblock": "manhattan",
}


class CentreModel(Clusterer, Transformer):
    """A clusterer whose model is its centres: a row belongs to the nearest."""

    cluster_centers_: Matrix
    _metric = "euclidean"

    @by_parts
    def predict(self, X: TableLike) -> Labels:
        """The cluster of each row. A tie goes to the lowest number."""
        return self._nearest(self._fitted_columns(X), measure=False)[0]

    @by_parts
    def nearest(self, X: TableLike) -> tuple[Labels, NDArray[np.float64]]:
        """The cluster of each row, and the distance to its centre."""
        labels, costs = self._nearest(self._fitted_columns(X), measure=True)
        return labels, np.sqrt(costs, out=costs) if self._metric == "euclidean" else costs

    @by_parts
    def transform(self, X: TableLike) -> Matrix:
        """The distance from each row to every centre."""
        with self._fitted_columns(X).numbers() as x:
            run = self._start_run(seeded=False)
            if self._metric == "euclidean":
                return _core.distances_to_centres(run, x, self._centres())
            _core.require_usable(run, x)
        return cdist(x, self.cluster_centers_, self._metric).astype(x.dtype, copy=False)

    def score(self, X: TableLike, y: Any = None, sample_weight: Any = None) -> float:
        """Minus the inertia of these rows, so that higher is better."""
        costs = self._costs(X)
        weights = row_weights(sample_weight, len(costs))
        return -float((costs if weights is None else costs * weights).sum())

    @by_parts
    def _costs(self, X: TableLike) -> NDArray[np.float64]:
        return self._nearest(self._fitted_columns(X), measure=True)[1]

    def _nearest(self, table: Table, measure: bool) -> tuple[Labels, NDArray[np.float64]]:
        with table.numbers() as x:
            run, rows = self._start_run(seeded=False), measured(x, self._metric)
            return _core.nearest_centres(run, rows, self._centres(), measure, self._metric)

    def _centres(self) -> NDArray[np.float64]:
        return np.ascontiguousarray(self.cluster_centers_, dtype=np.float64)

    def _output_width(self) -> int:
        return len(self.cluster_centers_)

    def _keep(self, table: Table, partition: _Partition) -> None:
        self.cluster_centers_ = partition["centres"]
        self._keep_labels(table, partition["labels"])
        self.inertia_ = partition["inertia"]
        self.n_iter_ = partition["iterations"]
        self._schema = table.schema


@dataclass
class Problem:
    """The checked arguments of a search for centres, as the core reads them."""

    n_clusters: int
    centres: NDArray[np.float64] | None
    random_start: bool
    metric: str
    max_iter: int
    tol: float
    sample_size: int | None


class CentreSearch(CentreModel):
    """A search for a given number of centres."""

    n_clusters: int
    init: Any
    max_iter: int
    tol: float
    sample_size: int | str | None = "auto"
    _memory: Memory

    def _problem(self, table: Table, x: Matrix, metric: str = "euclidean") -> Problem:
        n_clusters = arguments.count("n_clusters", self.n_clusters)
        init = self.init
        if callable(init):
            seed = arguments.seed(getattr(self, "random_state", 0)) % 2**32
            init = init(x, n_clusters, random_state=np.random.RandomState(seed))
        named = isinstance(init, str)
        if named:
            arguments.choice("init", init, ("k-means++", "random"))
        return Problem(
            n_clusters=n_clusters,
            centres=None if named else given_centres("init", init, table, n_clusters, metric),
            random_start=named and init == "random",
            metric=metric,
            max_iter=arguments.count("max_iter", self.max_iter),
            tol=arguments.number("tol", self.tol, least=0),
            sample_size=arguments.sample_size(self.sample_size, len(table), n_clusters),
        )

    def _keep(self, table: Table, partition: _Partition) -> None:
        super()._keep(table, partition)
        if "sample_size" in vars(self):
            self.sample_size_ = partition["searched_rows"]

    def _recall(self, table: Table, x: Matrix, metric: str = "euclidean") -> Memory | None:
        """What a batch is added to: earlier rows, or the centres in `init`, if there are any."""
        if self.__sklearn_is_fitted__():
            return self._memory
        centres = self._problem(table, x, metric).centres
        return None if centres is None else (centres, [0.0] * len(centres))

    def _keep_batch(self, table: Table, partition: _Partition, memory: Memory) -> None:
        schema = vars(self).get("_schema", table.schema)
        self._keep(table, partition)
        self._memory, self._schema = memory, schema


class MeansSearch(CentreSearch):
    """k-means under a metric, which can go on learning from batches."""

    metric: str

    def partial_fit(self, X: TableLike, y: Any = None, sample_weight: Any = None) -> Self:
        """Add a batch of rows: each centre becomes the mean of all the rows it has been given.

        Clusters keep their numbers. The first batch is a whole `fit`, unless `init` gives centres,
        so it should be a fair sample. Under Manhattan, a centre averages its batches' medians.
        """
        fitted = self.__sklearn_is_fitted__()
        table = self._fitted_columns(X) if fitted else Table(X)
        metric = self._metric if fitted else self._checked_metric()
        weights = row_weights(sample_weight, len(table))
        with table.numbers() as x:
            rows = measured(x, metric)
            if (memory := self._recall(table, rows, metric)) is None:
                return self.fit(table, sample_weight=weights)  # type: ignore[call-arg]
            run = self._start_run(seeded=False)
            partition, centres, sizes = _core.absorb_batch(run, rows, weights, *memory, metric)
        self._metric = metric
        self._keep_batch(table, partition, (centres, sizes))
        return self

    @property
    def _streams(self) -> bool:  # type: ignore[override]
        return self.metric not in ("manhattan", "cityblock")

    def _searched(self, X: TableLike, sample_weight: Any) -> tuple[Table, Weights, str]:
        metric, clusters = self._checked_metric(), arguments.count("n_clusters", self.n_clusters)
        return *self._open_rows(X, sample_weight, clusters, metric), metric

    def _checked_metric(self) -> str:
        return _METRICS[arguments.choice("metric", self.metric, _METRICS)]

    def _conclude(self, table: Table, partition: _Partition, metric: str) -> None:
        self._keep(table, partition)
        self._metric, self._memory = metric, (self._centres(), partition["sizes"].tolist())


def measured(x: Matrix, metric: str) -> Matrix:
    """The rows as the core compares them under `metric`."""
    if metric != "cosine":
        return x
    return _core.unit_rows(start_run("cosine"), x).astype(x.dtype, copy=False)


def given_centres(
    name: str, centres: TableLike, table: Table, count: int | None = None, metric: str = "euclidean"
) -> NDArray[np.float64]:
    """A user's centres for `table`, with its columns in its order."""
    try:
        given = Table(centres, table.schema, "the table")
        with given.numbers() as x:
            _core.require_usable(start_run(""), x)
            x = measured(x, metric)
    except (TypeError, ValueError) as error:
        raise type(error)(f"{name} does not hold usable centres: {error}") from None
    if count is not None and len(x) != count:
        raise ValueError(f"{name} has {len(x)} rows, but there are to be {count} clusters")
    return x.astype(np.float64, copy=False)
