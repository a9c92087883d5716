"""Gaussian mixtures."""

import math
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from covey import _core, arguments
from covey.estimator import Clusterer, by_parts
from covey.partition.centres import given_centres
from covey.settings import start_run
from covey.table import Labels, Matrix, Table, TableLike, row_weights

Doubles = NDArray[np.float64]

COVARIANCE_TYPES = ("full", "tied", "diag", "spherical")
_STARTS = ("kmeans", "k-means++", "random", "random_from_data")


@dataclass
class MixtureOptions:
    """The checked arguments of a fit, as the core reads them."""

    n_components: int
    covariance_type: str
    reg_covar: list[float] | None
    max_iter: int
    tol: float | None
    n_init: int
    init_params: str
    weights: Doubles | None = None
    means: Doubles | None = None
    covariances: Doubles | None = None


class GaussianMixture(Clusterer):
    """Overlapping ellipsoids of any size, fitted by EM, with a probability for each label.

    Args:
        n_components: The number of Gaussians.
        covariance_type: `"full"`, `"tied"` (one matrix for all), `"diag"` or `"spherical"`.
        tol: A number stops plain EM once a step changes the mean log-likelihood by less.
            `"auto"` extrapolates along EM's path, and goes on until next to nothing is gained.
        reg_covar: What is added to every variance, or a number for each column. `"auto"` is a
            millionth of each column's variance, or of the mean variance for a constant column;
            and less where distant rows inflate a variance far beyond the spacing of the others.
        max_iter: The most passes over the rows from one start.
        n_init: How many starts to try. On a large table, with the default `tol` and
            `init_params`, at least four run on a summary. The best is improved by merging and
            splitting components, and then goes on with all rows.
        init_params: How the rows are first split: by `"kmeans"`, by the nearest of rows drawn by
            `"k-means++"` or `"random_from_data"`, or at `"random"`.
        weights_init, means_init, precisions_init: Starting values, in the place of the split's.
            With `means_init`, rows are split by the nearest mean, and components keep their order.
        random_state: The seed.
        warm_start: Whether another `fit` goes on from the last.
        verbose, verbose_interval: Accepted as in scikit-learn. They change nothing.

    Attributes:
        weights_, means_, covariances_, precisions_, precisions_cholesky_: As in scikit-learn, with
            the component that labels the most rows first.
        labels_: The likeliest component of each row.
        converged_, n_iter_: How the best start ended.
        lower_bound_, lower_bounds_: The mean log-likelihood before the last step, and before each.

    >>> model = GaussianMixture(2).fit([[0.0], [1.0], [2.0], [10.0], [12.0]])
    >>> model.means_.round(2).tolist(), model.predict_proba([[5.0]]).round(2).tolist()
    ([[1.0], [11.0]], [[1.0, 0.0]])
    """

    _streams = True

    def __init__(
        self,
        n_components: int = 1,
        *,
        covariance_type: str = "full",
        tol: float | str = "auto",
        reg_covar: Any = "auto",
        max_iter: int = 3000,
        n_init: int = 1,
        init_params: str = "kmeans",
        weights_init: Any = None,
        means_init: Any = None,
        precisions_init: Any = None,
        random_state: Any = 0,
        warm_start: bool = False,
        verbose: int = 0,
        verbose_interval: int = 10,
    ) -> None:
        self.n_components = n_components
        self.covariance_type = covariance_type
        self.tol = tol
        self.reg_covar = reg_covar
        self.max_iter = max_iter
        self.n_init = n_init
        self.init_params = init_params
        self.weights_init = weights_init
        self.means_init = means_init
        self.precisions_init = precisions_init
        self.random_state = random_state
        self.warm_start = warm_start
        self.verbose = verbose
        self.verbose_interval = verbose_interval

    def fit(self, X: TableLike, y: Any = None, sample_weight: Any = None) -> Self:
        """Find the components. `y` is ignored."""
        resumed = self.warm_start and self.__sklearn_is_fitted__()
        count, fitted = (
            arguments.count("n_components", self.n_components),
            vars(self).get("_schema"),
        )
        table, weights = self._open_rows(
            X, sample_weight, count, fitted=fitted if resumed else None
        )
        options = self._options(table, resumed)
        with table.numbers() as x:
            found = _core.fit_mixture(self._start_run(), x, weights, options, table.passes)
        self._kind = self.covariance_type
        self.weights_: Doubles = found["weights"]
        self.means_: Matrix = found["means"].astype(x.dtype)
        self.covariances_ = _compact(found["covariances"], self._kind, x.shape[1])
        self.precisions_cholesky_ = _compact(found["factors"], self._kind, x.shape[1])
        self._keep_labels(table, found["labels"])
        self.lower_bounds_ = found["history"]
        self.lower_bound_ = self.lower_bounds_[-1]
        self.n_iter_ = len(self.lower_bounds_)
        self.converged_ = found["converged"]
        self._schema = table.schema
        if not self.converged_:
            self._warn_unconverged(self.max_iter)
        return self

    @property
    def precisions_(self) -> Doubles:
        """The inverses of `covariances_`."""
        self._require_fitted()
        root = self.precisions_cholesky_
        return root @ root.mT if _is_matrix(self._kind) else root**2

    @by_parts
    def predict(self, X: TableLike) -> Labels:
        """The likeliest component of each row; of equally likely ones, the lowest."""
        return self._ask("labels", X)

    @by_parts
    def predict_proba(self, X: TableLike) -> Matrix:
        """The probability of each component for each row."""
        return self._ask("probabilities", X)

    @by_parts
    def score_samples(self, X: TableLike) -> Matrix:
        """The logarithm of the density at each row."""
        return self._ask("log_densities", X)

    def score(self, X: TableLike, y: Any = None, sample_weight: Any = None) -> float:
        """The mean log-likelihood of the rows."""
        densities = self.score_samples(X).astype(np.float64, copy=False)
        return float(np.average(densities, weights=row_weights(sample_weight, len(densities))))

    def bic(self, X: TableLike) -> float:
        """The Bayesian information criterion on these rows. Lower is better."""
        densities = self.score_samples(X)
        deviance = -2 * float(densities.sum(dtype=np.float64))
        return deviance + self._n_parameters() * math.log(len(densities))

    def aic(self, X: TableLike) -> float:
        """Akaike's information criterion on these rows. Lower is better."""
        return -2 * float(self.score_samples(X).sum(dtype=np.float64)) + 2 * self._n_parameters()

    def sample(self, n_samples: int = 1) -> tuple[Matrix, Labels]:
        """Random rows from the mixture, and the component of each, in the components' order."""
        self._require_fitted()
        count, width = arguments.count("n_samples", n_samples), self.n_features_in_
        self._start_run(seeded=False).reserve(24.0 * count * width, "the sample", "draw fewer rows")
        random = np.random.default_rng(arguments.seed(self.random_state))
        sizes = random.multinomial(count, self.weights_ / self.weights_.sum())
        rows = random.standard_normal((count, width))
        parts = np.split(rows, sizes.cumsum()[:-1])
        for part, mean, cells in zip(
            parts, self.means_, self._rows(self.covariances_), strict=True
        ):
            if _is_matrix(self._kind):
                part[:] = part @ np.linalg.cholesky(cells.reshape(width, width)).T + mean
            else:
                part[:] = part * np.sqrt(cells) + mean
        labels = np.arange(len(sizes), dtype=np.int32).repeat(sizes)
        return rows.astype(self.means_.dtype, copy=False), labels

    def _n_parameters(self) -> int:
        count, width = self.means_.shape
        triangle = width * (width + 1) // 2
        shapes = {"full": count * triangle, "tied": triangle, "diag": count * width}
        return int(shapes.get(self._kind, count) + count * width + count - 1)

    def _ask(self, question: str, X: TableLike) -> NDArray[Any]:
        with self._fitted_columns(X).numbers() as x:
            weights, means = (np.ascontiguousarray(a, float) for a in (self.weights_, self.means_))
            factors = self._rows(self.precisions_cholesky_)
            run = self._start_run(seeded=False)
            return _core.ask_mixture(run, x, weights, means, factors, question)

    def _rows(self, compact: Doubles) -> Doubles:
        return _in_rows(compact, self._kind, *self.means_.shape)

    def _options(self, table: Table, resumed: bool) -> MixtureOptions:
        count, width = arguments.count("n_components", self.n_components), table.schema.width
        kind = arguments.choice("covariance_type", self.covariance_type, COVARIANCE_TYPES)
        options = MixtureOptions(
            n_components=count,
            covariance_type=kind,
            reg_covar=_floors(self.reg_covar, width),
            max_iter=arguments.count("max_iter", self.max_iter),
            tol=arguments.auto_number("tol", self.tol, least=0),
            n_init=arguments.count("n_init", self.n_init),
            init_params=arguments.choice("init_params", self.init_params, _STARTS),
        )
        if resumed:
            if (count, kind) != (len(self.weights_), self._kind):
                raise ValueError("warm_start cannot change n_components or covariance_type")
            options.weights, options.means = self.weights_, self.means_.astype(np.float64)
            options.covariances = self._rows(self.covariances_)
            return options
        if self.weights_init is not None:
            options.weights = _given("weights_init", self.weights_init, (count,))
            if options.weights.min() < 0 or abs(options.weights.sum() - 1) > 1e-6:
                raise ValueError("weights_init must not be negative, and must sum to 1")
        if self.means_init is not None:
            options.means = given_centres("means_init", self.means_init, table, count)
        if self.precisions_init is not None:
            precisions = _given("precisions_init", self.precisions_init, _shape(kind, count, width))
            options.covariances = _in_rows(_inverted(precisions, kind), kind, count, width)
        return options


