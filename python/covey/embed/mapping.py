"""What the maps of dissimilarities share: landmarks, signs, scores and new rows."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from covey import _core, arguments
from covey.dissimilarity import Anchors, Dissimilarity, MetricLike, measure
from covey.estimator import Transformer
from covey.settings import start_run
from covey.table import Matrix, TableLike

Doubles = NDArray[np.float64]
Rows = NDArray[np.int32]

MOST_COMPONENTS = 1000
_MOST_SCORED_ROWS = 8192


@dataclass(frozen=True)
class Fitting:
    """What one fit works with."""

    source: Dissimilarity
    dimensions: int
    run: _core.Run
    seed: int

    def agreement(self, coordinates: Matrix, cutoff: float = np.inf) -> dict[str, float]:
        """The scores of a map, over all pairs of rows, or of a sample if the rows are many."""
        # Not the landmarks' seed: they fit better than the other rows do.
        rows = sample_rows(len(coordinates), _MOST_SCORED_ROWS, self.seed + 1)
        places = coordinates[rows].astype(np.float64, copy=False)
        return _core.map_agreement(self.run, self.source, rows, places, cutoff)


class DistanceMap(Transformer):
    """An estimator that gives rows coordinates whose distances stand for their dissimilarities."""

    n_components: int
    metric: MetricLike
    p: float | None
    n_landmarks: int | str | None
    random_state: Any

    embedding_: Matrix
    landmark_indices_: Rows | None
    _anchors: Anchors

    if TYPE_CHECKING:

        def _place(self, run: _core.Run, new: Dissimilarity) -> Doubles: ...

    def fit_transform(self, X: TableLike, y: Any = None, **fit_params: Any) -> Matrix:
        """Fit, and return `embedding_`."""
        return self.fit(X, y, **fit_params).embedding_

    def transform(self, X: TableLike) -> Matrix:
        """Place rows on the fitted map, which does not move.

        If the metric is precomputed, `X` has a column for each fitted row.
        """
        self._require_fitted()
        new = self._anchors.measure(X, type(self).__name__)
        return as_given(self._place(self._start_run(seeded=False), new), new)

    def _begin(self, X: TableLike, params: dict[str, Any] | None = None) -> Fitting:
        dimensions = arguments.count("n_components", self.n_components, most=MOST_COMPONENTS)
        seed = arguments.seed(self.random_state)
        source = measure(X, self.metric, {"p": self.p} if params is None else params)
        run = start_run(type(self).__name__, seed)
        run.reserve(16.0 * len(source) * dimensions, "the map", "ask for fewer components")
        return Fitting(source, dimensions, run, seed)

    def _landmarks(self, fitting: Fitting, most_in_full: int, usual: int) -> Rows:
        """All the rows, or a random few: by default `usual` of more than `most_in_full`."""
        rows = len(fitting.source)
        if self.n_landmarks is None:
            count = rows
        elif arguments.is_auto(self.n_landmarks):
            count = rows if rows <= most_in_full else max(usual, 2 * fitting.dimensions)
        else:
            count = arguments.count("n_landmarks", self.n_landmarks, least=fitting.dimensions + 1)
        return sample_rows(rows, count, fitting.seed)

    def _finish(self, fitting: Fitting, coordinates: Doubles, landmarks: Rows) -> None:
        self.embedding_ = as_given(coordinates, fitting.source)
        self.landmark_indices_ = landmarks if len(landmarks) < len(coordinates) else None
        self._schema = fitting.source.metric.schema

    def _output_width(self) -> int:
        return int(self.embedding_.shape[1])

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self.metric == "precomputed"
        return tags


def sample_rows(rows: int, most: int, seed: int) -> Rows:
    """Up to `most` different row numbers, in order."""
    if most >= rows:
        return np.arange(rows, dtype=np.int32)
    chosen = np.random.default_rng(seed).choice(rows, most, replace=False)
    return np.sort(chosen).astype(np.int32)


def orient(coordinates: Matrix, *alike: Matrix) -> None:
    """Flip columns so that each one's largest entry is positive, and the same columns of `alike`.

    Of entries that tie up to rounding, the first counts.
    """
    for index, column in enumerate(coordinates.T):
        sizes = np.abs(column)
        if column[np.argmax(sizes >= sizes.max() * (1 - 1e-9))] < 0:
            for array in (coordinates, *alike):
                array[:, index] = 0 - array[:, index]


def as_given(coordinates: Doubles, source: Dissimilarity) -> Matrix:
    """`coordinates` as `float32` if the input was."""
    return coordinates.astype(np.float32) if source.is_single else coordinates
