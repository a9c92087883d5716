"""Competitive learning."""

from typing import Any, Self

from covey import _core, arguments
from covey.partition.centres import CentreSearch
from covey.table import Table, TableLike


class CompetitiveLearning(CentreSearch):
    """Units that learn row by row: the nearest wins the row, and moves towards it.

    A conscience keeps every unit in use. One that has won less than a quarter of an equal share
    counts as nearer than it is, and one that never wins is moved onto a row.

    Args:
        n_clusters: The number of units.
        learning_rate: The part of the way that a winner moves. `"auto"` falls with the unit's
            wins, so that it settles. A constant rate follows a stream that drifts.
        init: `"k-means++"`, `"random"`, or a table of starting centres.
        max_iter: The most passes over the rows in `fit`, each in a new random order.
        tol: `fit` ends when a pass shifts the units, squared and summed, by no more than this
            share of the mean variance of the columns that vary.
        random_state: The seed.

    Attributes:
        cluster_centers_: A row for each unit. `fit` puts the largest first, unless `init` gave
            centres, and `partial_fit` keeps their order.
        labels_, inertia_: The nearest unit of each of the last rows, and their sum of squares.
        n_iter_: The number of passes over those rows.

    >>> model = CompetitiveLearning(2).fit([[0.0], [1.0], [2.0], [10.0], [12.0]])
    >>> model.partial_fit([[11.0], [1.5]]).labels_.tolist()
    [1, 0]
    """

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        learning_rate: float | str = "auto",
        init: Any = "k-means++",
        max_iter: int = 300,
        tol: float = 1e-3,
        random_state: Any = 0,
    ) -> None:
        self.n_clusters = n_clusters
        self.learning_rate = learning_rate
        self.init = init
        self.max_iter = max_iter
        self.tol = tol
        self.random_state = random_state

    def fit(self, X: TableLike, y: Any = None) -> Self:
        """Train new units until they rest. `y` is ignored."""
        rate, table = self._rate(), Table(X)
        with table.numbers() as x:
            problem = self._problem(table, x)
            if rate:
                # Such units never rest, but soon forget where they started.
                forgotten = 2 + 30 * problem.n_clusters / (rate * max(len(x), 1))
                problem.max_iter = int(min(problem.max_iter, forgotten))
            partition, wins = _core.fit_competitive(self._start_run(), x, problem, rate)
        self._keep(table, partition)
        self._memory = (self._centres(), wins)
        if not partition["converged"] and rate is None:
            self._warn_unconverged(self.max_iter)
        return self

    def partial_fit(self, X: TableLike, y: Any = None) -> Self:
        """Show more rows to the units, once each. Without `init`, the first rows are a `fit`."""
        table = self._fitted_columns(X) if self.__sklearn_is_fitted__() else Table(X)
        with table.numbers() as x:
            if (memory := self._recall(table, x)) is None:
                return self.fit(table)
            partition, centres, wins = _core.resume_competitive(
                self._start_run(), x, *memory, self._rate()
            )
        self._keep_batch(table, partition, (centres, wins))
        return self

    def _rate(self) -> float | None:
        return arguments.auto_number("learning_rate", self.learning_rate, above=0, most=1)
