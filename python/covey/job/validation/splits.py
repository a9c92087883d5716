"""Dividing the rows into those that are learnt from and those that are held out."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from covey import arguments
from covey.job.target import Target
from covey.text import counted

Places = NDArray[np.intp]

USUAL_FOLDS = {"kfold": 5, "holdout": 4, "loo": None, "jackknife": 100, "bootstrap": 50}
_MOST_LEFT_OUT_SINGLY = 10_000


@dataclass
class Units:
    """What is held out as a whole: a row, or the rows that share an id.

    Attributes:
        of_row: The unit of each row.
        strata: The class of each unit; 0 for a value, and −1 without a response.
        turns: Each unit's place in a shuffle that keeps the strata together. Dealing the units
            out in that order gives every fold its share of each class.
    """

    of_row: Places
    strata: Places
    turns: Places

    @classmethod
    def of(cls, target: Target, ids: Places | None, random: np.random.Generator) -> Units:
        of_row = np.arange(len(target.values)) if ids is None else ids
        strata, known = np.full(of_row.max() + 1, -1), target.known
        strata[of_row[known]] = target.values[known] if target.class_count else 0
        shuffled = random.permutation(len(strata))
        turns = np.empty_like(shuffled)
        turns[shuffled[np.argsort(-strata[shuffled], kind="stable")]] = np.arange(len(strata))
        return cls(of_row, strata, turns)

    @property
    def count(self) -> int:
        """The number of units with a response."""
        return int((self.strata >= 0).sum())

    def dealt(self, groups: int) -> Places:
        """The group of each row."""
        return (self.turns % groups)[self.of_row]

    def sizes(self, target: Target) -> Places:
        """The number of units in which each class occurs; for a value, of all with one."""
        if not target.class_count:
            return np.array([self.count])
        pairs = (self.of_row * target.class_count + target.values)[target.known]
        is_grouped = len(self.strata) < len(self.of_row)
        return np.bincount((np.unique(pairs) if is_grouped else pairs) % target.class_count)


@dataclass
class Splits:
    """A scheme, settled for one table."""

    scheme: str
    folds: int
    units: Units
    seed: int

    @classmethod
    def of(cls, scheme: str, folds: int | None, target: Target, units: Units, seed: int) -> Splits:
        """Refuses a table that is too small for the scheme, or too large."""
        usual = USUAL_FOLDS[arguments.choice("scheme", scheme, USUAL_FOLDS)]
        if usual is None and folds is not None:
            raise ValueError("scheme 'loo' has a fold for each row; leave folds out")
        if usual is None and units.count > _MOST_LEFT_OUT_SINGLY:
            raise ValueError(
                f"leave-one-out would fit {units.count:,} models, and the limit is "
                f"{_MOST_LEFT_OUT_SINGLY:,}; use the scheme 'jackknife' or 'kfold'"
            )
        count = usual or units.count if folds is None else arguments.count("folds", folds, least=2)
        _require_enough(target, units, count if scheme in ("kfold", "holdout") else 2)
        return cls(scheme, count if scheme == "bootstrap" else min(count, units.count), units, seed)

    def __len__(self) -> int:
        return 1 if self.scheme == "holdout" else self.folds

    def __iter__(self) -> Iterator[tuple[Places, Places]]:
        """The rows to learn from, which a resample repeats, and the rows to predict."""
        if self.scheme == "bootstrap":
            yield from self._resamples()
            return
        groups = self.units.dealt(self.folds)
        for fold in range(len(self)):
            yield np.flatnonzero(groups != fold), np.flatnonzero(groups == fold)

    def __str__(self) -> str:
        return {
            "kfold": f"{self.folds}-fold cross-validation",
            "holdout": f"holding out 1 row in {self.folds}",
            "loo": "leave-one-out",
            "jackknife": f"a jackknife of {self.folds} groups",
            "bootstrap": f"{self.folds} bootstrap resamples",
        }[self.scheme]

    def _resamples(self) -> Iterator[tuple[Places, Places]]:
        """Each class is resampled apart, so that none goes missing."""
        random, units = np.random.default_rng([self.seed, 1]), self.units
        in_turn = units.turns.argsort()
        _, starts, sizes = np.unique(-units.strata[in_turn], return_index=True, return_counts=True)
        for _ in range(self.folds):
            drawn = in_turn[starts.repeat(sizes) + random.integers(sizes.repeat(sizes))]
            times = np.bincount(drawn, minlength=len(in_turn))[units.of_row]
            yield np.arange(len(times)).repeat(times), np.flatnonzero(times == 0)


def _require_enough(target: Target, units: Units, needed: int) -> None:
    sizes = units.sizes(target)
    least, noun = int(sizes.min()), "id" if len(units.strata) < len(units.of_row) else "row"
    needed = needed if target.class_count else max(needed, 3)
    if least >= needed:
        return
    whose = f"response {target.name!r}"
    ways_out = ["use fewer folds"] * (least >= (2 if target.class_count else 3))
    if target.classes is not None:
        whose = f"class {target.classes[int(sizes.argmin())]!r} of {target.name!r}"
        ways_out += ["merge the class with another, or leave its rows out"]
        ways_out += ["or pass task='regression' for a value"] * target.classes.dtype.is_numeric()
    raise ValueError(
        f"{whose} has only {counted(least, noun)}, too few for {needed} folds; "
        + ("; ".join(ways_out) or "bring more")
    )
