"""One coding of the categories of a table in parts, for k-modes and k-prototypes."""

from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from covey import arguments
from covey.settings import start_run, with_leeway
from covey.table import Table
from covey.table.categories import UNSEEN, Categories, Category, other_numbers
from covey.table.parted import Block, Parted, Passes, Weights
from covey.table.sampling import detached

if TYPE_CHECKING:
    from covey.partition.prototypes import PrototypeModel

_SAMPLE_CELLS = 2**21


def sample_with_every_category(
    model: PrototypeModel, parted: Parted, weights: Weights
) -> tuple[Table, Weights]:
    """Random rows and, without weight, a row for each category that they may have missed."""
    size = max(min(_SAMPLE_CELLS // len(parted.reader.names), 2**17), 200 * model.n_clusters)
    glance = partial(_glance, model, size / parted.parts.height)
    samples, shares, witnesses = [], [], pl.DataFrame()
    for sample, own, more in parted.each(glance, weights):
        samples.append(sample)
        shares.append(own)
        witnesses = _witnesses(
            model, Table(pl.concat([witnesses, more] if witnesses.width else [more]))
        )
        with with_leeway():
            way_out = "leave out the columns that have a value for each row, such as ids"
            start_run("").reserve(8 * witnesses.estimated_size(), "a list of categories", way_out)
    table = Table(pl.concat([*samples, witnesses]), named=parted.reader.is_named)
    return table, np.concatenate([*shares, np.zeros(witnesses.height)])


def passes_over(
    parted: Parted, weights: Weights, categories: Categories, positions: list[int]
) -> Passes:
    """Passes in which every part has the codes of `categories`."""
    counts = map(len, categories.first_rows)
    values = [categories.values(column, range(count)) for column, count in enumerate(counts)]
    return Passes(parted, weights, partial(_block, values, positions))


def _glance(
    model: PrototypeModel, share: float, table: Table, weights: Weights
) -> tuple[pl.DataFrame, np.ndarray, pl.DataFrame]:
    other_numbers(table, model._category_positions(table))  # to name a bad cell by its own row
    random = np.random.default_rng([arguments.seed(model.random_state), table.first_row])
    rows = np.flatnonzero(random.random(len(table)) < share)
    own = np.ones(len(rows)) if weights is None else weights[rows]
    return detached(pl.DataFrame(table.cells)[rows]), own, _witnesses(model, table)


def _witnesses(model: PrototypeModel, table: Table) -> pl.DataFrame:
    first_rows = Categories(table, model._category_positions(table)).first_rows
    return detached(pl.DataFrame(table.cells)[sorted({0}.union(*first_rows))])


def _block(
    values: list[list[Category]], positions: list[int], table: Table, weights: Weights
) -> Block:
    own = Categories(table, positions)
    for column, codes in enumerate(own.codes):
        local = np.array(own.find(column, values[column]))
        shared = np.zeros(len(own.first_rows[column]), np.uint32)
        shared[local[local != UNSEEN]] = np.flatnonzero(local != UNSEEN)
        codes[:] = shared[codes]
    return Block(other_numbers(table, positions), weights, own.codes, table.schema, table.first_row)
