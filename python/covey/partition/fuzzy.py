"""Fuzzy c-means."""

import warnings
from typing import Any, Self

import numpy as np

from covey import _core, arguments
from covey.dissimilarity.neighbours import neighbors
from covey.estimator import ConvergenceWarning, by_parts
from covey.partition.centres import CentreSearch
from covey.table import Matrix, TableLike

# Beyond these, raised memberships underflow in `float32` and in `float64`.
_MOST_FOR_SINGLE, _MOST_FUZZINESS = 6, 100


class FuzzyCMeans(CentreSearch):
    """Centres to which every row belongs by degrees, the more the nearer it is.

    Args:
        n_clusters: The number of clusters.
        fuzziness: The power of the memberships in the objective. Just above 1 it gives k-means;
            higher values blur the clusters, and in many columns merge them.
        init: A table of starting centres; or `"k-means++"` or `"random"`, to start from the
            centres that k-means finds from there.
        max_iter: The most iterations.
        tol: Iteration ends when the centres' squared shifts sum to no more than this share of
            the mean variance of the columns that vary.
        random_state: The seed.

    Attributes:
        cluster_centers_: A row for each cluster, the largest first unless `init` gave centres.
        labels_: The cluster of which each row is most a member, which is the nearest.
        objective_: The sum of squared distances times raised memberships, which the fit lowers.
        partition_coefficient_: The mean sum of a row's squared memberships: 1 if all are crisp,
            and `1 / n_clusters` if they tell nothing.
        inertia_: The sum of squared distances to the nearest centres.
        n_iter_: The number of iterations.

    >>> model = FuzzyCMeans(2).fit([[0.0], [1.0], [2.0], [10.0], [12.0]])
    >>> model.predict_proba([[1.0], [6.0]]).round(1).tolist()
    [[1.0, 0.0], [0.5, 0.5]]
    """

    _streams = True

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        fuzziness: float = 2,
        init: Any = "k-means++",
        max_iter: int = 3000,
        tol: float = 1e-9,
        random_state: Any = 0,
    ) -> None:
        self.n_clusters = n_clusters
        self.fuzziness = fuzziness
        self.init = init
        self.max_iter = max_iter
        self.tol = tol
        self.random_state = random_state

    def fit(self, X: TableLike, y: Any = None, sample_weight: Any = None) -> Self:
        """Find the centres. `y` is ignored."""
        fuzziness = arguments.number("fuzziness", self.fuzziness, above=1, most=_MOST_FUZZINESS)
        table, weights = self._open_rows(
            X, sample_weight, arguments.count("n_clusters", self.n_clusters)
        )
        with table.numbers() as x:
            partition, self._spread, self.objective_, crispness = _core.fit_fuzzy(
                self._start_run(),
                _in_range(x, fuzziness),
                weights,
                self._problem(table, x),
                fuzziness,
                table.passes,
            )
        self._fuzziness = fuzziness
        self.partition_coefficient_ = crispness / partition["sizes"].sum()
        self._keep(table, partition)
        if merged := self._merged_centres(partition["sizes"].sum()):
            warnings.warn(
                f"{merged} of the {self.n_clusters} centres lie on another, so memberships do not "
                f"tell them apart; lower fuzziness from {fuzziness:g} towards 1, or use fewer "
                "clusters or columns",
                ConvergenceWarning,
                stacklevel=2,
            )
        elif not partition["converged"]:
            self._warn_unconverged(self.max_iter)
        return self

    @by_parts
    def predict_proba(self, X: TableLike) -> Matrix:
        """Each row's membership of each cluster. A row's memberships sum to 1."""
        with self._fitted_columns(X).numbers() as x:
            run, rows = self._start_run(seeded=False), _in_range(x, self._fuzziness)
            shares = _core.fuzzy_memberships(
                run, rows, self._centres(), self._fuzziness, self._spread
            )
        return shares.astype(x.dtype, copy=False)

    def _merged_centres(self, weight: float) -> int:
        """How many centres are far nearer to another than rows are to theirs."""
        centres = self._centres()
        if len(centres) < 2:
            return 0
        gaps = neighbors(centres, 1, metric="euclidean").distances
        return int((gaps**2 <= 1e-3 * self.inertia_ / weight).sum())


def _in_range(x: Matrix, fuzziness: float) -> Matrix:
    return x if fuzziness <= _MOST_FOR_SINGLE else x.astype(np.float64, copy=False)
