"""The prepared rows of the job: all in memory, or a sample beside the parts of the whole."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from covey import _core
from covey.job import methods
from covey.job.census import UNUSABLE, Answers, Census
from covey.job.structure import spaced
from covey.settings import start_run
from covey.table import Labels, Matrix
from covey.table.parted import Parted
from covey.table.preparation import Encoded, Preparation
from covey.table.source import Source

_SAMPLE_CELLS = 2**22


@dataclass
class SortedRows:
    """The usable rows, sorted by their content so that the order of the input changes nothing.

    Attributes:
        whole: The table, if `source` is only a sample of it.
    """

    preparation: Preparation
    source: Source
    matrix: Matrix
    order: NDArray[np.intp]
    gaps: list[NDArray[np.intp]]
    whole: Source | None = None

    @classmethod
    def of(cls, preparation: Preparation, source: Source) -> SortedRows:
        """All rows of `source`."""
        encoded = preparation.encode(source)
        order = content_order(encoded.matrix, encoded.usable, preparation.names)
        if not len(order):
            raise ValueError("the table has no row with a usable value")
        matrix = _core.gather(start_run(""), encoded.matrix, order)
        return cls(preparation, source, matrix, order, encoded.gaps)

    @classmethod
    def sampled(cls, preparation: Preparation, whole: Source) -> SortedRows:
        """A fair sample of the rows of `whole`."""
        whole.parts.let_go()
        sample = whole.sample(preparation.locate(whole))
        sample.columns = [feature.name for feature in preparation.features]
        picks = spaced(sample.hash_rows().to_numpy().argsort(), _SAMPLE_CELLS // preparation.width)
        return replace(cls.of(preparation, preparation.open(sample[picks])), whole=whole)

    @property
    def scale(self) -> float:
        """How many rows of the table each of these stands for."""
        return (self.whole or self.source).height / self.source.height

    def given_to(self, model: Any) -> Matrix | pl.DataFrame:
        """These rows as `model` takes them."""
        if methods.takes_mixed(model):
            return self.preparation.mixed(self.source)[self.order]
        return methods.directed(self.matrix) if methods.takes_directions(model) else self.matrix

    def parted_for(self, model: Any) -> Parted:
        """All rows of the whole table as `model` takes them."""
        assert self.whole
        convert = partial(_usable_rows, self.preparation, model)
        return Parted.prepared(self.whole.parts, self.preparation.locate(self.whole), convert)

    def in_input_order(self, labels: Labels) -> Labels:
        """A label for every row of `source`."""
        placed = np.full(self.source.height, UNUSABLE, np.int32)
        placed[self.order] = labels
        return placed

    def census(self, model: Any, labels: Labels) -> Census:
        """Of the whole table, by the labels of `model`, which gave these rows `labels`."""
        table, count = self.whole or self.source, methods.label_count(model, labels)
        responses = list(filter(None, map(table.match, self.preparation.named("response"))))
        if self.whole:
            names = self.preparation.locate(table) + responses
            work = partial(_census_of_part, self.preparation, model, count)
            return reduce(Census.merged, table.parts.each(names, work))
        placed = self.in_input_order(labels)
        census = Census.of(self.matrix, labels, [placed[gaps] for gaps in self.gaps], count)
        return _answered(census, table.frame(responses).get_columns(), placed)


def needs_parts(preparation: Preparation, source: Source) -> bool:
    """Whether a method that can stream should."""
    per_row = preparation.width * (2 * np.dtype(preparation.dtype).itemsize + 4) + 48
    return bool(source.parts.workers) or not source.parts.fits(per_row)


def content_order(matrix: Matrix, usable: NDArray[np.bool_], names: list[str]) -> NDArray[np.intp]:
    """The usable rows along an arbitrary line. Evenly spaced ones are then a stratified sample."""
    direction = np.empty(len(names))
    direction[np.argsort([name.casefold() for name in names])] = np.random.default_rng(0).uniform(
        1, 2, len(names)
    )
    order = _core.order_along(start_run(""), matrix, direction.tolist())
    return order if usable.all() else order[usable[order]]


def _encoded_for(
    preparation: Preparation, model: Any, start: int, part: pl.DataFrame
) -> tuple[Encoded, Matrix | pl.DataFrame]:
    encoded = preparation.encode_part(start, part)
    if methods.takes_mixed(model):
        return encoded, preparation.mixed_values(preparation.values(part, start))
    directed = methods.takes_directions(model)
    return encoded, methods.directed(encoded.matrix) if directed else encoded.matrix


def _usable_rows(
    preparation: Preparation, model: Any, start: int, part: pl.DataFrame
) -> Matrix | pl.DataFrame:
    encoded, rows = _encoded_for(preparation, model, start, part)
    usable = encoded.usable
    return rows if usable.all() else rows[np.flatnonzero(usable)]


def _census_of_part(
    preparation: Preparation, model: Any, count: int, start: int, part: pl.DataFrame
) -> Census:
    columns, used = part.get_columns(), len(preparation.features)
    encoded, rows = _encoded_for(preparation, model, start, pl.DataFrame(columns[:used]))
    labels = np.where(encoded.usable, model.predict(rows), np.int32(UNUSABLE))
    census = Census.of(encoded.matrix, labels, [labels[gaps] for gaps in encoded.gaps], count)
    return _answered(census, columns[used:], labels)


def _answered(census: Census, responses: Sequence[pl.Series], labels: Labels) -> Census:
    return replace(census, answers=Answers.of(responses[0], labels)) if responses else census
