"""Kohonen's self-organizing map."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from covey import _core, arguments
from covey.partition.centres import CentreModel, given_centres
from covey.table import Table, TableLike

_LAST_SIGMA = 0.3
_MOST_UNITS = 10**6


@dataclass
class Training:
    """The checked arguments of a map, as the core reads them."""

    shape: tuple[int, int]
    hexagonal: bool
    sigma: tuple[float, float]
    max_iter: int
    centres: NDArray[np.float64] | None


class SelfOrganizingMap(CentreModel):
    """Centres on a grid, trained in batches so that neighbours on it are alike.

    A row's label is its nearest unit, counted row by row: `divmod(label, columns)` is its place.
    Units may be left without rows. `plot.som` draws the map.

    Args:
        shape: The rows and columns of the grid.
        topology: `"rectangular"`, in which a unit touches eight others, or `"hexagonal"`, in
            which odd rows are shifted half a unit to the right and a unit touches six.
        max_iter: The number of passes over the rows.
        sigma: The width of the Gaussian neighbourhood, in units, at the first and the last pass.
            `"auto"` shrinks it from a quarter of the longer side to 0.3. A wider end gives a
            smoother map that fits the rows less closely.
        init: `"pca"`, for a flat sheet on the first two principal components, or a table with a
            row for each unit.
        random_state: The seed of those components, which only a very wide table needs.

    Attributes:
        cluster_centers_: A row for each unit.
        labels_: The unit of each row.
        u_matrix_: In the grid's shape, each unit's mean distance from those that it touches.
        hits_: In the grid's shape, the number (or weight) of each unit's rows.
        quantization_error_: The mean distance from a row to its unit.
        topographic_error_: The share of rows whose two nearest units do not touch.
        inertia_: The sum of squared distances from rows to their units.

    >>> SelfOrganizingMap((1, 3)).fit([[9.0], [0.0], [5.0], [1.0], [10.0]]).labels_.tolist()
    [2, 0, 1, 0, 2]
    """

    _streams = True

    def __init__(
        self,
        shape: tuple[int, int] = (10, 10),
        *,
        topology: str = "rectangular",
        max_iter: int = 30,
        sigma: tuple[float, float] | str = "auto",
        init: Any = "pca",
        random_state: Any = 0,
    ) -> None:
        self.shape = shape
        self.topology = topology
        self.max_iter = max_iter
        self.sigma = sigma
        self.init = init
        self.random_state = random_state

    def fit(self, X: TableLike, y: Any = None, sample_weight: Any = None) -> Self:
        """Train the map. `y` is ignored."""
        table, weights = self._open_rows(X, sample_weight)
        training = self._training(table)
        with table.numbers() as x:
            partition, heights, self.quantization_error_, self.topographic_error_ = _core.fit_map(
                self._start_run(), x, weights, training, table.passes
            )
        self._hexagonal = training.hexagonal
        self.u_matrix_ = np.reshape(heights, training.shape)
        hits = partition["sizes"].reshape(training.shape)
        self.hits_ = hits.astype(np.int64) if sample_weight is None else hits
        self._keep(table, partition)
        return self

    def _training(self, table: Table) -> Training:
        rows, columns = (arguments.count("shape", side) for side in _pair("shape", self.shape))
        if rows * columns > _MOST_UNITS:
            raise ValueError(f"shape gives {rows * columns:,} units; the most is {_MOST_UNITS:,}")
        first, last = max(rows / 4, columns / 4, _LAST_SIGMA), _LAST_SIGMA
        if not arguments.is_auto(self.sigma):
            first, last = (
                arguments.number("sigma", it, above=0) for it in _pair("sigma", self.sigma)
            )
        centres = None
        if isinstance(self.init, str):
            arguments.choice("init", self.init, ("pca",))
        else:
            centres = given_centres("init", self.init, table, rows * columns)
        topology = arguments.choice("topology", self.topology, ("rectangular", "hexagonal"))
        passes = arguments.count("max_iter", self.max_iter)
        return Training((rows, columns), topology == "hexagonal", (first, last), passes, centres)


def _pair(name: str, value: Any) -> tuple[Any, Any]:
    if not isinstance(value, tuple | list | np.ndarray) or np.shape(value) != (2,):
        raise TypeError(f"{name} must be a pair of numbers, not {value!r}")
    return value[0], value[1]
