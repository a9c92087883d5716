"""Principal component analysis."""

from numbers import Integral
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from covey import _core, arguments
from covey.estimator import Transformer, by_parts
from covey.table import Matrix, Schema, Table, TableLike, row_weights

# Whether each of scikit-learn's names asks for passes over the table.
_ITERATES = {
    "auto": None,
    "full": False,
    "covariance_eigh": False,
    "arpack": False,
    "randomized": True,
}


class PCA(Transformer):
    """Projects rows on the orthogonal directions in which they vary most.

    Columns are centred but not scaled: put a `Scaler` first if their units differ.

    Args:
        n_components: How many components to keep; or a share between 0 and 1, for the fewest
            that explain more than that much of the variance. By default, all.
        whiten: Scale each output to unit variance. A component without variance gives zeros.
        svd_solver: `"auto"` follows the shape. `"randomized"` insists on `"lanczos"` (see
            `solver_`); `"full"`, `"covariance_eigh"` and `"arpack"` rule it out.
        copy, tol, iterated_power, n_oversamples, power_iteration_normalizer, random_state:
            Accepted for scikit-learn's sake. They change nothing.

    Attributes:
        components_: The directions, as orthonormal rows, each with its largest entry positive.
        loadings_: A row for each column of the table: its covariance with each whitened
            component, which for a standardised table is their correlation.
        explained_variance_, explained_variance_ratio_, singular_values_: One for each component.
        mean_: The mean of each column.
        noise_variance_: The mean variance of the components that were left out.
        n_components_, n_samples_: The number of components, and of rows.
        solver_: `"covariance"` for a tall table and `"gram"` for a wide one, both exact; or for a
            few components of a table that is large both ways, `"lanczos"`, which may leave
            components mixed whose variances all but tie.

    >>> pca = PCA(1).fit([[0.0, 0.0], [3.0, 4.0], [6.0, 8.0]])
    >>> pca.components_.round(3).tolist(), pca.explained_variance_ratio_.round(3).tolist()
    ([[0.6, 0.8]], [1.0])
    """

    _streams = True

    def __init__(
        self,
        n_components: int | float | None = None,
        *,
        whiten: bool = False,
        svd_solver: str = "auto",
        copy: bool = True,
        tol: float = 0.0,
        iterated_power: int | str = "auto",
        n_oversamples: int = 10,
        power_iteration_normalizer: str = "auto",
        random_state: Any = 0,
    ) -> None:
        self.n_components = n_components
        self.whiten = whiten
        self.svd_solver = svd_solver
        self.copy = copy
        self.tol = tol
        self.iterated_power = iterated_power
        self.n_oversamples = n_oversamples
        self.power_iteration_normalizer = power_iteration_normalizer
        self.random_state = random_state

    def fit(self, X: TableLike, y: Any = None, sample_weight: Any = None) -> Self:
        """Find the components. A weight counts as that many copies of its row; `y` is ignored."""
        iterate = _ITERATES[arguments.choice("svd_solver", self.svd_solver, _ITERATES)]
        table, weights = self._open_rows(X, sample_weight)
        rows, width = table.height, table.schema.width
        with table.numbers() as x:
            count, share = self._wanted(rows, width)
            run = self._start_run(seeded=False)
            found = _core.fit_pca(run, x, weights, count, share, iterate, table.passes)
        # Weights below 1 are shares rather than counts: the lightest row stands for one copy.
        given = row_weights(sample_weight, rows)
        one_row = 1.0 if given is None else min(1.0, given[given > 0].min())
        freedom = max(found["weight"] - one_row, one_row)
        squares, total = found["squares"], found["total"]
        self.mean_ = found["mean"]
        self.components_ = found["axes"]
        self.singular_values_ = np.sqrt(squares)
        self.explained_variance_ = squares / freedom
        self.explained_variance_ratio_ = squares / (total or 1.0)
        self.n_components_, self.n_samples_ = len(squares), rows
        left_out = min(rows, width) - len(squares)
        unexplained = max(total - float(squares.sum()), 0.0) / freedom
        self.noise_variance_ = unexplained / left_out if left_out else 0.0
        self.solver_ = found["solver"]
        self._schema = table.schema
        return self

    @property
    def loadings_(self) -> NDArray[np.float64]:
        """A row for each column of the table, and a column for each component."""
        self._require_fitted()
        return np.asarray(self.components_.T * np.sqrt(self.explained_variance_))

    @by_parts
    def transform(self, X: TableLike) -> Matrix:
        """The rows' coordinates along the components."""
        with self._fitted_columns(X).numbers() as x:
            spreads = self._output_units()
            factors = np.zeros(self.components_.shape[::-1])
            np.divide(self.components_.T, spreads, out=factors, where=spreads > 0)
            run = self._start_run(seeded=False)
            return _core.project(run, x, self.mean_, factors, np.zeros(self.n_components_))

    def inverse_transform(self, X: TableLike) -> Matrix:
        """The rows, in the table's own columns, that have these coordinates."""
        self._require_fitted()
        factors = self.components_ * self._output_units()[:, None]
        with Table(X, Schema(self.n_components_), "PCA.inverse_transform").numbers() as x:
            run = self._start_run(seeded=False)
            return _core.project(run, x, np.zeros(self.n_components_), factors, self.mean_)

    def get_covariance(self) -> NDArray[np.float64]:
        """The covariance under probabilistic PCA: the components, plus even noise."""
        self._require_fitted()
        excess = np.maximum(self.explained_variance_ - self.noise_variance_, 0)
        noise = self.noise_variance_ * np.eye(self.n_features_in_)
        return np.asarray((self.components_.T * excess) @ self.components_ + noise)

    def get_precision(self) -> Matrix:
        """The inverse of `get_covariance`, within the directions that have variance."""
        return np.linalg.pinv(self.get_covariance(), hermitian=True)

    @by_parts
    def score_samples(self, X: TableLike) -> NDArray[np.float64]:
        """Each row's log-likelihood under probabilistic PCA, in the directions with variance."""
        with self._fitted_columns(X).numbers() as x:
            _core.require_usable(self._start_run(seeded=False), x)
        centred = x - self.mean_
        along = centred @ self.components_.T
        varies = self.explained_variance_ > 0
        variances = self.explained_variance_[varies]
        terms = (along[:, varies] ** 2 / variances + np.log(2 * np.pi * variances)).sum(axis=1)
        if self.noise_variance_ > 0:
            terms += ((centred - along @ self.components_) ** 2).sum(axis=1) / self.noise_variance_
            terms += (x.shape[1] - self.n_components_) * np.log(2 * np.pi * self.noise_variance_)
        return np.asarray(-terms / 2)

    def score(self, X: TableLike, y: Any = None) -> float:
        """The mean of `score_samples`."""
        return float(self.score_samples(X).mean())

    def _wanted(self, rows: int, width: int) -> tuple[int | None, float]:
        """`n_components` as a count, or as no count and a share."""
        wanted, rank = self.n_components, min(rows, width)
        if wanted is None:
            return rank, 1.0
        if not isinstance(wanted, Integral):
            if not 0 < arguments.number("n_components", wanted) < 1:
                raise ValueError(
                    f"n_components must be a whole number or a share below 1, not {wanted!r}"
                )
            return None, float(wanted)
        if arguments.count("n_components", wanted) > rank:
            raise ValueError(
                f"n_components={wanted}, but a table with n_samples={rows} and "
                f"n_features={width} has at most {rank}"
            )
        return int(wanted), 1.0

    def _output_units(self) -> Matrix:
        return np.sqrt(self.explained_variance_) if self.whiten else np.ones(self.n_components_)

    def _output_width(self) -> int:
        return self.n_components_
