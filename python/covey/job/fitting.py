"""`covey.cluster`, and the refit of its result."""

import copy
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from covey import arguments
from covey.job import drift, methods, structure
from covey.job.census import UNUSABLE
from covey.job.choosing import Choice
from covey.job.clustering import Clustering
from covey.job.methods import Rule
from covey.job.profiles import Profile
from covey.job.rows import SortedRows, needs_parts
from covey.job.tuning import Tuner
from covey.partition.kmeans import KMeans
from covey.settings import with_leeway
from covey.table import Labels, Matrix, TableLike
from covey.table.options import MissingValues
from covey.table.preparation import Preparation, prepare
from covey.table.source import Source
from covey.table.survey import Names, Ordinal


def cluster(
    table: TableLike,
    n_clusters: int | str = "auto",
    *,
    id: Names = None,
    response: str | None = None,
    columns: Names = None,
    exclude: Names = None,
    method: Any = "auto",
    settings: Mapping[str, Any] | None = None,
    scale: str | None = "standard",
    categorical: Names = None,
    ordinal: Ordinal = None,
    weights: Mapping[str, float] | None = None,
    missing_values: MissingValues | None = None,
    random_state: Any = 0,
    **reading: Any,
) -> Clustering:
    """Cluster a table as it is: prepare its columns, choose k, and search for the clusters.

    Args:
        table: A path, glob, frame or array.
        n_clusters: A number, or `"auto"` to choose one from 2 to 50. With an estimator as the
            `method`, `"auto"` keeps the estimator's own.
        id: The column or columns that name a row. They are never features.
        response: A known class or value: never a feature, but shown in the profile and report.
        columns: The only columns to use. Dates, and numbers that look like keys, then count too.
        exclude: Columns to leave out.
        method: A name, such as `"genetic"` (which `"auto"` is) or `"kmeans"`, or any estimator.
        settings: Arguments for the method's estimator, such as `{"threshold": 2}`.
        scale: A method of `Scaler`, or `None` to keep the numbers' own units.
        categorical: Columns to treat as categories, whatever they hold.
        ordinal: For each column of grades, a list of them from lowest to highest; or only the
            names of columns that are numbers or an `Enum`.
        weights: What to multiply columns by after scaling.
        missing_values: Values that stand for a gap, as in `covey.read`.
        random_state: The seed.
        reading: The other options of `covey.read`. The result remembers them.

    >>> table = pl.DataFrame({"spend": [10, 12, 11, 95, 99], "plan": list("aaabb")})
    >>> cluster(table, 2).labels.to_list()
    [0, 0, 0, 1, 1]
    """
    k = None if arguments.is_auto(n_clusters) else arguments.count("n_clusters", n_clusters)
    seed = arguments.seed(random_state)
    if not isinstance(settings := settings or {}, Mapping):
        raise TypeError(f"settings must map the names of parameters to values, not be {settings!r}")
    model = methods.build(method, seed, settings)
    source, preparation = prepare(
        table,
        id=id,
        response=response,
        columns=columns,
        exclude=exclude,
        scale=scale,
        categorical=categorical,
        ordinal=ordinal,
        weights=weights,
        missing_values=missing_values,
        streams=methods.streams(model),
        **reading,
    )
    baseline = drift.baseline(preparation, source)
    with _rows_for(model, preparation, source) as rows:
        choice = None
        if isinstance(method, str):
            gap_shares = [len(gaps) / rows.source.height for gaps in rows.gaps]
            tuner = Tuner(rows.matrix, preparation, gap_shares, settings, seed)
            model, choice = tuner.tune(model, k)
        elif k is not None:
            methods.resize(model, k)
        given = rows.given_to(model)
        found = _fit(model, rows, given)
        return _conclude(rows, given, model, found, None, baseline, seed, choice)


def refit(old: Clustering, source: Source, memory: float) -> Clustering:
    """See `Clustering.refit`."""
    memory = arguments.number("memory", memory, least=0)
    preparation = replace(old.preparation.recapped(source), reading=source.options)
    model = copy.deepcopy(old.estimator)
    baseline = drift.baseline(preparation, source)
    with _rows_for(model, preparation, source) as rows:
        given = rows.given_to(model)
        if methods.is_k_means(model):
            model, found = _drawn_from(old, rows, memory)
            numbers = np.arange(old.n_clusters, dtype=np.int32)
        else:
            found = _fit(model, rows, given)
            numbers = _matching(found, old._rule.labels(given), methods.label_count(model, found))
        return _conclude(rows, given, model, found, numbers, baseline, old._seed)


