"""Isomap."""

import warnings
from dataclasses import replace
from typing import Any, Self

import numpy as np

from covey import _core, arguments
from covey.dissimilarity import Dissimilarity, MetricLike
from covey.embed.mapping import DistanceMap, Doubles, Fitting, orient
from covey.table import TableLike


class Isomap(DistanceMap):
    """Unfolds a curved surface, by classical scaling of the shortest paths through neighbours.

    If the graph of neighbours has several parts, their shortest links join them, with a warning.

    Args:
        n_neighbors: How many rows each is linked to. Too few make paths zigzag, and too many
            let them jump between folds; 10 suits most tables.
        n_components: The map's dimensions.
        metric: A name, a `Gower` or `"precomputed"`; `p` or `metric_params` go with it.
        n_landmarks: From how many random rows paths are traced. `"auto"` is all of up to 10,000
            rows, and otherwise from 500 down to 64 as the rows grow. `None` is all.
        random_state: Picks the landmarks.
        eigen_solver, tol, max_iter, path_method, neighbors_algorithm, n_jobs: Accepted for
            scikit-learn's sake. They change nothing.

    Attributes:
        embedding_: The coordinates. The largest entry of each column is positive.
        residual_variance_: One less the squared correlation of path lengths and map distances.
        dist_matrix_: The length of the shortest path from each row to each landmark.
        eigenvalues_: The landmarks' sum of squares in each dimension.
        landmark_indices_: The landmarks, or `None` if every row was one.

    >>> corner = [[0, 3], [0, 1], [0, 0], [1, 0], [2, 0]]
    >>> Isomap(n_neighbors=1, n_components=1).fit_transform(corner).ravel().round(6).tolist()
    [2.8, 0.8, -0.2, -1.2, -2.2]
    """

    def __init__(
        self,
        *,
        n_neighbors: int = 5,
        n_components: int = 2,
        metric: MetricLike = "auto",
        p: float | None = None,
        metric_params: dict[str, Any] | None = None,
        n_landmarks: int | str | None = "auto",
        random_state: Any = 0,
        eigen_solver: str = "auto",
        tol: float = 0,
        max_iter: int | None = None,
        path_method: str = "auto",
        neighbors_algorithm: str = "auto",
        n_jobs: int | None = None,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.n_components = n_components
        self.metric = metric
        self.p = p
        self.metric_params = metric_params
        self.n_landmarks = n_landmarks
        self.random_state = random_state
        self.eigen_solver = eigen_solver
        self.tol = tol
        self.max_iter = max_iter
        self.path_method = path_method
        self.neighbors_algorithm = neighbors_algorithm
        self.n_jobs = n_jobs

    def fit(self, X: TableLike, y: Any = None) -> Self:
        """Map the rows. `y` is ignored."""
        neighbours = arguments.count("n_neighbors", self.n_neighbors)
        fitting = self._begin(X, {"p": self.p, **(self.metric_params or {})})
        source, rows = fitting.source, len(fitting.source)
        if neighbours >= rows:
            raise ValueError(f"n_neighbors={neighbours} must be below n_samples={rows}")
        landmarks = self._landmarks(fitting, 10_000, min(max(50_000_000 // rows, 64), 500))
        some = landmarks if len(landmarks) < rows else None
        found, self.dist_matrix_, parts = _core.fit_isomap(
            fitting.run, source, neighbours, some, fitting.dimensions
        )
        if len(parts) > 1:
            sizes = ", ".join(f"{size:,}" for size in parts[:10]) + ", …" * (len(parts) > 10)
            warnings.warn(
                f"the graph of neighbours has {len(parts):,} separate parts, of {sizes} rows, "
                "which their shortest links now join; raise n_neighbors, or map each part alone",
                stacklevel=2,
            )
        coordinates, self.eigenvalues_ = found["map"], found["eigenvalues"]
        self._rule = found["mean_squares"], found["factors"]
        self._neighbours, self._anchors = neighbours, source.keep()
        orient(coordinates, found["factors"])
        self._finish(fitting, coordinates, landmarks)
        self.residual_variance_ = self._residual_variance(fitting, fitting.dimensions)
        return self

    def reconstruction_error(self) -> float:
        """The norm of what the map leaves out of the doubly centred squares, for each landmark."""
        self._require_fitted()
        squares = self._among_landmarks(self.dist_matrix_) ** 2
        squares -= squares.mean(axis=0)
        squares -= squares.mean(axis=1, keepdims=True)
        left_out = np.vdot(squares, squares) / 4 - np.vdot(self.eigenvalues_, self.eigenvalues_)
        return float(np.sqrt(max(left_out, 0))) / len(squares)

    def _residual_variance(self, fitting: Fitting, dimensions: int) -> float:
        """That of the landmarks in the first `dimensions` of the map."""
        lengths = self._among_landmarks(self.dist_matrix_)
        paths = replace(fitting.source, formula="full", rows=lengths, targets=None)
        coordinates = self._among_landmarks(self.embedding_)[:, :dimensions]
        return replace(fitting, source=paths).agreement(coordinates)["residual_variance"]

    def _among_landmarks(self, rows: Any) -> Any:
        return rows if self.landmark_indices_ is None else rows[self.landmark_indices_]

    def _place(self, run: _core.Run, new: Dissimilarity) -> Doubles:
        return _core.place_isomap(run, new, self._neighbours, self.dist_matrix_, self._rule)
