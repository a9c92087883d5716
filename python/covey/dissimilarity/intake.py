"""The one way from a table and a `metric=` to what the core measures."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from covey import _core, arguments
from covey.dissimilarity.gower import Gower, GowerColumn, encode_rows, fit_columns
from covey.scaler import Scaler
from covey.settings import start_run
from covey.storage import Storable
from covey.table import Matrix, Schema, Table, TableLike
from covey.table.columns import is_mixed

type MetricLike = str | Gower

METRICS = (
    *("auto", "euclidean", "sqeuclidean", "manhattan", "cityblock", "chebyshev", "minkowski"),
    *("cosine", "correlation", "mahalanobis", "hamming", "jaccard", "haversine", "gower"),
    "precomputed",
)
_SYNONYMS = {"cityblock": "manhattan", "l1": "manhattan", "l2": "euclidean"}
_POWERS = {1.0: "manhattan", 2.0: "euclidean", math.inf: "chebyshev"}
_FORMULAS = {"correlation": "cosine", "mahalanobis": "euclidean"}


@dataclass(frozen=True)
class FittedMetric(Storable):
    """A metric with all that it took from a table: ranges, categories or a covariance."""

    name: str
    """Never `auto` or a synonym."""
    schema: Schema
    power: float = 2.0
    columns: list[GowerColumn] = field(default_factory=list)
    centre: NDArray[np.float64] | None = None
    whitening: NDArray[np.float64] | None = None

    def encode(self, table: Table) -> Matrix:
        """The checked rows of `table`, in the form that the core measures."""
        if self.name == "gower":
            return encode_rows(self.columns, table)
        if self.columns:
            table = table.with_cells(encode_rows(self.columns, table))
        run = start_run("Distances")
        with table.numbers() as x:
            _core.require_usable(run, x)
        if self.name in ("cosine", "correlation", "haversine", "jaccard"):
            return _core.prepare_rows(run, x, self.name)
        if self.centre is not None and self.whitening is not None:
            wide = x.astype(np.float64, copy=False)
            return _core.project(run, wide, self.centre, self.whitening, np.zeros(x.shape[1]))
        return x

    def compare(self, table: Table, targets: Matrix | None = None) -> Dissimilarity:
        """The dissimilarities from `table` to encoded `targets`, or else within it."""
        rows = self.encode(table)
        gaps = np.zeros(len(self.columns), bool)
        for side in (rows, targets):
            if self.name == "gower" and side is not None:
                gaps |= np.isnan(side).any(axis=0)
        columns = [
            (column.weight, column.is_nominal, column.kind == "asymmetric", gap)
            for column, gap in zip(self.columns, gaps.tolist(), strict=True)
        ]
        formula = _FORMULAS.get(self.name, self.name)
        return Dissimilarity(self, table, formula, rows, targets, self.power, columns)


@dataclass(frozen=True)
class Dissimilarity:
    """The checked dissimilarities from a table's rows to targets, by default the same rows.

    The core takes this as an argument, and reads the fields from `formula` on.
    """

    metric: FittedMetric
    table: Table
    formula: str
    rows: Matrix
    targets: Matrix | None = None
    power: float = 2.0
    columns: list[tuple[float, bool, bool, bool]] = field(default_factory=list)
    members: NDArray[np.uint32] | None = None
    """If given, the core sees only these rows, in this order."""

    def __len__(self) -> int:
        return self.metric.schema.width if self.formula == "condensed" else len(self.rows)

    @property
    def is_euclidean(self) -> bool:
        """Whether these are the plain Euclidean distances of `rows`."""
        return self.formula == "euclidean"

    @property
    def is_precomputed(self) -> bool:
        """Whether `rows` is the caller's matrix."""
        return self.metric.name == "precomputed"

    @property
    def is_single(self) -> bool:
        """Whether the input was `float32`, as results then are."""
        return self.table.is_single

    def keep(self, rows: ArrayLike | None = None) -> Anchors:
        """What a model stores to measure new rows against these `rows`, by default all."""
        picks = np.arange(len(self)) if rows is None else np.asarray(rows, dtype=np.intp)
        return Anchors(self.metric, picks if self.is_precomputed else self.rows[picks])


@dataclass(frozen=True)
class Anchors(Storable):
    """Fitted rows to measure new rows against."""

    metric: FittedMetric
    kept: NDArray[Any]
    """The encoded rows, or for a precomputed matrix, their numbers."""

    def measure(self, x: TableLike, model: str = "the model") -> Dissimilarity:
        """From the rows of `x` to these. If precomputed, `x` has a column for each fitted row."""
        table = Table(x, self.metric.schema, model)
        if self.metric.name != "precomputed":
            return self.metric.compare(table, self.kept)
        with table.numbers() as cells:
            _core.check_cells(start_run("Checking"), cells, "full")
        return Dissimilarity(self.metric, table, "full", cells.take(self.kept, axis=1))


def measure(
    x: TableLike, metric: MetricLike = "auto", params: Mapping[str, Any] | None = None
) -> Dissimilarity:
    """The dissimilarities within `x`. `params` may hold `p` or `VI`; `None` counts as not given."""
    if isinstance(x, Dissimilarity):
        return x
    name = metric_name(metric)
    flat = as_flat(x)
    if name == "precomputed":
        _checked_params(name, params)
        return _from_square(Table(x)) if flat is None else _from_condensed(flat)
    if flat is not None:
        raise ValueError(
            f"the input is 1-D, of shape {flat.shape}. If it holds distances, as from pdist, add "
            'metric="precomputed". Reshape your data otherwise: x.reshape(-1, 1) makes one column'
        )
    table = Table(x)
    if name == "auto" and may_be_distances(table):
        raise ValueError(
            "the table is square and symmetric with a zero diagonal. If it holds distances, add "
            'metric="precomputed"; if it holds rows, name a metric such as metric="euclidean"'
        )
    return fit_metric([table], metric, params).compare(table)


