"""k-medoids."""

from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

from covey import _core, arguments
from covey.dissimilarity import Anchors, Dissimilarity, MetricLike, measure
from covey.dissimilarity.matrices import full_matrix
from covey.dissimilarity.neighbours import nearest_targets
from covey.estimator import Clusterer, Transformer
from covey.table import Labels, Matrix, TableLike, row_weights
from covey.table.columns import chosen_rows

if TYPE_CHECKING:
    import polars as pl


class KMedoids(Clusterer, Transformer):
    """The rows that leave the least sum of dissimilarities from all rows to the nearest of them.

    It takes any metric, mixed columns and nulls included, and tables of any length.

    Args:
        n_clusters: The number of clusters.
        metric: A name as for `pdist`, or a `Gower`. With `"precomputed"`, `fit` takes a square or
            condensed matrix, and the other methods a column for each fitted row.
        n_init: How many searches to make. `"auto"` is one, which already looks past its first
            local optimum.
        sample_size: Swaps are scored on about this many rows, and the medoids then move on all.
            `"auto"` samples from about 33,000 rows on; `None` never does.
        p, VI: As for `pdist`.
        random_state: The seed.

    Attributes:
        medoid_indices_: The row of each medoid, that of the largest cluster first.
        cluster_centers_: Those rows: a matrix, or a frame if the metric read a frame's own types.
            `None` for a precomputed matrix.
        labels_: The cluster of each row.
        inertia_: The weighted sum of dissimilarities from rows to their medoids.
        metric_: The name of the metric that was used.
        sample_size_: The number of rows that swaps were scored on.

    >>> model = KMedoids(2).fit([[0.0], [1.0], [2.0], [3.0], [9.0], [50.0], [51.0], [53.0]])
    >>> model.medoid_indices_.tolist(), model.inertia_
    ([2, 6], 14.0)
    """

    cluster_centers_: NDArray[Any] | pl.DataFrame | None
    _medoids: Anchors

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        metric: MetricLike = "auto",
        n_init: int | str = "auto",
        sample_size: int | str | None = "auto",
        p: float | None = None,
        VI: Any = None,
        random_state: Any = 0,
    ) -> None:
        self.n_clusters = n_clusters
        self.metric = metric
        self.n_init = n_init
        self.sample_size = sample_size
        self.p = p
        self.VI = VI
        self.random_state = random_state

    def fit(self, X: TableLike, y: Any = None, sample_weight: Any = None) -> Self:
        """Find the medoids. `y` is ignored, and a row without weight is never a medoid."""
        k = arguments.count("n_clusters", self.n_clusters)
        n_init = 1 if arguments.is_auto(self.n_init) else arguments.count("n_init", self.n_init)
        within = measure(X, self.metric, {"p": self.p, "VI": self.VI})
        if self.sample_size is None:
            sample_size = len(within)
        elif arguments.is_auto(self.sample_size):
            sample_size = None
        else:
            sample_size = arguments.count("sample_size", self.sample_size, least=k)
        weights = row_weights(sample_weight, len(within))
        rows, self.labels_, self.inertia_, self.sample_size_ = _core.fit_medoids(
            self._start_run(), within, weights, k, n_init, sample_size
        )
        self.medoid_indices_ = rows.astype(np.intp)
        self.cluster_centers_ = None
        if not within.is_precomputed:
            typed = bool(within.metric.columns)
            self.cluster_centers_ = chosen_rows(within.table, self.medoid_indices_, typed)
        self.metric_ = within.metric.name
        self._medoids = within.keep(rows)
        self._schema = within.metric.schema
        return self

    def predict(self, X: TableLike) -> Labels:
        """The nearest medoid of each row; of equally near ones, the lowest."""
        return self.nearest(X)[0]

    def nearest(self, X: TableLike) -> tuple[Labels, Matrix]:
        """The nearest medoid of each row, and the dissimilarity from it."""
        found = nearest_targets(self._to_medoids(X), 1, others_only=False)
        return found.indices[:, 0].astype(np.int32), found.distances[:, 0]

    def transform(self, X: TableLike) -> Matrix:
        """The dissimilarity from each row to every medoid."""
        return full_matrix(self._to_medoids(X), "use nearest, or transform the rows in batches")

    def score(self, X: TableLike, y: Any = None, sample_weight: Any = None) -> float:
        """Minus the sum of dissimilarities to the nearest medoids, so that higher is better."""
        distances = self.nearest(X)[1]
        weights = row_weights(sample_weight, len(distances))
        return -float((distances if weights is None else distances * weights).sum())

    def _to_medoids(self, X: TableLike) -> Dissimilarity:
        self._require_fitted()
        return self._medoids.measure(X, type(self).__name__)

    def _output_width(self) -> int:
        return len(self.medoid_indices_)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = isinstance(self.metric, str) and self.metric == "precomputed"
        return tags
