"""Regression by evolved clusters."""

from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from covey import _core, arguments
from covey.supervised.base import Regressor, effort
from covey.table import Table, TableLike
from covey.table.responses import response_values

_BATCH_CELLS = 2**18


class GeneticClusterRegressor(Regressor):
    """Clusters evolved to predict a response, with a linear model in each.

    A chromosome is the centres, a weight for each column, and how far a cluster's slopes may stray
    from those of the whole table. Its cost is the error on held-out rows, over five folds. The
    weights decide which columns divide the rows; every column has a slope.

    Args:
        n_clusters: The number of clusters. The search may leave some empty.
        population_size: The number of adults.
        max_generations: The most generations. The search ends sooner when a restart does not help.
        random_state: The seed.

    Attributes:
        cluster_centers_: A row for each cluster, the largest first.
        feature_weights_: What each column is multiplied by before distances are taken.
        coef_, intercept_: Each cluster's slopes, and its intercept.
        labels_: The cluster of each row.
        sample_size_: The number of rows that the search ran on. The models are fitted to all.

    >>> x = np.random.default_rng(0).normal(size=(400, 3))
    >>> model = GeneticClusterRegressor(2).fit(x, np.sign(x[:, 0]) * x[:, 1])
    >>> (model.feature_weights_ > 0).tolist(), sorted(model.coef_[:, 1].round(2).tolist())
    ([True, False, False], [-1.0, 1.0])
    """

    def __init__(
        self,
        n_clusters: int = 4,
        *,
        population_size: int = 12,
        max_generations: int = 200,
        random_state: Any = 0,
    ) -> None:
        self.n_clusters = n_clusters
        self.population_size = population_size
        self.max_generations = max_generations
        self.random_state = random_state

    def fit(self, X: TableLike, y: Any = None) -> Self:
        """Search for the clusters, and fit their models."""
        count = arguments.count("n_clusters", self.n_clusters, most=1000)
        plan = effort(self.population_size, self.max_generations)
        table = Table(X)
        response = response_values(y, len(table))
        with table.numbers() as x:
            found = _core.fit_cluster_regression(self._start_run(), x, response, count, plan)
        self.cluster_centers_, self.feature_weights_ = found["centres"], found["weights"]
        self.coef_, self.intercept_ = found["slopes"], found["intercepts"]
        self.labels_, self.sample_size_ = found["labels"], found["searched_rows"]
        self._schema = table.schema
        return self

    def predict(self, X: TableLike) -> NDArray[np.float64]:
        """The response of each row, by the model of its cluster."""
        with self._fitted_columns(X).numbers() as x:
            run = self._start_run(seeded=False)
            labels = _core.nearest_weighted(run, x, self.cluster_centers_, self.feature_weights_)
        predicted = self.intercept_.take(labels)
        size = max(_BATCH_CELLS // x.shape[1], 1)
        for rows in (slice(start, start + size) for start in range(0, len(x), size)):
            predicted[rows] += np.einsum("ij,ij->i", x[rows], self.coef_.take(labels[rows], axis=0))
        return predicted