@contextmanager
def _rows_for(model: Any, preparation: Preparation, source: Source) -> Iterator[SortedRows]:
    if methods.streams(model) and needs_parts(preparation, source):
        with with_leeway():
            rows = SortedRows.sampled(preparation, source)
            source.forget_sample()
            yield rows
    else:
        source.forget_sample()
        yield SortedRows.of(preparation, source)


def _drawn_from(old: Clustering, rows: SortedRows, memory: float) -> tuple[KMeans, Labels]:
    """Lloyd's descent, because a wider search would trade one cluster for another elsewhere."""
    count, sizes = len(rows.matrix), np.maximum(old.sizes, 1)
    anchors, pull = old._rule.centres, memory * count * sizes / sizes.sum()
    model = KMeans(old.n_clusters, init=anchors, tol=0, max_iter=1000, sample_size=None)
    x = np.vstack([rows.matrix, anchors], dtype=rows.matrix.dtype)
    model.fit(x, sample_weight=np.concatenate([np.ones(count), pull]))
    if not rows.whole:
        return model, model.labels_[:count]
    # The sample has come most of the way, and each further step reads the table.
    model.set_params(init=model.cluster_centers_, tol=1e-4)
    weighted = (x[count:], pull * rows.scale) if memory else None
    model.fit(replace(rows.parted_for(model), anchors=weighted))
    return model, model.predict(rows.matrix)


def _fit(model: Any, rows: SortedRows, given: Matrix | pl.DataFrame) -> Labels:
    """Fit `model` to the whole table, and return the labels of the `given` rows."""
    if rows.whole:
        return np.asarray(model.fit(rows.parted_for(model)).predict(given))
    model.fit(given)
    if not hasattr(model, "labels_") and not hasattr(model, "predict"):
        raise TypeError(f"method must be a clusterer, and {type(model).__name__} gives no labels")
    labels = np.asarray(model.labels_ if hasattr(model, "labels_") else model.predict(given))
    if not (labels >= 0).any():
        raise ValueError(f"{type(model).__name__} found no cluster; it took every row for noise")
    return np.asarray(np.maximum(labels, -1), np.int32)


def _matching(found: Labels, former: Labels, count: int) -> Labels:
    """A number for each new label: that of the old cluster with which it shares most rows."""
    both = (found >= 0) & (former >= 0)
    pairs, shared = np.unique(np.c_[found[both], former[both]], axis=0, return_counts=True)
    numbers: dict[int, int] = {}
    for new, old in pairs[np.argsort(-shared, kind="stable")].tolist():
        if new not in numbers and old not in numbers.values():
            numbers[new] = old
    spare = (number for number in range(2 * count) if number not in numbers.values())
    return np.array([numbers[i] if i in numbers else next(spare) for i in range(count)], np.int32)


def _conclude(
    rows: SortedRows,
    given: Matrix | pl.DataFrame,
    model: Any,
    found: Labels,
    numbers: Labels | None,
    baseline: list[drift.Spread],
    seed: int,
    choice: Choice | None = None,
) -> Clustering:
    """Everything that follows from the labels that `model` found, which get these `numbers`."""
    preparation, source, matrix = rows.preparation, rows.whole or rows.source, rows.matrix
    census = rows.census(model, found)
    numbers = methods.numbering(model, census.sizes) if numbers is None else numbers
    labels, census = methods.renumbered(found, numbers), census.renumbered(numbers)
    k, centres, dispersion = len(census.sizes), census.means.copy(), census.dispersion
    view = structure.View.of(matrix, labels)
    profile = Profile.of(preparation, census, structure.spaced(matrix))

    own = None if methods.takes_directions(model) else getattr(model, "cluster_centers_", None)
    if isinstance(own, np.ndarray) and own.shape == (len(numbers), preparation.width):
        centres[numbers] = own
    rule = Rule(model, numbers, centres)
    if not hasattr(model, "predict"):
        rule = replace(rule, rows=given, row_labels=labels)

    evidence = structure.weigh(view, k, dispersion, preparation, methods.is_k_means(model), seed)
    series = pl.Series("cluster", rows.in_input_order(labels))
    series = series if len(labels) == len(series) else series.replace(UNUSABLE, None)
    return Clustering(
        preparation,
        dispersion,
        source.height,
        rule,
        profile,
        choice.joined(evidence, rows.scale) if choice else evidence,
        baseline,
        seed,
        rows.whole or series,
        view,
    )
