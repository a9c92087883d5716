"""What the job sets in a method that was only named, beyond the number of clusters."""

import warnings
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import numpy as np

import covey
from covey.job import choosing, methods, mixtures
from covey.job.choosing import Choice
from covey.job.structure import spaced
from covey.table import Matrix
from covey.table.features import CategoryColumn, Feature, NumberColumn
from covey.table.preparation import Preparation

_MOST_CODES = 20
_FUZZINESSES = (2.0, 1.6, 1.35, 1.2, 1.1, 1.05)
_MOST_BLUR = 1.05
_RADIUS_STEP, _RADIUS_TRIES = 1.1, 24


@dataclass
class Tuner:
    """Suits a method to the prepared rows.

    Attributes:
        matrix: The rows, or a fair sample of them, in the job's order.
        gap_shares: The share of the rows in which each feature was filled.
        fixed: The parameters that the user set.
    """

    matrix: Matrix
    preparation: Preparation
    gap_shares: list[float]
    fixed: Collection[str]
    seed: int

    def tune(self, model: Any, k: int | None) -> tuple[Any, Choice | None]:
        """The model to fit, and how its number of clusters was chosen if `k` gives none."""
        if methods.takes_mixed(model):
            model = self._for_categories(model)
        if size := next((name for name in methods.SIZES if name in self.fixed), None):
            if k is not None:
                raise ValueError(
                    f"the setting {size} decides the number of clusters; give only one"
                )
            k = None if size in ("shape", "threshold") else methods.parameters(model)[size]
            if k is None:
                return model, None
        if isinstance(model, covey.GaussianMixture):
            if "reg_covar" not in self.fixed:
                floors = mixtures.floors(self.matrix, self.preparation, self.gap_shares)
                model.set_params(reg_covar=floors)
            return mixtures.choose(model, k, self.matrix, self.preparation, self.fixed, self.seed)

        choice = None
        if k is None:
            choice = choosing.choose(self.matrix, self.preparation, self.seed)
            k = choice.k
            if methods.is_k_means(model) and "init" not in self.fixed:
                model.set_params(init=choice.centres)
        if isinstance(model, covey.ThresholdKMeans):
            return model.set_params(threshold=self._radius(k)), choice
        methods.resize(model, k)
        if isinstance(model, covey.FuzzyCMeans) and "fuzziness" not in self.fixed:
            model.set_params(fuzziness=self._fuzziness(k))
        return model, choice

    def _for_categories(self, model: Any) -> Any:
        """k-modes would find no two values of a measurement alike, so those keep their means."""
        features, spans = self.preparation.features, self.preparation.spans
        counted: list[Feature] = [f for f in features if isinstance(f, CategoryColumn)]
        measured: list[Feature] = []
        if isinstance(model, covey.KModes):
            sample = spaced(self.matrix)
            for feature, span in zip(features, spans, strict=True):
                if isinstance(feature, NumberColumn):
                    is_code = len(np.unique(sample[:, span])) <= min(_MOST_CODES, len(sample) // 2)
                    (counted if is_code else measured).append(feature)
        if weighted := [feature.name for feature in counted if feature.weight != 1]:
            raise ValueError(
                f"weights names {weighted[0]!r}, but {type(model).__name__} counts a mismatch in "
                "every category alike; use method 'genetic', or drop the weight"
            )
        if not measured:
            return model
        return covey.KPrototypes(categorical=[f.name for f in counted], **model.get_params())

    def _fuzziness(self, k: int) -> float:
        """The usual 2, or less where that draws the centres together, as in many columns."""
        x = choosing.sample_for(self.matrix, k)
        crisp = covey.KMeans(k, random_state=self.seed).fit(x)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", covey.ConvergenceWarning)
            for fuzziness in _FUZZINESSES:
                soft = covey.FuzzyCMeans(
                    k, fuzziness=fuzziness, init=crisp.cluster_centers_, tol=1e-6
                )
                if soft.fit(x).inertia_ <= _MOST_BLUR * crisp.inertia_ + 1e-9 * x.var():
                    break
        return fuzziness

    def _radius(self, k: int) -> float:
        """A threshold that gives `k` clusters or, if the count skips `k`, the next fewer."""
        x = self.matrix
        reach = covey.KMeans(k, random_state=self.seed).fit(x).nearest(x)[1].max()
        radius, narrow, wide = max(float(reach), 1e-9 * float(np.ptp(x)), 1e-30), 0.0, np.inf
        for _ in range(_RADIUS_TRIES):
            count = covey.ThresholdKMeans(radius).fit(x).n_clusters_
            narrow, wide = (radius, wide) if count > k else (narrow, radius)
            if count == k or wide < 1.002 * narrow:
                break
            # Small steps, because in many columns a radius a little too small gives thousands.
            between = max((narrow + wide) / 2, wide / _RADIUS_STEP)
            radius = min(between, _RADIUS_STEP * radius)
        return min(wide, 2 * radius)
