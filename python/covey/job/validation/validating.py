"""`covey.validate`."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from covey import arguments
from covey.job.target import Target, stated_order
from covey.job.validation.models import Fitted, Recipe
from covey.job.validation.result import Validation
from covey.job.validation.splits import Places, Splits, Units
from covey.job.validation.study import Study
from covey.table import TableLike
from covey.table.features import NumberColumn, kind_of
from covey.table.preparation import Preparation, open_table
from covey.table.source import Source, unused_name
from covey.table.survey import Names, Ordinal, Wishes, as_names


def validate(
    model: Any,
    table: TableLike,
    response: Any,
    *,
    scheme: str = "kfold",
    folds: int | None = None,
    ensemble: str | None = None,
    task: str = "auto",
    ordered: Any = False,
    n_clusters: int | str = "auto",
    rule: str | None = None,
    id: Names = None,
    columns: Names = None,
    exclude: Names = None,
    scale: str | None = "standard",
    categorical: Names = None,
    ordinal: Ordinal = None,
    weights: Mapping[str, float] | None = None,
    random_state: Any = 0,
    **reading: Any,
) -> Validation:
    """Score a model on rows that it has not seen. The table is prepared anew in each fold.

    Args:
        model: An estimator; or `"cluster"` or `"local"`; or, with the `models` extra, `"pcr"`,
            `"pls"`, `"svm"` or `"ann"`. A clusterer's clusters are named after the classes.
        table: A path, glob, frame or array.
        response: The column to predict, or a value for each row. Rows without one are not scored.
        scheme: `"kfold"`, `"holdout"`, `"loo"`, `"jackknife"` or `"bootstrap"`.
        folds: The number of folds (5), groups (100) or resamples (50); hold-out keeps back one
            row in so many (4).
        ensemble: `"bagging"` or `"boosting"`, with the `models` extra.
        task: `"classification"` or `"regression"`. Under `"auto"` an estimator settles it, and
            otherwise text, flags and up to 12 recurring whole numbers are classes.
        ordered: The classes from lowest to highest, or `True` for numbers or an `Enum`. A miss
            then counts by its steps. Naming the response in `ordinal` does the same.
        n_clusters: For the model `"cluster"`.
        rule: `"balanced"` or `"majority"`, for clusters and for the vote of `"local"`.
        id: The column or columns that name a row. Rows that share an id stay in one fold.
        columns, exclude, scale, categorical, ordinal, weights: As in `covey.cluster`.
        random_state: The seed.
        reading: The options of `covey.read`.

    >>> result = validate("local", "docs/penguins.csv", "species")
    >>> result.scores["value"][0] > 0.95 > result.scores["baseline"][0]
    True
    """
    seed = arguments.seed(random_state)
    recipe = Recipe(model, ensemble, arguments.auto_count("n_clusters", n_clusters), rule, seed)
    source = table if isinstance(table, Source) else open_table(table, id, categorical, **reading)
    source, response = with_response(source, response)
    ordered = stated_order(source, response, ordinal, ordered)
    target = Target.of(source, response, recipe.task(task), ordered)
    roles = Preparation.fit(
        source,
        id=id,
        response=target.name,
        columns=columns,
        exclude=exclude,
        categorical=categorical,
        ordinal=ordinal,
        weights=weights,
        scale=scale,
    )
    units = Units.of(target, shared_ids(source, id), np.random.default_rng(seed))
    splits = Splits.of(scheme, folds, target, units, seed)
    features = source.frame([feature.name for feature in roles.features])
    grades = Wishes.resolve(source, ordinal=ordinal).ordinal
    ranked = [name for name in grades if grades[name] is None and source.schema[name].is_numeric()]
    study = _ModelStudy(features, target, replace(roles, repairs={}), recipe, scale, ranked)
    return Validation(str(recipe), study, splits, study.hold_out(splits))


@dataclass
class _ModelStudy(Study):
    recipe: Recipe
    scale: str | None
    ranked: list[str]
    """The ordinal columns whose grades are their own values, and so differ from fold to fold."""

    def fit(self, rows: Places) -> Fitted:
        # Only the roles come from the whole table, since a resample would hide a row counter.
        seen, features = self.table[rows], self.preparation.features
        if not any(map(_varies, seen)):
            raise ValueError("no feature varies among the training rows of one fold; bring more")
        preparation = Preparation.fit(
            seen,
            columns=seen.columns,
            categorical=self.preparation.named("category"),
            ordinal={
                f.name: None if f.name in self.ranked and _varies(seen[f.name]) else f.grades
                for f in features
                if isinstance(f, NumberColumn) and f.grades
            },
            weights={f.name: f.weight for f in features},
            scale=self.scale,
        )
        return self.recipe.fit(preparation, seen, self.target, rows)


def _varies(column: pl.Series) -> bool:
    present = column.drop_nans() if column.dtype.is_float() else column
    return present.drop_nulls().n_unique() > 1


def with_response(source: Source, response: Any) -> tuple[Source, Any]:
    """The table and the name of its response, which joins it as a column if it came as values."""
    if isinstance(response, str) or not hasattr(response, "__len__"):
        return source, response
    if np.ndim(response) != 1 or len(response) != source.height:
        raise ValueError(
            f"response must name a column, or have one value for each of {source.height:,} rows"
        )
    values = pl.Series(response, strict=False)
    frame = source.frame(source.schema.names())
    # A column that was taken from the table must not stay behind as a feature.
    twins = (column.name for column in frame if _are_twins(column, values))
    if name := next(twins, None):
        return source, name
    name = unused_name(values.name or "y", source.schema)
    joined = Source(frame.with_columns(values.alias(name)))
    return joined, name


def _are_twins(a: pl.Series, b: pl.Series) -> bool:
    """Whether two columns hold the same, although NumPy may have made a null NaN, or a flag 1."""
    if all(kind_of(column.dtype) in ("number", "flag") for column in (a, b)):
        a, b = (column.cast(pl.Float64).fill_nan(None) for column in (a, b))
    return a.equals(b)


def shared_ids(source: Source, id: Names) -> Places | None:
    """A number for each row that is the same where the declared ids are; a null is its own."""
    names = source.find(as_names("id", id))
    if not names:
        return None
    keys = source.frame(names)
    keys.columns = [f"key{place}" for place in range(len(names))]
    row = pl.col("row")
    first = pl.when(pl.any_horizontal(pl.col(keys.columns).is_null())).then(row)
    firsts = keys.with_row_index("row").select(first.otherwise(row.min().over(keys.columns)))
    return np.asarray(np.unique(firsts.to_series().to_numpy(), return_inverse=True)[1])
