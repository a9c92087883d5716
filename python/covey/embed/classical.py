"""Classical multidimensional scaling."""

from typing import Any, Self

import numpy as np

from covey import _core, arguments
from covey.dissimilarity import Dissimilarity, MetricLike
from covey.embed.mapping import DistanceMap, Doubles, Fitting, orient
from covey.table import TableLike


class ClassicalMDS(DistanceMap):
    """Principal coordinates: the linear map that best keeps squared dissimilarities.

    Euclidean distances give the same map as `PCA`, and need no matrix at any size.

    Args:
        n_components: The map's dimensions. Any beyond the positive eigenvalues are zeros.
        metric: A name, a `Gower` or `"precomputed"`; `p` or `metric_params` go with it.
        n_landmarks: How many random rows are scaled; the others are placed by their distances
            from those. `"auto"` is all of up to 10,000 rows and otherwise 2,000. `None` is all.
        random_state: Picks the landmarks.

    Attributes:
        embedding_: The coordinates. The largest entry of each column is positive.
        eigenvalues_: The landmarks' sum of squares in each dimension.
        stress_: `metrics.stress` of the map; of more than 8,192 rows, that of a sample.
        landmark_indices_: The landmarks, or `None` if every row was one.

    >>> mds = ClassicalMDS(1, metric="precomputed").fit([[0, 1, 5], [1, 0, 4], [5, 4, 0]])
    >>> mds.embedding_.round(6).tolist()
    [[-2.0], [-1.0], [3.0]]
    """

    _is_linear: bool
    """Whether the factors multiply a row's cells, rather than its squared distances."""
    _offsets: Doubles
    _factors: Doubles

    def __init__(
        self,
        n_components: int = 2,
        *,
        metric: MetricLike = "auto",
        p: float | None = None,
        metric_params: dict[str, Any] | None = None,
        n_landmarks: int | str | None = "auto",
        random_state: Any = 0,
    ) -> None:
        self.n_components = n_components
        self.metric = metric
        self.p = p
        self.metric_params = metric_params
        self.n_landmarks = n_landmarks
        self.random_state = random_state

    def fit(self, X: TableLike, y: Any = None) -> Self:
        """Map the rows. `y` is ignored."""
        fitting = self._begin(X, {"p": self.p, **(self.metric_params or {})})
        source = fitting.source
        is_exact = self.n_landmarks is None or arguments.is_auto(self.n_landmarks)
        if source.is_euclidean and is_exact:
            landmarks = np.arange(len(source), dtype=np.int32)
            self._fit_linear(fitting)
            coordinates = self._place(fitting.run, source)
        else:
            landmarks = self._landmarks(fitting, 10_000, 2_000)
            found = _core.fit_classical(fitting.run, source, landmarks, fitting.dimensions)
            coordinates, self.eigenvalues_ = found["map"], found["eigenvalues"]
            self._offsets, self._factors = found["mean_squares"], found["factors"]
            self._is_linear, self._anchors = False, source.keep(landmarks)
        orient(coordinates, self._factors)
        self.stress_ = fitting.agreement(coordinates)["normalized"]
        self._finish(fitting, coordinates, landmarks)
        return self

    def _fit_linear(self, fitting: Fitting) -> None:
        rows = fitting.source.rows
        count = min(fitting.dimensions, *rows.shape)
        found = _core.fit_pca(fitting.run, rows, None, count, 1.0, False, None)
        self.eigenvalues_ = np.zeros(fitting.dimensions)
        self.eigenvalues_[:count] = found["squares"]
        self._factors = np.zeros((rows.shape[1], fitting.dimensions))
        self._factors[:, :count] = found["axes"].T * (found["squares"] > 0)
        self._offsets = found["mean"]
        self._is_linear, self._anchors = True, fitting.source.keep([0])

    def _place(self, run: _core.Run, new: Dissimilarity) -> Doubles:
        if not self._is_linear:
            return _core.place_classical(run, new, (self._offsets, self._factors))
        origin = np.zeros(self._factors.shape[1])
        coordinates = _core.project(run, new.rows, self._offsets, self._factors, origin)
        return coordinates.astype(np.float64, copy=False)
