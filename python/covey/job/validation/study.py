"""Fitting a model to each split of a table, and gathering what it says of the held-out rows."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
import polars as pl

from covey.job.target import Target
from covey.job.validation import scores
from covey.job.validation.scores import Answers
from covey.job.validation.splits import Places, Splits
from covey.metrics.predictions import Doubles
from covey.settings import progress_of
from covey.table.preparation import Preparation
from covey.table.responses import UNKNOWN

_ERROR_GROUPS = 40
_MOST_KEPT = 10


class Predictor(Protocol):
    """A model that has been fitted to some rows."""

    @property
    def preparation(self) -> Preparation: ...

    def answer(self, values: Sequence[Any]) -> Answers: ...


@dataclass
class Study:
    """A table, its response, and a way to learn one from the other.

    Attributes:
        table: The features, under their own names and unprepared.
        preparation: The roles of the columns.
    """

    table: pl.DataFrame
    target: Target
    preparation: Preparation

    def fit(self, rows: Places) -> Predictor:
        """A model that has seen nothing but `rows`."""
        raise NotImplementedError

    def values(self, model: Predictor, rows: Places) -> list[Any]:
        """The values in `rows` of the features of `model`."""
        columns = (self.table[feature.name][rows] for feature in model.preparation.features)
        return model.preparation.values(columns, None)

    def predict(self, model: Predictor, rows: Places) -> Answers:
        """What `model` says of `rows`."""
        return model.answer(self.values(model, rows))

    def hold_out(self, splits: Splits) -> HeldOut:
        """Predict each row by a model that has not seen it."""
        target, length = self.target, len(self.target.values)
        nothing = np.full(length, UNKNOWN if target.class_count else np.nan)
        answers = Answers(nothing, np.full((length, target.class_count), np.nan))
        times, known = np.zeros(length, np.intp), target.known
        random = np.random.default_rng([splits.seed, 2])
        kept: list[tuple[Predictor, Places]] = []
        trials = []
        for model, rows in self.fits(splits):
            found, scored = self.predict(model, rows), known[rows]
            # Of the resamples that leave a row out, each is as likely to speak for it.
            times[rows] += 1
            taken = random.integers(times[rows]) == 0
            answers.values[rows[taken]] = found.values[taken]
            answers.scores[rows[taken]] = found.scores[taken]
            if splits.scheme == "bootstrap" and scored.any():
                trials.append(scores.measure(target, rows[scored], found[scored]))
            if len(kept) < _MOST_KEPT:
                kept.append((model, rows[scored]))
        rows = np.flatnonzero(known & (times > 0))
        if not len(rows):
            raise ValueError("no resample left a row out; use more folds")
        if trials:
            errors = scores.spreads(trials)
        else:
            count = splits.folds if splits.scheme == "jackknife" else _ERROR_GROUPS
            groups = splits.units.turns[splits.units.of_row[rows]]
            groups = (groups // splits.folds if splits.scheme == "holdout" else groups) % count
            errors = scores.jackknife_errors(target, rows, answers[rows], groups)
        is_whole = splits.scheme == "bootstrap" or len(splits) <= _MOST_KEPT
        return HeldOut(answers, rows, errors, kept if is_whole else [])

    def fits(self, splits: Splits) -> Iterator[tuple[Predictor, Places]]:
        """Each split's model, and the rows that it has not seen."""
        with progress_of("Validating", len(splits)) as advance:
            for seen, unseen in splits:
                if len(unseen):
                    yield self.fit(seen), unseen
                advance(1)


@dataclass
class HeldOut:
    """Predictions for the whole table.

    Attributes:
        rows: The rows that have both a response and a prediction.
        errors: The standard error of each score.
        models: Models with the scored rows that they have not seen, if a few of them cover all.
    """

    answers: Answers
    rows: Places
    errors: Doubles
    models: list[tuple[Predictor, Places]]
