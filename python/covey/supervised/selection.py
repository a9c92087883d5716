"""Choosing the columns that bear on a response."""

from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

from covey import _core, arguments
from covey.supervised.base import Regressor, Selector, effort, two_or_more_classes
from covey.table import Table, TableLike
from covey.table.responses import UNKNOWN, one_column, response_values

if TYPE_CHECKING:
    import polars as pl

DIRECTIONS = ("both", "forward", "backward")


class StepwiseRegression(Regressor, Selector):
    """A linear regression whose columns enter and leave one at a time, by partial F test.

    A column that the chosen ones already determine never enters. With nothing chosen, the model
    predicts the mean.

    Args:
        direction: `"forward"` only adds columns, `"backward"` starts from all and only removes
            them, and `"both"` starts from none and does either.
        p_enter: The best column enters if its p-value is below this.
        p_remove: The worst column leaves if its p-value is above this.
        max_features: The most columns to end with.

    Attributes:
        coef_: A slope for each input column; 0 for one that is left out.
        intercept_: The intercept.
        support_: Whether each column was chosen.

    >>> x = np.random.default_rng(0).normal(size=(50, 4))
    >>> model = StepwiseRegression().fit(x, 5 + 2 * x[:, 1] - x[:, 3])
    >>> model.steps_["column"].to_list(), model.coef_.round(6).tolist()
    (['x2', 'x4'], [0.0, 2.0, 0.0, -1.0])
    """

    def __init__(
        self,
        *,
        direction: str = "both",
        p_enter: float = 0.05,
        p_remove: float = 0.10,
        max_features: int | None = None,
    ) -> None:
        self.direction = direction
        self.p_enter = p_enter
        self.p_remove = p_remove
        self.max_features = max_features

    def fit(self, X: TableLike, y: Any = None) -> Self:
        """Take steps until no column may enter or leave."""
        table = Table(X)
        rules = self._rules(table.schema.width)
        response = response_values(y, len(table))
        with table.numbers() as x:
            found = _core.fit_stepwise(self._start_run(), x, response, rules)
        self._steps, self.coef_, self.intercept_ = (
            found["steps"],
            found["slopes"],
            found["intercept"],
        )
        self._choose(found["chosen"], table.schema.width)
        self._schema = table.schema
        return self

    def predict(self, X: TableLike) -> NDArray[np.float64]:
        """The predicted response of each row."""
        terms = np.einsum("ij,j->i", self.transform(X), self.coef_[self.support_])
        return np.asarray(terms + self.intercept_, np.float64)

    @property
    def steps_(self) -> pl.DataFrame:
        """Each `step`: its `action` (`add` or `remove`), `column`, `f`, `p_value`, and the `r2`."""
        import polars as pl

        names = self._names()
        rows = [
            (step, "add" if entered else "remove", names[column], *figures)
            for step, (column, entered, *figures) in enumerate(self._steps, 1)
        ]
        schema = {"step": pl.Int64, "action": pl.String, "column": pl.String}
        figures_schema = dict.fromkeys(("f", "p_value", "r2"), pl.Float64)
        return pl.DataFrame(rows, {**schema, **figures_schema}, orient="row")

    def _rules(self, width: int) -> tuple[bool, float, float, int]:
        direction = arguments.choice("direction", self.direction, DIRECTIONS)
        enter = arguments.number("p_enter", self.p_enter, above=0, most=1)
        remove = arguments.number("p_remove", self.p_remove, above=0, most=1)
        if direction == "both" and enter > remove:
            raise ValueError(
                f"p_enter={enter:g} is above p_remove={remove:g}, so a column could enter and "
                "leave for ever; raise p_remove"
            )
        most = width if self.max_features is None else self.max_features
        return (
            direction == "backward",
            0.0 if direction == "backward" else enter,
            1.0 if direction == "forward" else remove,
            arguments.count("max_features", most),
        )


class GeneticFeatureSelector(Selector):
    """A genetic search (GAFEAT) for columns that go with the response and not with each other.

    A column's relevance is its absolute correlation with the response, or for classes given as
    text, its correlation ratio. A set's merit sums the relevances, each multiplied by
    `1 − |r| / 0.9` for its correlation `r` with every more relevant column of the set. So a near
    copy of a chosen column adds nothing.

    Args:
        n_features: How many columns to choose. By default half, and at most 10.
        population_size: The number of adults.
        max_generations: The most generations. The search ends sooner when a restart does not help.
        random_state: The seed.

    Attributes:
        support_: Whether each column was chosen.
        relevance_: The relevance of every column.
        merit_: The merit of the chosen ones.

    >>> a, b, noise = np.random.default_rng(0).normal(size=(3, 200))
    >>> x = np.column_stack([a, a + 0.2 * noise, noise, b])
    >>> GeneticFeatureSelector(2).fit(x, 3 * a + b).get_support().tolist()
    [True, False, False, True]
    """

    def __init__(
        self,
        n_features: int | None = None,
        *,
        population_size: int = 20,
        max_generations: int = 300,
        random_state: Any = 0,
    ) -> None:
        self.n_features = n_features
        self.population_size = population_size
        self.max_generations = max_generations
        self.random_state = random_state

    def fit(self, X: TableLike, y: Any = None) -> Self:
        """Search for the columns."""
        plan = effort(self.population_size, self.max_generations)
        table = Table(X)
        width, given = table.schema.width, one_column(y, len(table))
        usual = min(max(width // 2, 1), 10)
        count = arguments.count("n_features", usual if self.n_features is None else self.n_features)
        is_text = given.dtype.kind in "OUT" and any(isinstance(value, str) for value in given)
        if is_text:
            given = two_or_more_classes(given, len(table))[1]
            given = np.where(given == UNKNOWN, np.nan, given)
        response = response_values(given, len(table))
        if response.min() == response.max():
            raise ValueError(
                f"y is constant over its {len(table):,} sample(s), so no column goes with it"
            )
        with table.numbers() as x:
            found = _core.select_features(self._start_run(), x, response, is_text, count, plan)
        self._choose(found[0], width)
        self.merit_, self.relevance_ = found[1], np.array(found[2])
        self._schema = table.schema
        return self