def metric_name(metric: MetricLike) -> str:
    """The usual name of `metric`, which may be `auto`."""
    if isinstance(metric, Gower):
        return "gower"
    if isinstance(metric, str):
        metric = _SYNONYMS.get(metric, metric)
    return arguments.choice("metric", metric, METRICS)


def fit_metric(
    tables: Sequence[Table], metric: MetricLike, params: Mapping[str, Any] | None
) -> FittedMetric:
    """Settle `metric` on the rows of `tables`, which have the same columns."""
    name, schema = metric_name(metric), tables[0].schema
    given = _checked_params(name, params)
    mixed = name in ("auto", "hamming") and any(map(is_mixed, tables))
    if name == "auto":
        name = "gower" if mixed else "euclidean"
    if name == "gower" or mixed:
        usual = Gower() if name == "gower" else Gower(nominal=range(schema.width))
        columns = fit_columns(metric if isinstance(metric, Gower) else usual, tables)
        return FittedMetric(name, schema, columns=columns)
    if name == "minkowski":
        p = given.get("p", 2)
        power = math.inf if p == math.inf else arguments.number("p", p, least=0.05)
        return FittedMetric(_POWERS.get(power, name), schema, power)
    if name == "mahalanobis":
        return _fit_mahalanobis(tables, given.get("VI"))
    return FittedMetric(name, schema)


def _checked_params(name: str, params: Mapping[str, Any] | None) -> dict[str, Any]:
    given = {key: value for key, value in (params or {}).items() if value is not None}
    for key in given:
        owner = {"p": "minkowski", "VI": "mahalanobis"}.get(key)
        if owner is None:
            raise TypeError(f"no metric has a parameter {key!r}; there are p and VI")
        if owner != name:
            raise ValueError(f'{key} belongs to metric="{owner}", but the metric is "{name}"')
    return given


def _fit_mahalanobis(tables: Sequence[Table], inverse: ArrayLike | None) -> FittedMetric:
    plain = FittedMetric("mahalanobis", tables[0].schema)
    x = np.concatenate([plain.encode(table) for table in tables], dtype=np.float64)
    if inverse is None:
        scaler = Scaler("whiten").fit(x)
        assert scaler.whitening_ is not None
        # SciPy's covariance divides by n - 1, and the scaler's by n.
        whitening = scaler.whitening_ / scaler.scale_[:, None] * math.sqrt(1 - 1 / len(x))
        return replace(plain, centre=scaler.center_, whitening=whitening)
    matrix = np.asarray(inverse, dtype=np.float64)
    if matrix.shape != (x.shape[1],) * 2 or not np.isfinite(matrix).all():
        raise ValueError(f"VI must be a finite matrix of {x.shape[1]} by {x.shape[1]}")
    # With a unit diagonal, columns in very different units cost no digits.
    units = np.sqrt(np.abs(matrix.diagonal()))
    units[units == 0] = 1
    values, vectors = np.linalg.eigh((matrix + matrix.T) / 2 / np.outer(units, units))
    if values[0] < -1e-8 * values[-1]:
        raise ValueError("VI has a negative eigenvalue, so it is no inverse of a covariance")
    whitening = np.ascontiguousarray(units[:, None] * vectors * np.sqrt(values.clip(0)))
    return replace(plain, centre=x.mean(axis=0), whitening=whitening)


def as_flat(x: TableLike) -> NDArray[Any] | None:
    """`x`, if it is one row of numbers with no second dimension."""
    if isinstance(x, list | tuple):
        return np.asarray(x) if x and np.isscalar(x[0]) else None
    shape = getattr(x, "shape", None)
    return np.asarray(x) if shape is not None and len(shape) == 1 else None


def may_be_distances(table: Table) -> bool:
    """Whether `table` is square and symmetric, with a zero diagonal."""
    if not 1 < len(table) == table.schema.width or is_mixed(table):
        return False
    with table.numbers() as cells:
        try:
            _core.check_square(start_run("Checking"), cells)
        except ValueError:
            return False
        return bool(cells.any())


def _from_square(table: Table) -> Dissimilarity:
    if table.schema.width == 1 < len(table):  # a condensed matrix, as a file holds it
        with table.numbers() as cells:
            return _from_condensed(cells[:, 0])
    with table.numbers() as cells:
        layout = "full" if _core.check_square(start_run("Checking"), cells) else "upper"
    return Dissimilarity(FittedMetric("precomputed", table.schema), table, layout, cells)


def _from_condensed(flat: NDArray[Any]) -> Dissimilarity:
    if len(flat) == 0:  # that of one row
        return _from_square(Table(np.zeros((1, 1), flat.dtype)))
    table = Table(flat[None])
    with table.numbers() as cells:
        _core.check_cells(start_run("Checking"), cells, "condensed")
    schema = Schema(math.isqrt(2 * len(flat)) + 1)
    return Dissimilarity(FittedMetric("precomputed", schema), table, "condensed", cells)
