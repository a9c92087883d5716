"""The result of the job."""

import copy
import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, overload

import numpy as np
import polars as pl

import covey
from covey import storage
from covey.job import drift, summary
from covey.job.methods import Rule, takes_mixed
from covey.job.profiles import Profile
from covey.job.structure import Evidence, View
from covey.settings import start_run
from covey.table import Matrix, TableLike
from covey.table.frames import to_frame
from covey.table.options import ReadOptions
from covey.table.preparation import Preparation
from covey.table.source import Source, exactly, unused_name
from covey.table.splitting import can_skip


@dataclass(eq=False, repr=False)
class Clustering(storage.Storable):
    """Clusters of a table's rows, with all that it takes to label another. See `covey.cluster`.

    Attributes:
        preparation: How the columns become the matrix that was clustered.
        dispersion: The sum of squared distances from the prepared rows to their clusters' means.
        rows: The number of rows in the fitted table, with those that had no usable value.
    """

    preparation: Preparation
    dispersion: float
    rows: int
    _rule: Rule
    _profile: Profile
    _evidence: Evidence
    _baseline: list[drift.Spread]
    _seed: int
    _labels: pl.Series | Source | None
    _view: View | None

    @property
    def n_clusters(self) -> int:
        """The number of clusters."""
        return len(self._profile.sizes)

    @property
    def sizes(self) -> list[int]:
        """The number of fitted rows in each cluster."""
        return [int(size) for size in self._profile.sizes]

    @property
    def labels(self) -> pl.Series:
        """The cluster of each fitted row, in input order; null for a row with no usable value.

        Those of a streamed table take a pass over it, on first use.
        """
        if self._labels is None:
            raise AttributeError("a saved model holds no labels; call label(table)")
        if isinstance(self._labels, Source):
            self._labels = self.clusters_of(self._labels)
        return self._labels

    @property
    def columns(self) -> pl.DataFrame:
        """Each column's `name`, `role` and a `note`: why, and what was filled or capped."""
        return self.preparation.columns

    @property
    def candidates(self) -> pl.DataFrame:
        """A row for each k tried: `k`, `dispersion`, `silhouette`, `stability`, `chosen`.

        `reference` is the silhouette that rows of the same spread reach without any structure.
        """
        return self._evidence.candidates

    @property
    def strength(self) -> str:
        """How much structure the clusters reflect: `"strong"`, `"moderate"` or `"weak"`."""
        return self._evidence.strength

    @property
    def estimator(self) -> Any:
        """The clusterer, as fitted to the prepared rows in an order of the job's own."""
        return self._rule.model

    def view(self) -> View:
        """Up to 2,000 of the prepared rows, with their labels and silhouettes."""
        if self._view is None:
            raise ValueError("a saved model holds no rows to draw")
        return self._view

    def profile(self) -> pl.DataFrame:
        """A row for each cluster: `cluster`, `size`, `share`, `distinctive`, then typical values.

        These are in the table's own units: a number's mean without its gaps and wild values, and
        the commonest category. The response comes last.
        """
        return self._profile.frame(self.preparation)

    @overload
    def label(self, table: pl.LazyFrame, **reading: Any) -> pl.LazyFrame: ...
    @overload
    def label(self, table: TableLike, **reading: Any) -> pl.DataFrame: ...
    def label(self, table: TableLike, **reading: Any) -> pl.DataFrame | pl.LazyFrame:
        """`table` with `cluster` and `distance` added, and `confidence` for a soft method.

        A `LazyFrame` stays lazy, and a table beyond `memory_limit` comes back as one, to be sunk.
        A name that is taken gets a suffix, as in `distance_2`. `reading` overrides the remembered
        options of `covey.read`.

        Raises:
            ValueError: If a needed column is missing, or holds something else than at the fit.
        """
        source = self.preparation.open(table, **reading)
        if isinstance(table, pl.LazyFrame):
            # Polars would read far ahead of the labelling, and pass the limit.
            in_parts = can_skip(table) and not source.options.missing_values and not _fits(source)
            return self.labelling(source) if in_parts else self._labelling_by_polars(source)
        labelled = self.labelling(source)
        if not source.is_held and not _fits(source):
            return labelled
        return labelled.collect()

    def labelling(self, source: Source) -> pl.LazyFrame:
        """`label` as a query, which holds only a few parts of a large table at a time."""
        names, added = self.preparation.locate(source), self.added(source)
        if source.is_held:
            parts = source.parts.each(names, self._assign, here=True, title="Labelling")
            results = pl.concat([pl.DataFrame(schema=self._result_types()), *parts])
            return source.data.lazy().collect().hstack(results.rename(added)).lazy()

        def with_results(start: int, part: pl.DataFrame) -> pl.DataFrame:
            return part.hstack(self._assign(start, to_frame(part, names)).rename(added))

        types = {added[name]: dtype for name, dtype in self._result_types().items()}
        return source.parts.lazy(with_results, pl.Schema(types))

    def clusters_of(self, source: Source) -> pl.Series:
        """The `cluster` column of `label`, alone."""
        start_run("").reserve(
            4 * source.height, "a label for each row", "sink label(table) to a file"
        )
        parts = source.parts.each(self.preparation.locate(source), self._assign, here=True)
        return pl.concat([pl.Series("cluster", [], pl.Int32), *(part["cluster"] for part in parts)])

    def added(self, source: Source) -> dict[str, str]:
        """The columns that `label` adds, and the names that they get in `source`."""
        return {name: unused_name(name, source.schema) for name in self._result_types()}

    def expr(self) -> pl.Expr:
        """The cluster as a polars expression, for `with_columns` in lazy and streaming queries."""
        names = [feature.name for feature in self.preparation.features]
        return self._results(names, self.preparation.reading).struct.field("cluster")

    def check(self, table: TableLike, **reading: Any) -> pl.DataFrame:
        """How `table` differs from the fitted one: each `column`, `problem` and number of `rows`.

        It is empty if they differ no more than two samples of one population would.
        """
        return drift.check(
            self.preparation, self._baseline, self.preparation.open(table, **reading)
        )

    def refit(self, table: TableLike, memory: float = 0.5, **reading: Any) -> Clustering:
        """New clusters for `table`, each under its old number. Roles and scales stay as they are.

        The old centres start the fit, and together weigh `memory` times as much as the new rows.
        """
        from covey.job.fitting import refit

        return refit(self, self.preparation.open(table, **reading), memory)

    def calibrate(
        self,
        table: TableLike,
        response: Any,
        *,
        rule: str = "balanced",
        task: str = "auto",
        ordered: Any = False,
        **reading: Any,
    ) -> covey.Validation:
        """How well the clusters predict a known class or value, which must not have been a feature.

        Each cluster is named after a class, or gets its mean value. A row is scored by the names
        that the other folds' rows give. The arguments are those of `covey.validate`.
        """
        from covey.job.validation.calibrating import calibrate

        source = self.preparation.open(table, **reading)
        return calibrate(self, source, response, rule, task, ordered)

    def report(self, path: str | os.PathLike[str]) -> None:
        """Write one self-contained HTML page about the clusters."""
        from covey.job.report import write_report

        write_report(self, path)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model for `covey.load`: without the rows, unless its method labels by them."""
        if not isinstance(self.estimator, storage.Storable):
            kind = type(self.estimator)
            raise TypeError(
                f"a model file has no code, so it cannot hold {kind.__module__}.{kind.__name__}; "
                "use one of covey's methods, or pickle the result"
            )
        storage.save(self, path)

    def _state(self) -> dict[str, Any]:
        model = copy.copy(self._rule.model)
        if "labels_" in vars(model):
            model.labels_ = np.empty(0, np.int32)
        rule = replace(self._rule, model=model)
        return vars(self) | {"_rule": rule, "_labels": None, "_view": None}

    def _result_types(self) -> dict[str, type[pl.DataType]]:
        types: dict[str, type[pl.DataType]] = {"cluster": pl.Int32, "distance": pl.Float64}
        return types | {"confidence": pl.Float64} if self._rule.is_soft else types

    def _labelling_by_polars(self, source: Source) -> pl.LazyFrame:
        added = list(self.added(source).values())
        results = self._results(self.preparation.locate(source), source.options)
        holder = unused_name("covey", [*source.schema, *added])
        labelled = source.data.lazy().with_columns(
            results.struct.rename_fields(added).alias(holder)
        )
        return labelled.unnest(holder)

    def _results(self, names: Sequence[str], options: ReadOptions) -> pl.Expr:
        own = [feature.name for feature in self.preparation.features]

        def assign(columns: Sequence[pl.Series]) -> pl.Series:
            batch = Source(pl.DataFrame(dict(zip(own, columns, strict=True))), options)
            return self._assign(None, batch.frame(self.preparation.locate(batch))).to_struct()

        dtype = pl.Struct(self._result_types())
        return pl.map_batches(list(map(exactly, names)), assign, dtype, is_elementwise=True)

    def _assign(self, start: int | None, part: pl.DataFrame) -> pl.DataFrame:
        """The new columns for the features of some rows, whose `start` errors count from."""
        preparation, rule = self.preparation, self._rule
        if not part.height:
            return pl.DataFrame(schema=self._result_types())
        encoded = preparation.encode_part(start, part)
        rows: Matrix | pl.DataFrame = encoded.matrix
        if takes_mixed(rule.model):
            rows = preparation.mixed_values(preparation.values(part, start))
        labels, distances = rule.place(rows, encoded.matrix)
        if encoded.capped:
            # A wild value does not decide the cluster, but it does show in the distance.
            seen = preparation.encode_part(start, part, capped=False).matrix
            wild = (seen != encoded.matrix).any(axis=1)
            distances[wild] = rule.distances(seen[wild], labels[wild])
        results = {"cluster": labels, "distance": distances}
        if rule.is_soft:
            results["confidence"] = rule.model.predict_proba(rows).max(axis=1)
        frame = pl.DataFrame(results, self._result_types(), nan_to_null=True)
        usable = pl.Series(encoded.usable)  # pl.when would take an array for one value
        return frame if usable.all() else frame.select(pl.when(usable).then(pl.all()))

    def __repr__(self) -> str:
        return summary.describe(self)

    def _repr_html_(self) -> str:
        from covey.job.report import notebook_summary

        return notebook_summary(self)


def _fits(source: Source) -> bool:
    return source.parts.fits(source.parts.row_bytes(source.schema) + 20)
