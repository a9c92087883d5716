"""Sensitivity analysis: what becomes of a model's answers when a column is changed."""

from collections.abc import Sequence
from itertools import product
from typing import Any

import numpy as np
import polars as pl

from covey.job.validation.scores import Answers, measure
from covey.job.validation.splits import Places
from covey.job.validation.study import Predictor, Study
from covey.table.features import CategoryColumn, Feature
from covey.table.source import unused_name

Models = Sequence[tuple[Predictor, Places]]

_SHUFFLED_ROWS = 5000
_MOST_SHUFFLES = 10
_VARIED_ROWS = 200


def importance(study: Study, models: Models, seed: int) -> pl.DataFrame:
    """See `Validation.importance`."""
    target, random = study.target, np.random.default_rng([seed, 3])
    parts = _sampled(study, models, _SHUFFLED_ROWS, random)
    # A small table is gone through several times, each with other stand-ins.
    repeats = int(np.clip(_SHUFFLED_ROWS // sum(map(len, parts)), 1, _MOST_SHUFFLES))
    parts = [np.tile(rows, repeats) for rows in parts]
    own, stand_ins = (
        [study.values(model, rows) for (model, _), rows in zip(models, chosen, strict=True)]
        for chosen in (parts, [random.integers(study.table.height, size=len(p)) for p in parts])
    )

    def answers(name: str | None) -> Answers:
        found = []
        for (model, _), values, others in zip(models, own, stand_ins, strict=True):
            columns = zip(model.preparation.features, values, others, strict=True)
            found.append(model.answer([new if f.name == name else old for f, old, new in columns]))
        return Answers(
            np.concatenate([part.values for part in found]),
            np.concatenate([part.scores for part in found]),
        )

    rows, usual = np.concatenate(parts), answers(None)
    metric = "auc" if target.class_count else "r2"
    before, table = measure(target, rows, usual)[metric], []
    for feature in study.preparation.features:
        changed = answers(feature.name)
        moves = changed.values - usual.values
        effect = np.mean(moves != 0 if target.class_count else abs(moves))
        table.append((feature.name, before - measure(target, rows, changed)[metric], effect))
    schema = {"column": pl.String, "importance": pl.Float64, "effect": pl.Float64}
    frame = pl.DataFrame(table, schema, orient="row")
    return frame.sort("importance", "effect", descending=True, maintain_order=True)


def vary(study: Study, models: Models, names: list[str], points: int, seed: int) -> pl.DataFrame:
    """See `Validation.sensitivity`."""
    target = study.target
    features = {feature.name: feature for feature in study.preparation.features}
    grids = [_grid(features[name], study.table[name], points) for name in names]
    settings = list(product(*grids))
    parts = _sampled(study, models, _VARIED_ROWS, np.random.default_rng([seed, 4]))
    totals = np.zeros((len(settings), max(target.class_count, 1)))
    for (model, _), rows in zip(models, parts, strict=True):
        values = [np.tile(column, len(settings)) for column in study.values(model, rows)]
        for place, feature in enumerate(model.preparation.features):
            if feature.name in names:
                column = [setting[names.index(feature.name)] for setting in settings]
                is_category = isinstance(feature, CategoryColumn)
                fixed = feature.values(pl.Series(column), None) if is_category else column
                values[place] = np.repeat(fixed, len(rows))
        found = model.answer(values)
        scores = found.scores if found.shares is None else found.shares
        outputs = scores if target.class_count else found.values
        totals += outputs.reshape(len(settings), len(rows), -1).sum(axis=1)
    frame = pl.DataFrame(settings, names, orient="row")
    titles = [target.name] if target.classes is None else [str(name) for name in target.classes]
    for title, means in zip(titles, totals.T / sum(map(len, parts)), strict=True):
        frame = frame.with_columns(pl.Series(unused_name(title, frame.columns), means))
    return frame


def _grid(feature: Feature, column: pl.Series, points: int) -> list[Any]:
    if isinstance(feature, CategoryColumn):
        return feature.levels[:points]
    values = feature.values(column)
    distinct = np.unique(feature.capped(values[np.isfinite(values)]))
    spaced = distinct if len(distinct) <= points else np.linspace(distinct[0], distinct[-1], points)
    return list(spaced.tolist())


def _sampled(study: Study, models: Models, most: int, random: np.random.Generator) -> list[Places]:
    """Some of each model's unseen rows, among them some of every class."""
    share, target, parts = max(most // len(models), 1), study.target, []
    for _, rows in models:
        shuffled = random.permutation(rows)
        firsts: Any = (
            np.unique(target.values[shuffled], return_index=True)[1] if target.class_count else []
        )
        parts.append(shuffled[np.union1d(np.arange(min(share, len(rows))), firsts).astype(np.intp)])
    return parts
