"""`Clustering.calibrate`: fixed clusters as predictors of a known class or value."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from covey import arguments
from covey.job.methods import takes_mixed
from covey.job.target import Target, find_response
from covey.job.validation.result import Validation
from covey.job.validation.scores import Answers, standings
from covey.job.validation.splits import Places, Splits, Units
from covey.job.validation.study import Predictor, Study
from covey.job.validation.validating import shared_ids, with_response
from covey.supervised.naming import RULES, count_classes, name_clusters
from covey.table.preparation import Preparation
from covey.table.source import Source
from covey.text import counted

if TYPE_CHECKING:
    from covey.job.clustering import Clustering

_FOLDS = 10


def calibrate(
    groups: Clustering, source: Source, response: Any, rule: str, task: str, ordered: Any
) -> Validation:
    """See `Clustering.calibrate`."""
    arguments.choice("rule", rule, RULES)
    preparation = groups.preparation
    names = preparation.locate(source)
    labels = groups.clusters_of(source)
    if not labels.count():
        raise ValueError("no row of the table has a usable value, so none is in a cluster")
    source, response = with_response(source, response)
    if (name := find_response(source, response)) in names:
        raise ValueError(
            f"{name!r} was a feature of the clusters, so they would be scored on what they were "
            f"made from; cluster again with response={name!r}"
        )
    target = Target.of(source, name, task, ordered)
    features = source.frame(names)
    features.columns = [feature.name for feature in preparation.features]
    study = _ClusterStudy(
        features, target, preparation, groups, labels.fill_null(-1).to_numpy(), rule
    )
    ids = [name for name in preparation.named("id") if source.match(name)]
    units = Units.of(target, shared_ids(source, ids), np.random.default_rng(groups._seed))
    folds = int(np.clip(units.sizes(target).min(), 2, _FOLDS))
    splits = Splits.of("kfold", folds, target, units, groups._seed)
    held = study.hold_out(splits)
    model = counted(groups.n_clusters, "cluster")
    return Validation(model, study, splits, held, study.per_cluster(held.answers), labels)


@dataclass
class _Named:
    """The clusters, with an answer for each and a last one for a row that is in none."""

    groups: Clustering
    answers: Answers

    @property
    def preparation(self) -> Preparation:
        return self.groups.preparation

    def answer(self, values: Sequence[Any]) -> Answers:
        rule = self.groups._rule
        return self.answers[rule.labels(self.preparation.rows(values, takes_mixed(rule.model)))]


@dataclass
class _ClusterStudy(Study):
    groups: Clustering
    labels: Places
    rule: str

    @cached_property
    def sizes(self) -> Places:
        return np.bincount(self.labels + 1, minlength=self.groups.n_clusters + 1)[1:]

    def fit(self, rows: Places) -> _Named:
        target, k = self.target, self.groups.n_clusters
        rows = rows[target.known[rows]]
        labels, values = self.labels[rows], target.values[rows]
        if target.class_count:
            counts = count_classes((labels, k), (values, target.class_count))
            names, shares = name_clusters(counts, self.rule, target.steps)
            ranks = standings(shares, shares[:k], self.sizes)
            return _Named(self.groups, Answers(names, ranks, shares))
        sizes, sums = (np.bincount(labels + 1, part, k + 2)[1:] for part in (None, values))
        means = np.where(sizes > 0, sums / np.maximum(sizes, 1), values.mean())
        return _Named(self.groups, Answers(means, np.empty((k + 1, 0))))

    def predict(self, model: Predictor, rows: Places) -> Answers:
        assert isinstance(model, _Named)
        return model.answers[self.labels[rows]]

    def per_cluster(self, held_out: Answers) -> pl.DataFrame:
        """The names come from all the known rows, and the errors from the held-out answers."""
        target, k = self.target, self.groups.n_clusters
        named = self.fit(np.arange(len(self.labels))).answers.values

        def total(values: Any) -> Any:
            return np.bincount(self.labels + 1, np.where(target.known, values, 0), k + 1)[1:]

        known = total(1)
        each = np.where(known > 0, known, np.nan)
        table: dict[str, Any] = {
            "cluster": np.arange(k, dtype=np.int32),
            "size": self.sizes,
            "known": known.astype(np.int64),
        }
        if target.class_count:
            table["class"] = target.spelled(named[:k], "class")
            table["errors"] = total(held_out.values != target.values).astype(np.int64)
            table["purity"] = total(named[self.labels] == target.values) / each
        else:
            table["mean"] = total(target.values) / each
            table["deviation"] = np.sqrt(total((target.values - named[self.labels]) ** 2) / each)
        return pl.DataFrame(table, nan_to_null=True)
