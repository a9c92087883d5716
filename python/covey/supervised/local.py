"""Local learning: each row is predicted from its nearest neighbours."""

from collections.abc import Iterator
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from covey import _core, arguments
from covey.dissimilarity.neighbours import neighbors
from covey.supervised.base import Classifier, Regressor, Supervised, two_or_more_classes
from covey.supervised.naming import RULES, decide
from covey.table import Table, TableLike
from covey.table.responses import UNKNOWN, response_values

Doubles = NDArray[np.float64]
Members = NDArray[np.intp]

_COUNTS = (3, 5, 10, 20, 40, 80)
_RIDGES = (np.inf, 0.3, 0.03, 1e-3, 1e-5)
_TRIAL_ROWS = 1000
_MOST_COPIES = 8
_BATCH_CELLS = 2**22


class _Local(Supervised):
    """Keeps the fitted rows, and finds a row's weighted neighbours among them."""

    n_neighbors: int | str
    n_neighbors_: int

    def _keep_rows(self, table: Table, kept: Any = slice(None)) -> list[int]:
        """Returns the numbers of neighbours to choose from."""
        count = arguments.auto_count("n_neighbors", self.n_neighbors)
        with table.numbers() as x:
            _core.require_usable(self._start_run(), x)
        rows = np.array(x[kept], np.float64)
        if count is not None and count > len(rows):
            raise ValueError(f"n_neighbors={count}, but there are only {len(rows):,} sample(s)")
        self._rows = rows
        return [count] if count else [n for n in _COUNTS if n < len(rows)] or [1]

    def _trials(
        self, counts: list[int], marks: NDArray[Any]
    ) -> Iterator[tuple[Members, Members, Doubles]]:
        """For each count: some fitted rows, and their neighbours other than themselves.

        A twin with the same mark is the row itself, drawn again by a resample.
        """
        total = len(self._rows)
        tried = np.random.default_rng(0).permutation(total)[:_TRIAL_ROWS]
        most = min(max(counts) + _MOST_COPIES, total)
        members, gaps = neighbors(self._rows, most, query=self._rows[tried], metric="euclidean")
        is_copy = (gaps == 0) & (marks[members] == marks[tried, None])
        last = is_copy.astype(np.int8) + (members == tried[:, None])
        others = np.argsort(last, axis=1, kind="stable")[:, : max(most - 1, 1)]
        members, gaps = np.take_along_axis(members, others, 1), np.take_along_axis(gaps, others, 1)
        return ((tried, members[:, :count], _tapered(gaps[:, :count])) for count in counts)

    def _neighbourhoods(self, X: TableLike) -> Iterator[tuple[Doubles, Members, Doubles]]:
        """Batches of the rows of `X`, with their neighbours and weights."""
        with self._fitted_columns(X).numbers() as x:
            _core.require_usable(self._start_run(), x)
        size = max(_BATCH_CELLS // self.n_neighbors_, 1)
        for start in range(0, len(x), size):
            batch = x[start : start + size].astype(np.float64, copy=False)
            members, gaps = neighbors(
                self._rows, self.n_neighbors_, query=batch, metric="euclidean"
            )
            yield batch, members, _tapered(gaps)


class LocalRegressor(Regressor, _Local):
    """Predicts each row by a ridge regression on its nearest neighbours, the nearer counting more.

    Args:
        n_neighbors: How many. `"auto"` tries from 3 to 80, on fitted rows left out in turn.
        ridge: The penalty on the slopes, as a share of the neighbours' total variance. `"auto"`
            chooses it the same way, and may settle on no slopes at all.

    Attributes:
        n_neighbors_, ridge_: The values in use. An infinite ridge gives the neighbours' mean.

    >>> x = np.arange(20.0).reshape(-1, 1)
    >>> LocalRegressor(4).fit(x, 3 * x[:, 0]).predict([[7.5], [21.0]]).round(2).tolist()
    [22.5, 63.0]
    """

    def __init__(self, n_neighbors: int | str = "auto", *, ridge: float | str = "auto") -> None:
        self.n_neighbors = n_neighbors
        self.ridge = ridge

    def fit(self, X: TableLike, y: Any = None) -> Self:
        """Keep the rows, and settle what was left at `"auto"`."""
        ridges = list(_RIDGES)
        if not arguments.is_auto(self.ridge):
            ridges = [max(arguments.number("ridge", self.ridge, least=0), 1e-12)]
        table = Table(X)
        response = response_values(y, len(table)).copy()
        counts = self._keep_rows(table)
        self._response = response
        errors = []
        for tried, members, weights in self._trials(counts, response):
            predicted = self._predict(self._rows[tried], members, weights, ridges)
            errors.append(((predicted - response[tried, None]) ** 2).sum(axis=0))
        count, ridge = divmod(_first_least(np.ravel(errors)), len(ridges))
        self.n_neighbors_, self.ridge_ = counts[count], ridges[ridge]
        self._schema = table.schema
        return self

    def predict(self, X: TableLike) -> Doubles:
        """The predicted response of each row."""
        parts = [self._predict(*batch, [self.ridge_]) for batch in self._neighbourhoods(X)]
        return np.concatenate(parts)[:, 0]

    def _predict(
        self, queries: Doubles, members: Members, weights: Doubles, ridges: list[float]
    ) -> Doubles:
        rows = np.ascontiguousarray(members, np.uintp)
        known = (self._rows, self._response)
        return _core.predict_locally(self._start_run(), known, queries, rows, weights, ridges)


class LocalClassifier(Classifier, _Local):
    """Predicts each row by a vote of its nearest neighbours, the nearer counting more.

    Args:
        n_neighbors: How many. `"auto"` tries from 3 to 80, on fitted rows left out in turn.
        rule: `"majority"` counts rows; `"balanced"` weighs each by the rarity of its class.

    Attributes:
        classes_: The classes, sorted.
        n_neighbors_: The number in use.

    >>> model = LocalClassifier(2).fit([[0.0], [1.0], [8.0], [9.0]], ["a", "a", "b", "b"])
    >>> model.predict([[2.0], [7.0]]).tolist()
    ['a', 'b']
    """

    def __init__(self, n_neighbors: int | str = "auto", *, rule: str = "majority") -> None:
        self.n_neighbors = n_neighbors
        self.rule = rule

    def fit(self, X: TableLike, y: Any = None) -> Self:
        """Keep the rows of known class, and settle the number of neighbours."""
        balanced = arguments.choice("rule", self.rule, RULES) == "balanced"
        table = Table(X)
        classes, codes = two_or_more_classes(y, len(table))
        counts = self._keep_rows(table, codes != UNKNOWN)
        self._codes, self.classes_ = codes[codes != UNKNOWN], classes
        self._votes = 1 / np.bincount(self._codes) if balanced else np.ones(len(classes))
        errors = []
        for tried, members, weights in self._trials(counts, np.arange(len(self._rows))):
            misses, actual = self._shares(members, weights), self._codes[tried]
            misses[np.arange(len(tried)), actual] -= 1
            errors.append(((misses**2).sum(axis=1) * self._votes[actual]).sum())
        self.n_neighbors_ = counts[_first_least(np.array(errors))]
        self._schema = table.schema
        return self

    def predict_proba(self, X: TableLike) -> Doubles:
        """The share of the vote for each of `classes_`."""
        return np.concatenate([self._shares(*batch[1:]) for batch in self._neighbourhoods(X)])

    def predict(self, X: TableLike) -> NDArray[Any]:
        """The class with the most votes."""
        winners = decide(self.predict_proba(X), None)
        return np.asarray(self.classes_.take(winners))

    def _shares(self, members: Members, weights: Doubles) -> Doubles:
        width = len(self.classes_)
        cells = self._codes[members] + width * np.arange(len(members))[:, None]
        votes = np.bincount(cells.ravel(), weights.ravel(), len(members) * width).reshape(-1, width)
        weighed = votes * self._votes
        return np.asarray(weighed / weighed.sum(axis=1, keepdims=True), np.float64)


def _tapered(distances: NDArray[Any]) -> Doubles:
    """Weights that sum to 1, and would reach 0 a little beyond the farthest neighbour."""
    reach = 1.2 * distances.max(axis=1, keepdims=True)
    weights = 1 - (distances / np.where(reach > 0, reach, 1)) ** 2
    return np.ascontiguousarray(weights / weights.sum(axis=1, keepdims=True), np.float64)


def _first_least(errors: Doubles) -> int:
    """Rounding must not pick among choices that are equally good."""
    return int((errors <= errors.min() * (1 + 1e-6)).argmax())
