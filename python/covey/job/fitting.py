"""`covey.cluster`, and the refit of its result."""

import copy
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from covey import arguments, metrics
from covey.job import drift, methods, structure
from covey.job.choosing import Choice
from covey.job.clustering import Clustering
from covey.job.methods import Rule
from covey.job.profiles import Profile, Response, cluster_means
from covey.job.tuning import Tuner
from covey.partition.kmeans import KMeans
from covey.table import Labels, Matrix, TableLike
from covey.table.features import Floats
from covey.table.options import MissingValues
from covey.table.preparation import Encoded, Preparation, prepare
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
        **reading,
    )
    rows = SortedRows.of(preparation, source)
    choice = None
    if isinstance(method, str):
        gap_shares = [len(gaps) / source.height for gaps in rows.gaps]
        model, choice = Tuner(rows.matrix, preparation, gap_shares, settings, seed).tune(model, k)
    elif k is not None:
        methods.resize(model, k)
    given = rows.given_to(model)
    found = _fit(model, given)
    return _conclude(rows, given, model, found, methods.numbering(model, found), seed, choice)


def refit(old: Clustering, source: Source, memory: float) -> Clustering:
    """See `Clustering.refit`."""
    memory = arguments.number("memory", memory, least=0)
    preparation = replace(old.preparation.recapped(source), reading=source.options)
    rows = SortedRows.of(preparation, source)
    centres, count = old._rule.centres, len(rows.matrix)
    model = copy.deepcopy(old.estimator)
    if methods.is_k_means(model):
        # Lloyd's descent, because a wider search would trade one cluster for another elsewhere.
        model = KMeans(old.n_clusters, init=centres, tol=0, max_iter=1000, sample_size=None)
        sizes = np.maximum(old.sizes, 1)
        weights = np.concatenate([np.ones(count), memory * count * sizes / sizes.sum()])
        model.fit(np.vstack([rows.matrix, centres], dtype=rows.matrix.dtype), sample_weight=weights)
        numbers = np.arange(old.n_clusters, dtype=np.int32)
        return _conclude(rows, rows.matrix, model, model.labels_[:count], numbers, old._seed)
    given = rows.given_to(model)
    found = _fit(model, given)
    numbers = _matching(found, old._rule.labels(given), methods.label_count(model, found))
    return _conclude(rows, given, model, found, numbers, old._seed)


@dataclass
class SortedRows:
    """The usable rows, sorted by their content so that the order of the input changes nothing."""

    preparation: Preparation
    source: Source
    matrix: Matrix
    order: NDArray[np.intp]
    gaps: list[NDArray[np.intp]]

    @classmethod
    def of(cls, preparation: Preparation, source: Source) -> "SortedRows":
        encoded = preparation.encode(source)
        order = sort_key(encoded, preparation.names).argsort()
        usable = encoded.usable
        order = order if usable.all() else order[usable[order]]
        if not len(order):
            raise ValueError("the table has no row with a usable value")
        return cls(preparation, source, encoded.matrix.take(order, axis=0), order, encoded.gaps)

    def given_to(self, model: Any) -> Matrix | pl.DataFrame:
        if methods.takes_mixed(model):
            return self.preparation.mixed(self.source)[self.order]
        return methods.directed(self.matrix) if methods.takes_directions(model) else self.matrix


def sort_key(encoded: Encoded, names: list[str]) -> Floats:
    """Each row's place along an arbitrary line. Evenly spaced rows are then a stratified sample."""
    direction = np.empty(len(names))
    direction[np.argsort([name.casefold() for name in names])] = np.random.default_rng(0).uniform(
        1, 2, len(names)
    )
    key, step = np.empty(len(encoded.matrix)), 2**16 // len(names) + 1
    for start in range(0, len(key), step):
        block = encoded.matrix[start : start + step].astype(np.float64, copy=False)
        # Not a matrix product, which may round a row by where it stands.
        np.einsum("ij,j->i", block, direction, out=key[start : start + step])
    return key


def _fit(model: Any, rows: Matrix | pl.DataFrame) -> Labels:
    model.fit(rows)
    if not hasattr(model, "labels_") and not hasattr(model, "predict"):
        raise TypeError(f"method must be a clusterer, and {type(model).__name__} gives no labels")
    labels = np.asarray(model.labels_ if hasattr(model, "labels_") else model.predict(rows))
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
    numbers: Labels,
    seed: int,
    choice: Choice | None = None,
) -> Clustering:
    """Everything that follows from the labels that `model` found."""
    preparation, source, matrix = rows.preparation, rows.source, rows.matrix
    labels = methods.renumbered(found, numbers)
    k = int(numbers.max()) + 1
    in_input_order = np.full(source.height, -2, np.int32)
    in_input_order[rows.order] = labels

    clustered = slice(None) if labels.min() >= 0 else labels >= 0
    centres = cluster_means(matrix[clustered], labels[clustered], k)
    dispersion = metrics.dispersion(matrix[clustered], labels[clustered], centres)
    view = structure.View.of(matrix, labels)
    profile = Profile.of(preparation, rows.gaps, in_input_order, centres, structure.spaced(matrix))
    for name in filter(None, map(source.match, preparation.named("response"))):
        profile.response = Response.of(source.column(name), in_input_order, k)

    own = None if methods.takes_directions(model) else getattr(model, "cluster_centers_", None)
    if isinstance(own, np.ndarray) and own.shape == (len(numbers), preparation.width):
        centres[numbers] = own
    rule = Rule(model, numbers, centres)
    if not hasattr(model, "predict"):
        rule = replace(rule, rows=given, row_labels=labels)

    evidence = structure.weigh(view, k, dispersion, preparation, methods.is_k_means(model), seed)
    series = pl.Series("cluster", in_input_order)
    return Clustering(
        preparation,
        dispersion,
        source.height,
        rule,
        profile,
        choice.joined(evidence) if choice else evidence,
        drift.baseline(preparation, source),
        seed,
        series if len(labels) == source.height else series.replace(-2, None),
        view,
    )
