"""k-modes and k-prototypes."""

from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

from covey import _core, arguments
from covey.estimator import Clusterer, by_parts
from covey.settings import with_leeway
from covey.table import Labels, Table, TableLike, is_lazy, row_weights
from covey.table.categories import Categories, Category, holds_categories, other_numbers
from covey.table.columns import stray_word

if TYPE_CHECKING:
    import polars as pl

Doubles = NDArray[np.float64]
Centres = tuple[NDArray[np.uint32], Doubles]


@dataclass
class PrototypeOptions:
    """The checked arguments of a fit, as the core reads them."""

    n_clusters: int
    centres: Centres | None
    gamma: float | None
    n_init: int
    max_iter: int
    sample_size: int | None


class PrototypeModel(Clusterer):
    """A clusterer whose centres hold the mode of each category and the mean of each number."""

    n_clusters: int
    init: Any
    n_init: int
    max_iter: int
    sample_size: int | str | None
    random_state: Any
    _streams = True

    def fit(self, X: TableLike, y: Any = None, sample_weight: Any = None) -> Self:
        """Find the centres. `y` is ignored."""
        n_clusters = arguments.count("n_clusters", self.n_clusters)
        whole = None
        if is_lazy(X):
            from covey.table.parted import open_lazy

            X = open_lazy(X, None, streams=True)
        if not is_lazy(X):
            table = Table(X)
            weights = row_weights(sample_weight, len(table))
        else:
            from covey.partition.streamed_categories import sample_with_every_category

            whole = X, row_weights(sample_weight, X.parts.height)
            table, weights = sample_with_every_category(self, *whole)
        positions = self._category_positions(table)
        categories, numbers = Categories(table, positions), other_numbers(table, positions)
        options = PrototypeOptions(
            n_clusters=n_clusters,
            centres=self._start(table, positions, categories),
            gamma=self._given_gamma(),
            n_init=arguments.count("n_init", self.n_init),
            max_iter=arguments.count("max_iter", self.max_iter),
            sample_size=arguments.sample_size(self.sample_size, len(table), n_clusters),
        )
        if whole:
            from covey.partition.streamed_categories import passes_over

            table.whole, table.passes = X, passes_over(*whole, categories, positions)
        with with_leeway() if whole else nullcontext():
            columns = (categories.codes, numbers)
            found = _core.fit_prototypes(self._start_run(), columns, weights, options, table.passes)
        self._positions = positions
        self._modes = [
            categories.values(*column) for column in enumerate(found["modes"].T.tolist())
        ]
        self._means = found["centres"]
        self._gamma = found["gamma"]
        self._keep_labels(table, found["labels"])
        self.inertia_ = found["inertia"]
        self.n_iter_ = found["iterations"]
        self.sample_size_ = found["searched_rows"]
        self._schema = table.schema
        if not found["converged"]:
            self._warn_unconverged(self.max_iter)
        return self

    @property
    def cluster_centers_(self) -> pl.DataFrame:
        """A row for each cluster, under the table's column names or else `x1`, `x2`, …"""
        import polars as pl

        width = self.n_features_in_
        modes, means = dict(zip(self._positions, self._modes, strict=True)), iter(self._means.T)
        names = self._schema.names or [f"x{position + 1}" for position in range(width)]
        return pl.DataFrame(
            [
                pl.Series(name, modes[at] if at in modes else next(means), strict=False)
                for at, name in enumerate(names)
            ]
        )

    @by_parts
    def predict(self, X: TableLike) -> Labels:
        """The nearest centre of each row. Categories match by text, and a new one matches none."""
        return self.nearest(X)[0]

    @by_parts
    def nearest(self, X: TableLike) -> tuple[Labels, Doubles]:
        """The nearest centre of each row, and the row's part of the inertia."""
        table = self._fitted_columns(X)
        categories = Categories(table, self._positions)
        columns = (categories.codes, other_numbers(table, self._positions))
        centres = _coded(self._modes, self._means, categories)
        return _core.nearest_prototypes(
            self._start_run(seeded=False), columns, centres, self._gamma
        )

    def score(self, X: TableLike, y: Any = None, sample_weight: Any = None) -> float:
        """Minus the inertia of these rows, so that higher is better."""
        costs = self.nearest(X)[1]
        weights = row_weights(sample_weight, len(costs))
        return -float((costs if weights is None else costs * weights).sum())

    def _category_positions(self, table: Table) -> list[int]:
        return list(range(table.schema.width))

    def _given_gamma(self) -> float | None:
        return 1.0

    def _start(self, table: Table, positions: list[int], categories: Categories) -> Centres | None:
        if isinstance(self.init, str):
            arguments.choice("init", self.init, ("k-means++",))
            return None
        try:
            given = Table(self.init, table.schema, "the table")
            theirs, means = Categories(given, positions), other_numbers(given, positions).T
        except (TypeError, ValueError) as error:
            raise type(error)(f"init does not hold usable centres: {error}") from None
        if len(given) != self.n_clusters or np.isnan(means).any():
            raise ValueError(
                f"init must have {self.n_clusters} rows, and no null among its numbers"
            )
        modes = [theirs.values(*column) for column in enumerate(theirs.codes.tolist())]
        return _coded(modes, means, categories)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


