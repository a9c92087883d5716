"""k-means."""

from typing import Any, Self

from covey import _core, arguments
from covey.partition.centres import MeansSearch, measured
from covey.table import TableLike


class KMeans(MeansSearch):
    """Lloyd's k-means, which descends from a start to the nearest local optimum.

    `GeneticKMeans` searches on from there, and finds better clusters.

    Args:
        n_clusters: The number of clusters.
        init: `"k-means++"` (greedy), `"random"` (rows drawn by weight), a table of starting
            centres, or a function `(x, n_clusters, random_state)` that returns one.
        n_init: How many starts to try. `"auto"` is 10 for random starts. For k-means++ it is 1,
            or up to 6 when they run on a summary.
        max_iter: The most iterations from one start.
        tol: Iteration ends when the centres' squared shifts sum to no more than this share of
            the mean variance of the columns that vary.
        metric: `"euclidean"`; `"cosine"`, whose centres have length 1 (spherical k-means); or
            `"manhattan"`, whose centres are medians.
        sample_size: The starts run on a weighted summary of about this many rows, and the best
            goes on with all rows. `"auto"` draws one for large tables; `None` never does.
        random_state: The seed.
        algorithm, copy_x, verbose: Accepted as in scikit-learn. They change nothing: bounds are
            always used, and the input is never written to.

    Attributes:
        cluster_centers_: A row for each cluster, the largest first unless `init` gave centres.
        labels_: The cluster of each row.
        inertia_: The weighted sum of squared distances from rows to their centres; under
            another metric, that of the plain distances.
        n_iter_: The number of iterations on all rows.
        sample_size_: The number of rows that the starts ran on.

    >>> model = KMeans(2).fit([[0.0], [1.0], [2.0], [10.0], [12.0]])
    >>> model.cluster_centers_.tolist(), model.labels_.tolist(), model.inertia_
    ([[1.0], [11.0]], [0, 0, 0, 1, 1], 4.0)
    """

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        init: Any = "k-means++",
        n_init: int | str = "auto",
        max_iter: int = 300,
        tol: float = 1e-4,
        metric: str = "euclidean",
        sample_size: int | str | None = "auto",
        random_state: Any = 0,
        algorithm: str = "lloyd",
        copy_x: bool = True,
        verbose: int = 0,
    ) -> None:
        self.n_clusters = n_clusters
        self.init = init
        self.n_init = n_init
        self.max_iter = max_iter
        self.tol = tol
        self.metric = metric
        self.sample_size = sample_size
        self.random_state = random_state
        self.algorithm = algorithm
        self.copy_x = copy_x
        self.verbose = verbose

    def fit(self, X: TableLike, y: Any = None, sample_weight: Any = None) -> Self:
        """Find the centres. `y` is ignored."""
        arguments.choice("algorithm", self.algorithm, ("lloyd", "elkan"))
        n_init = arguments.auto_count("n_init", self.n_init)
        table, weights, metric = self._searched(X, sample_weight)
        with table.numbers() as x:
            rows = measured(x, metric)
            problem = self._problem(table, rows, metric)
            partition = _core.fit_kmeans(
                self._start_run(), rows, weights, problem, n_init, table.passes
            )
        self._conclude(table, partition, metric)
        if not partition["converged"]:
            self._warn_unconverged(self.max_iter)
        return self
