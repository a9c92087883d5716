"""What the estimators that place centres have in common."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from covey import _core, arguments
from covey.estimator import Clusterer, Transformer
from covey.settings import start_run
from covey.table import Labels, Matrix, Table, TableLike, row_weights

if TYPE_CHECKING:
    from covey._core import _Partition


class CentreModel(Clusterer, Transformer):
    """A clusterer whose model is its centres: a row belongs to the nearest."""

    cluster_centers_: Matrix

    def predict(self, X: TableLike) -> Labels:
        """The nearest centre of each row; of equally near ones, the lowest."""
        return self._nearest(self._fitted_columns(X), measure=False)[0]

    def nearest(self, X: TableLike) -> tuple[Labels, NDArray[np.float64]]:
        """The nearest centre of each row, and the distance to it."""
        labels, squares = self._nearest(self._fitted_columns(X), measure=True)
        return labels, np.sqrt(squares, out=squares)

    def transform(self, X: TableLike) -> Matrix:
        """The distance from each row to every centre."""
        with self._fitted_columns(X).numbers() as x:
            return _core.distances_to_centres(self._start_run(seeded=False), x, self._centres())

    def score(self, X: TableLike, y: Any = None, sample_weight: Any = None) -> float:
        """Minus the sum of squared distances to the nearest centres, so that higher is better."""
        table = self._fitted_columns(X)
        weights = row_weights(sample_weight, len(table))
        squares = self._nearest(table, measure=True)[1]
        return -float((squares if weights is None else squares * weights).sum())

    def _nearest(self, table: Table, measure: bool) -> tuple[Labels, NDArray[np.float64]]:
        with table.numbers() as x:
            return _core.nearest_centres(self._start_run(seeded=False), x, self._centres(), measure)

    def _centres(self) -> NDArray[np.float64]:
        return np.ascontiguousarray(self.cluster_centers_, dtype=np.float64)

    def _output_width(self) -> int:
        return len(self.cluster_centers_)


@dataclass
class Problem:
    """The checked arguments of a search for centres, as the core reads them."""

    n_clusters: int
    centres: NDArray[np.float64] | None
    random_start: bool
    max_iter: int
    tol: float
    sample_size: int | None


class CentreSearch(CentreModel):
    """A search for the centres with the least sum of squared distances."""

    n_clusters: int
    init: Any
    max_iter: int
    tol: float
    sample_size: int | str | None

    def _problem(self, table: Table, x: Matrix) -> Problem:
        n_clusters = arguments.count("n_clusters", self.n_clusters)
        init = self.init
        if callable(init):
            seed = arguments.seed(getattr(self, "random_state", 0)) % 2**32
            init = init(x, n_clusters, random_state=np.random.RandomState(seed))
        named = isinstance(init, str)
        if named:
            arguments.choice("init", init, ("k-means++", "random"))
        sample_size: int | None = len(table)
        if self.sample_size is not None:
            sample_size = arguments.auto_count("sample_size", self.sample_size, least=n_clusters)
        return Problem(
            n_clusters=n_clusters,
            centres=None if named else given_centres("init", init, table, n_clusters),
            random_start=named and init == "random",
            max_iter=arguments.count("max_iter", self.max_iter),
            tol=arguments.number("tol", self.tol, least=0),
            sample_size=sample_size,
        )

    def _keep(self, table: Table, partition: "_Partition") -> None:
        self.cluster_centers_ = partition["centres"]
        self.labels_ = partition["labels"]
        self.inertia_ = partition["inertia"]
        self.n_iter_ = partition["iterations"]
        self.sample_size_ = partition["searched_rows"]
        self._schema = table.schema


def given_centres(
    name: str, centres: TableLike, table: Table, count: int | None = None
) -> NDArray[np.float64]:
    """A user's centres for `table`, with its columns in its order."""
    try:
        given = Table(centres, table.schema, "the table")
        with given.numbers() as x:
            _core.require_usable(start_run(""), x)
    except (TypeError, ValueError) as error:
        raise type(error)(f"{name} does not hold usable centres: {error}") from None
    if count is not None and len(x) != count:
        raise ValueError(f"{name} has {len(x)} rows, but there are to be {count} clusters")
    return x.astype(np.float64, copy=False)
