"""The genetic search for the best k-means clusters."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from covey import _core, arguments
from covey.partition.centres import MeansSearch, measured
from covey.table import TableLike

if TYPE_CHECKING:
    import polars as pl

_LARGEST_POPULATION = 1000


@dataclass
class Breeding:
    """The checked arguments of the search, as the core reads them."""

    population_size: int | None
    max_generations: int | None
    mutation_rate: float
    time_limit: float | None


class GeneticKMeans(MeansSearch):
    """k-means by a genetic search, which gets past the local optima where `KMeans` stops.

    A chromosome is a set of centres. Parents are picked by rank, a child pools their centres and
    merges them back to `n_clusters`, and one k-means iteration corrects it. The defaults suit
    tables of any size.

    Args:
        n_clusters: The number of clusters.
        init: How founders are drawn, `"k-means++"` or `"random"`; or centres that join the
            population. The result is then no worse than they are, and keeps their numbers.
        population_size: The number of adults.
        max_generations: The most generations. The search ends sooner when restarts stop helping.
        mutation_rate: The share of children in which some centres are moved to costly rows.
        time_limit: Seconds after which no generation starts. The result then depends on the clock.
        max_iter: The most iterations of the last descent, on all rows.
        tol: That descent ends when the centres' squared shifts sum to no more than this share of
            the mean variance of the columns that vary. On a streamed table it also ends when a
            pass gains under about 0.01%, unless `tol` is 0.
        metric: `"euclidean"`, `"cosine"` or `"manhattan"`, as in `KMeans`.
        sample_size: The search runs on a weighted summary of about this many rows, and finishes
            on all. `"auto"` draws one for large tables; `None` never does.
        random_state: The seed.

    Attributes:
        cluster_centers_: A row for each cluster, the largest first unless `init` gave centres.
        labels_: The cluster of each row.
        inertia_: The weighted sum of squared distances from rows to their centres.
        n_iter_: The number of iterations in the last descent.
        sample_size_: The number of rows that the search ran on.

    >>> model = GeneticKMeans(3).fit([[0.0], [1.0], [2.0], [10.0], [12.0], [30.0]])
    >>> model.cluster_centers_.tolist(), model.inertia_
    ([[1.0], [11.0], [30.0]], 4.0)
    """

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        init: Any = "k-means++",
        population_size: int | str = "auto",
        max_generations: int | str = "auto",
        mutation_rate: float = 0.7,
        time_limit: float | None = None,
        max_iter: int = 1000,
        tol: float = 1e-7,
        metric: str = "euclidean",
        sample_size: int | str | None = "auto",
        random_state: Any = 0,
    ) -> None:
        self.n_clusters = n_clusters
        self.init = init
        self.population_size = population_size
        self.max_generations = max_generations
        self.mutation_rate = mutation_rate
        self.time_limit = time_limit
        self.max_iter = max_iter
        self.tol = tol
        self.metric = metric
        self.sample_size = sample_size
        self.random_state = random_state

    def fit(self, X: TableLike, y: Any = None, sample_weight: Any = None) -> Self:
        """Search for the centres. `y` is ignored."""
        breeding = self._breeding()
        table, weights, metric = self._searched(X, sample_weight)
        with table.numbers() as x:
            rows = measured(x, metric)
            problem = self._problem(table, rows, metric)
            partition, history = _core.fit_genetic(
                self._start_run(), rows, weights, problem, breeding, table.passes
            )
        self._history = history
        self._conclude(table, partition, metric)
        if not partition["converged"]:
            self._warn_unconverged(self.max_iter)
        return self

    @property
    def history_(self) -> pl.DataFrame:
        """For each `generation`, the `best` cost so far and the `mean` cost of the population."""
        import polars as pl

        self._require_fitted()
        best, mean = self._history.T
        return pl.DataFrame({"generation": np.arange(len(best)), "best": best, "mean": mean})

    def _breeding(self) -> Breeding:
        population, generations, limit = self.population_size, self.max_generations, self.time_limit
        return Breeding(
            arguments.auto_count("population_size", population, least=2, most=_LARGEST_POPULATION),
            arguments.auto_count("max_generations", generations, least=0),
            arguments.number("mutation_rate", self.mutation_rate, least=0, most=1),
            None if limit is None else arguments.number("time_limit", limit, above=0),
        )