class KModes(PrototypeModel):
    """Clusters of categories: a centre holds the commonest value of each column among its rows.

    Every column is taken for categories, whatever its type, and null is a category of its own.

    Args:
        n_clusters: The number of clusters.
        init: `"k-means++"` (greedy, by mismatches), or a table of starting centres.
        n_init: How many starts to try.
        max_iter: The most iterations from one start.
        sample_size: The starts run on this many random rows, and the best goes on with all rows.
            `"auto"` samples large tables; `None` never does.
        random_state: The seed.

    Attributes:
        cluster_centers_: A frame of the modes, the largest cluster first unless `init` gave them.
        labels_: The cluster of each row.
        inertia_: The number of cells that differ from their centre's.
        n_iter_: The number of iterations on all rows.
        sample_size_: The number of rows that the starts ran on.

    >>> model = KModes(2).fit([["a", "x"], ["a", "x"], ["a", "y"], ["b", "z"], ["b", "z"]])
    >>> model.cluster_centers_.rows(), model.inertia_
    ([('a', 'x'), ('b', 'z')], 1.0)
    """

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        init: Any = "k-means++",
        n_init: int = 10,
        max_iter: int = 300,
        sample_size: int | str | None = "auto",
        random_state: Any = 0,
    ) -> None:
        self.n_clusters = n_clusters
        self.init = init
        self.n_init = n_init
        self.max_iter = max_iter
        self.sample_size = sample_size
        self.random_state = random_state


class KPrototypes(PrototypeModel):
    """Clusters of numbers and categories together, by means and modes.

    Text, enums and flags are categories, among which null is one. Numbers are taken as they are,
    unscaled, and a null among them adds nothing to a distance.

    Args:
        n_clusters: The number of clusters.
        gamma: What one mismatch costs, in squared units of the numbers. `"auto"` makes a typical
            column of categories count as much as one of numbers: it is the numbers' mean
            variance over the mean chance that two rows differ in a category.
        categorical: Names or positions of further columns to take for categories, such as codes.
        init, n_init, max_iter, sample_size, random_state: As in `KModes`.

    Attributes:
        cluster_centers_: A frame of the means and modes.
        gamma_: The `gamma` that was used.
        inertia_: The squared distances from rows to their centres, plus `gamma_` times the
            mismatches.
        labels_, n_iter_, sample_size_: As in `KModes`.

    >>> import polars as pl
    >>> table = pl.DataFrame({"spend": [1, 3, None, 20, 22], "plan": list("aaabb")})
    >>> KPrototypes(2).fit(table).cluster_centers_.rows()
    [(2.0, 'a'), (21.0, 'b')]
    """

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        gamma: float | str | None = "auto",
        categorical: Sequence[str | int] | None = None,
        init: Any = "k-means++",
        n_init: int = 10,
        max_iter: int = 300,
        sample_size: int | str | None = "auto",
        random_state: Any = 0,
    ) -> None:
        self.n_clusters = n_clusters
        self.gamma = gamma
        self.categorical = categorical
        self.init = init
        self.n_init = n_init
        self.max_iter = max_iter
        self.sample_size = sample_size
        self.random_state = random_state

    @property
    def gamma_(self) -> float:
        """The cost of one mismatch."""
        self._require_fitted()
        return self._gamma

    def _given_gamma(self) -> float | None:
        gamma = "auto" if self.gamma is None else self.gamma
        return arguments.auto_number("gamma", gamma, least=0, most=1e280)

    def _category_positions(self, table: Table) -> list[int]:
        keys = () if self.categorical is None else self.categorical
        keys = [keys] if isinstance(keys, str | int) else keys
        named = {table.schema.position(key, "categorical") for key in keys}
        others = (at for at in range(table.schema.width) if at not in named)
        typed = {at for at in others if holds_categories(table, at)}
        for position in sorted(typed):
            if stray := stray_word(table, position):
                raise ValueError(f"{stray}; correct it, or list the column in categorical")
        return sorted(named | typed)


def _coded(modes: list[list[Category]], means: Doubles, categories: Categories) -> Centres:
    codes = np.array([categories.find(*column) for column in enumerate(modes)], np.uint32)
    return codes.reshape(len(modes), len(means)).T, means
