"""Choosing a Gaussian mixture by the Bayesian information criterion."""

import warnings
from collections.abc import Collection, Iterator
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from covey import metrics
from covey.estimator import ConvergenceWarning
from covey.job import choosing, structure
from covey.job.choosing import Choice
from covey.job.ladder import ladder
from covey.partition.kmeans import KMeans
from covey.partition.mixture import GaussianMixture
from covey.table import Matrix
from covey.table.features import CategoryColumn, Floats
from covey.table.preparation import Preparation

_KINDS = {"full": "full", "tied": "tied", "diag": "diagonal", "spherical": "spherical"}
_MOST_COLUMNS_FOR_MATRICES = 200
_PATIENCE = 4
_BRIEF = {"tol": 2e-4, "max_iter": 100}


def floors(matrix: Matrix, preparation: Preparation, gap_shares: list[float]) -> Floats:
    """What to add to each column's variances, so that no component wins by shrinking onto a value.

    With a quarter of the squared step between values, splitting a cluster by a category or a count
    that goes with nothing else gains less than it costs. Filled gaps all share one value too.
    """
    x = structure.spaced(matrix).astype(np.float64)
    variances, steps = x.var(axis=0), np.diff(np.sort(x, axis=0), axis=0)
    variances[variances == 0] = variances.mean() or 1
    found = np.empty(preparation.width)
    for feature, span, gaps in zip(
        preparation.features, preparation.spans, gap_shares, strict=True
    ):
        if isinstance(feature, CategoryColumn):
            found[span] = feature.weight**2 / 2
        else:
            rises = steps[:, span][steps[:, span] > 0]
            # Two distant values, or a few, are clusters rather than steps of one scale.
            step = min(np.median(rises) ** 2 / 4, variances[span][0]) if len(rises) else 0
            found[span] = np.maximum(step, min(2 * gaps, 0.5) ** 2 * variances[span])
    return np.asarray(np.maximum(found, 1e-6 * variances))


class _Trial(NamedTuple):
    has_idle_component: bool
    bic: float
    model: GaussianMixture


def choose(
    model: GaussianMixture,
    k: int | None,
    matrix: Matrix,
    preparation: Preparation,
    fixed: Collection[str],
    seed: int,
) -> tuple[GaussianMixture, Choice | None]:
    """`model` with the covariances, and without `k` the components, that have the lowest BIC."""
    x = choosing.sample_for(matrix, k or 1)
    starts = ladder(x, k, k, seed) if k else choosing.rungs(x, len(matrix), 0, seed)
    if k and not starts:
        return model.set_params(n_components=k), None  # whose fit says that rows are too few
    kinds = ["diag"] + ["tied", "full"] * (x.shape[1] <= _MOST_COLUMNS_FOR_MATRICES)
    best: dict[int, _Trial] = {}
    for kind in [model.covariance_type] if "covariance_type" in fixed else kinds:
        settings = model.get_params() | _BRIEF | {"covariance_type": kind}
        for size, trial in _climb(x, starts, settings):
            best[size] = min(best.get(size, trial), trial, key=lambda trial: trial[:2])
    size = k or min(best, key=lambda size: (size == 1, *best[size][:2]))
    winner = best[size].model
    # Components merge slowly, so only a longer fit shows it.
    _fit(winner.set_params(warm_start=True, tol="auto", max_iter=300), x)
    if _has_idle_component(winner) and "reg_covar" not in fixed:
        # The floors have blurred away all that tells the rows apart, as among categories alone.
        model.set_params(reg_covar=model.reg_covar / 30)
        return choose(model, k, matrix, preparation, {*fixed, "reg_covar"}, seed)
    model.set_params(n_components=size, covariance_type=winner.covariance_type)
    if not {"n_init", "init_params", "means_init"} & set(fixed):
        start = {
            "weights": winner.weights_,
            "means": winner.means_,
            "precisions": winner.precisions_,
        }
        model.set_params(**{f"{n}_init": v for n, v in start.items() if f"{n}_init" not in fixed})
    if k:
        return model, None
    reason = (
        f"{size} Gaussians with {_KINDS[winner.covariance_type]} covariances have the lowest BIC"
    )
    reason += " but for a single one." if best.pop(1).bic < best[size].bic else "."
    return model, Choice(
        size, winner.means_, _score(x, best, len(matrix), preparation, seed), reason
    )


def _fit(model: GaussianMixture, x: Matrix) -> GaussianMixture:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        return model.fit(x)


def _has_idle_component(model: GaussianMixture) -> bool:
    return len(np.unique(model.labels_)) < model.n_components


def _climb(
    x: Matrix, starts: dict[int, KMeans], settings: dict[str, Any]
) -> Iterator[tuple[int, _Trial]]:
    """Mixtures of more and more components, until several in a row are no better."""
    lowest, since = np.inf, 0
    for size, start in starts.items():
        model = GaussianMixture(**settings)
        model.set_params(n_components=size, means_init=start.cluster_centers_)
        bic = _fit(model, x).bic(x)
        yield size, _Trial(_has_idle_component(model), bic, model)
        lowest, since = (bic, 0) if bic < lowest else (lowest, since + 1)
        if since >= _PATIENCE:
            return


def _score(
    x: Matrix, trials: dict[int, _Trial], rows: int, preparation: Preparation, seed: int
) -> pl.DataFrame:
    view = structure.spaced(x)
    labels = {k: trial.model.predict(view) for k, trial in trials.items()}
    discrete = structure.discrete_spans(view, preparation)
    return choosing.silhouettes(view, labels, discrete, seed).with_columns(
        dispersion=pl.Series(
            [metrics.dispersion(x, t.model.labels_) * rows / len(x) for t in trials.values()]
        ),
        bic=pl.Series([trial.bic for trial in trials.values()]),
    )
