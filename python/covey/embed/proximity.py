"""Maps that keep distances: stochastic proximity embedding and Sammon's mapping."""

import math
from typing import Any, Self

import numpy as np

from covey import _core, arguments
from covey.dissimilarity import Dissimilarity, MetricLike
from covey.embed.mapping import DistanceMap, Doubles, orient
from covey.table import TableLike

_FINISH = (100, 5e-4)
"""The most gradient steps after SPE's annealing, and their tolerance."""


class ProximityMap(DistanceMap):
    """Landmarks laid out by annealing and gradient steps, and other rows placed against them."""

    _rule: tuple[bool, float]
    """Whether the stress is Sammon's, and the cutoff."""
    _landmark_map: Doubles

    def _fit(
        self, X: TableLike, rule: tuple[bool, float] | None, stop: tuple[int, float]
    ) -> tuple[int, bool]:
        """Without a `rule`, a cutoff is chosen. Returns the steps, and whether they converged."""
        fitting = self._begin(X)
        run, source = fitting.run, fitting.source
        landmarks = self._landmarks(fitting, 8192, 4096)
        self._landmark_map, cutoff, steps, converged = _core.arrange_landmarks(
            run, source, landmarks, rule, fitting.dimensions, stop
        )
        sammon = rule is not None and rule[0]
        self._rule, self._anchors = (sammon, cutoff), source.keep(landmarks)
        if len(landmarks) == len(source):
            coordinates = self._landmark_map.copy()
        else:
            coordinates = _core.place_near_landmarks(
                run, source, landmarks, self._landmark_map, self._rule
            )
        orient(coordinates, self._landmark_map)
        self.stress_ = fitting.agreement(coordinates, cutoff)["sammon" if sammon else "normalized"]
        self._finish(fitting, coordinates, landmarks)
        return steps, converged

    def _place(self, run: _core.Run, new: Dissimilarity) -> Doubles:
        every = np.arange(len(self._landmark_map), dtype=np.int32)
        return _core.place_near_landmarks(run, new, every, self._landmark_map, self._rule)


class SPE(ProximityMap):
    """Stochastic proximity embedding (Agrafiotis and Xu, 2002), in time linear in the rows.

    Sampled pairs are nudged toward their dissimilarity at a falling rate, and gradient steps
    finish the map. With a cutoff, only near pairs are held, so a curved surface unrolls.

    Args:
        n_components: The map's dimensions.
        cutoff: A pair farther apart than this is only kept from coming too close. `"auto"` is
            the distance within which nine landmarks in ten have twelve others. `None` keeps
            every distance. Each row's few nearest, and the shortest links between separate
            groups, are kept whatever their length.
        metric: A name, a `Gower` or `"precomputed"`; `p` goes with `"minkowski"`.
        n_landmarks: How many random rows are laid out together; the others are placed against
            those. `"auto"` is all of up to 8,192 rows and otherwise 4,096. `None` is all.
        random_state: Seeds the landmarks and the pairs.

    Attributes:
        embedding_: The coordinates, in the units of the dissimilarities, along principal axes.
        cutoff_: The cutoff that was used, or `None`.
        stress_: `metrics.stress` under that cutoff; of more than 8,192 rows, that of a sample.
        landmark_indices_: The landmarks, or `None` if every row was one.

    >>> angles = np.linspace(0, 5, 200)
    >>> arc = np.column_stack([np.cos(angles), np.sin(angles)])
    >>> round(float(np.ptp(SPE(1).fit_transform(arc))), 1)
    5.0
    """

    def __init__(
        self,
        n_components: int = 2,
        *,
        cutoff: float | str | None = "auto",
        metric: MetricLike = "auto",
        p: float | None = None,
        n_landmarks: int | str | None = "auto",
        random_state: Any = 0,
    ) -> None:
        self.n_components = n_components
        self.cutoff = cutoff
        self.metric = metric
        self.p = p
        self.n_landmarks = n_landmarks
        self.random_state = random_state

    def fit(self, X: TableLike, y: Any = None) -> Self:
        """Map the rows. `y` is ignored."""
        rule = None if arguments.is_auto(self.cutoff) else (False, cutoff_distance(self.cutoff))
        self._fit(X, rule, _FINISH)
        self.cutoff_ = self._rule[1] if math.isfinite(self._rule[1]) else None
        return self


class Sammon(ProximityMap):
    """Sammon's mapping: keeps every distance, and short ones most closely.

    It starts from classical scaling, anneals as `SPE` does, and ends with gradient steps. Equal
    rows land on the same spot.

    Args:
        n_components, metric, p, n_landmarks, random_state: As for `SPE`.
        max_iter: The most gradient steps.
        tol: They stop when eight in a row lower the stress by less than this share of it.

    Attributes:
        embedding_: The coordinates, in the units of the dissimilarities, along principal axes.
        stress_: Sammon's stress; of more than 8,192 rows, that of a sample.
        n_iter_: The gradient steps taken.
        landmark_indices_: The landmarks, or `None` if every row was one.

    >>> Sammon().fit([[0, 0, 0], [3, 0, 0], [0, 4, 4]]).stress_ < 1e-9
    True
    """

    def __init__(
        self,
        n_components: int = 2,
        *,
        metric: MetricLike = "auto",
        p: float | None = None,
        max_iter: int = 1000,
        tol: float = 5e-4,
        n_landmarks: int | str | None = "auto",
        random_state: Any = 0,
    ) -> None:
        self.n_components = n_components
        self.metric = metric
        self.p = p
        self.max_iter = max_iter
        self.tol = tol
        self.n_landmarks = n_landmarks
        self.random_state = random_state

    def fit(self, X: TableLike, y: Any = None) -> Self:
        """Map the rows. `y` is ignored."""
        max_iter = arguments.count("max_iter", self.max_iter)
        stop = max_iter, arguments.number("tol", self.tol, least=0)
        self.n_iter_, converged = self._fit(X, (True, math.inf), stop)
        if not converged:
            self._warn_unconverged(max_iter)
        return self


def cutoff_distance(cutoff: object) -> float:
    """A `cutoff` argument as a distance, which for `None` is infinite."""
    if cutoff is None or (isinstance(cutoff, float) and cutoff == math.inf):
        return math.inf
    return arguments.number("cutoff", cutoff, above=0)