def _floors(reg_covar: Any, width: int) -> list[float] | None:
    if isinstance(reg_covar, list | tuple | np.ndarray):
        floors = _given("reg_covar", reg_covar, (width,))
        return [arguments.number("reg_covar", floor, least=0) for floor in floors]
    floor = arguments.auto_number("reg_covar", reg_covar, least=0)
    return None if floor is None else [floor] * width


def _is_matrix(kind: str) -> bool:
    return kind in ("full", "tied")


def _shape(kind: str, count: int, width: int) -> tuple[int, ...]:
    shapes = {"full": (count, width, width), "tied": (width, width), "diag": (count, width)}
    return shapes.get(kind, (count,))


def _in_rows(compact: Doubles, kind: str, count: int, width: int) -> Doubles:
    """scikit-learn's layout as the core's, which has a whole matrix or diagonal in every row."""
    rows = np.empty((count, width * width if _is_matrix(kind) else width))
    rows[:] = np.reshape(compact, (1 if kind == "tied" else count, -1))
    return rows


def _compact(rows: Doubles, kind: str, width: int) -> Doubles:
    kept = rows[0] if kind == "tied" else rows[:, 0] if kind == "spherical" else rows
    return np.ascontiguousarray(kept).reshape(_shape(kind, len(rows), width))


def _given(name: str, values: Any, shape: tuple[int, ...]) -> Doubles:
    try:
        array = np.asarray(values, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise TypeError(f"{name} must be numbers: {error}") from None
    if array.shape != shape:
        raise ValueError(f"{name} must have shape {shape}, not {array.shape}")
    if not np.isfinite(array).all():
        raise ValueError(f"{name} must be finite")
    return array


def _inverted(precisions: Doubles, kind: str) -> Doubles:
    if not _is_matrix(kind):
        if precisions.min() <= 0:
            raise ValueError("precisions_init must be above 0")
        return 1 / precisions
    if np.abs(precisions - precisions.mT).max() > 1e-5 * np.abs(precisions).max():
        raise ValueError("precisions_init must be symmetric")
    # Not by NumPy, whose threads would go on spinning, and take cores from the fit.
    rows = np.ascontiguousarray(precisions).reshape(-1, precisions.shape[-1] ** 2)
    if (inverses := _core.invert_positive(start_run(""), rows)) is None:
        raise ValueError("precisions_init must be positive definite")
    return inverses
