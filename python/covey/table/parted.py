"""An estimator's rows when they are not held: a summary to start from, and passes over them all."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property, partial, reduce
from itertools import groupby
from operator import add
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from covey import _core, settings
from covey.table.frames import to_frame
from covey.table.intake import Matrix, Table, TableLike
from covey.table.parts import Part, Partition, Parts, alone, sent
from covey.table.schema import Schema, require_columns
from covey.table.splitting import can_hold, split
from covey.workers import Workers

Weights = NDArray[np.float64] | None

_SUMMARY_ROWS = 2**17
_FEWEST_FROM_A_PART = 64


def open_lazy(source: TableLike, fitted: Schema | None, streams: bool) -> Parted | Table:
    """A path, query or Dask collection: in parts if it `streams` and must, or has workers."""
    if isinstance(source, Parted):
        return source
    parts = split(source)
    if parts is None:
        return Table(to_frame(source, fitted.names if fitted else None))
    names = list(fitted.names if fitted and fitted.names and parts.is_named else parts.schema)
    require_columns(names, parts.schema)
    if streams and parts.height and (parts.workers or not can_hold(parts, names)):
        return Parted(parts, _Reader(names, parts.is_named))
    return Table(parts.collect(names), named=parts.is_named)


@dataclass(frozen=True)
class _Reader:
    names: Sequence[str]
    is_named: bool
    convert: Callable[[int, pl.DataFrame], Matrix | pl.DataFrame] | None = None

    def __call__[Result](
        self, work: Callable[[Table, Weights], Result], start: int, weights: Weights, part: Part
    ) -> Result | None:
        frame = part.load(self.names)
        cells = self.convert(start, frame) if self.convert else frame
        if not len(cells) or (weights is not None and not weights.any()):
            return None
        table = Table(cells, named=self.is_named)
        table.first_row = start
        with table.counting_on():
            return work(table, weights)


@dataclass(frozen=True)
class Parted:
    """A table in parts, as the input of an estimator.

    Attributes:
        anchors: Further rows and their weights, which count in each pass.
    """

    parts: Parts
    reader: _Reader
    anchors: tuple[Matrix, NDArray[np.float64]] | None = None

    is_parted = True

    @classmethod
    def prepared(
        cls,
        parts: Parts,
        names: Sequence[str],
        convert: Callable[[int, pl.DataFrame], Matrix | pl.DataFrame],
    ) -> Parted:
        """The rows that `convert` makes of the named columns of each part."""
        return cls(parts, _Reader(names, True, convert))

    def task[Result](
        self, work: Callable[[Table, Weights], Result], weights: Weights, start: int, rows: int
    ) -> Callable[[Part], Result | None]:
        """`work` for one part, with that part's weights."""
        own = None if weights is None else weights[start : start + rows]
        return partial(self.reader, work, start, own)

    def each[Result](
        self, work: Callable[[Table, Weights], Result], weights: Weights = None
    ) -> Iterator[Result]:
        """What `work` makes of each part that has any weight, in order."""
        results = self.parts.run(partial(self.task, work, weights))
        return (result for result in results if result is not None)

    def gather(self, method: Callable[[Table], Any]) -> Any:
        """The array, or tuple of them, that a row-by-row `method` would give for the whole."""
        wholes: list[NDArray[Any]] = []
        start = 0
        for result in self.each(partial(_unweighted, method)):
            arrays = result if isinstance(result, tuple) else (result,)
            if not wholes:
                size = self.parts.height * sum(array[:1].nbytes for array in arrays)
                way_out = "take it in batches, or stream to a file with covey label"
                settings.start_run("").reserve(size, "the result for every row", way_out)
                wholes = [np.empty((self.parts.height, *a.shape[1:]), a.dtype) for a in arrays]
            for whole, array in zip(wholes, arrays, strict=True):
                whole[start : start + len(array)] = array
            start += len(arrays[0])
        found = tuple(whole[:start] for whole in wholes)
        return found if len(found) > 1 else found[0]

    def summarised(
        self, weights: Weights, clusters: int, metric: str, seed: int
    ) -> tuple[Streamed, Weights]:
        """Weighted rows on which `clusters` centres cost as on all; for none, just a few rows."""
        passes = Passes(self, weights, partial(_numbers, metric))
        tasks = ((passes.loader(at, part.rows), part) for at, part in self.parts.placed())
        first = next(filter(None, (alone(load, part) for load, part in tasks)))
        if not clusters:
            few = slice(2**12)
            own = None if first.weights is None else first.weights[few]
            return Streamed(first.x[few].copy(), first.schema, passes), own
        affordable = max(settings.memory_budget(), 2**26) // (24 * first.schema.width + 400)
        size = max(min(max(640 * clusters, _SUMMARY_ROWS), affordable), 40 * clusters, 2**13)
        summaries = passes.fold(partial(_summary, size / self.parts.height, metric, seed), add)
        x, own = map(np.concatenate, zip(*summaries, strict=True))
        return Streamed(x, first.schema, passes), own


class Block(NamedTuple):
    """One part as the core takes it. With `codes`, both they and `x` have a row for each column."""

    x: Matrix
    weights: Weights
    codes: NDArray[np.uint32] | None
    schema: Schema
    first_row: int


@dataclass
class Passes:
    """Answers the passes of one fit. Workers keep their blocks between them, if they can."""

    parted: Parted
    weights: Weights
    block_of: Callable[[Table, Weights], Block]

    def __call__(self, name: str, request: bytes) -> bytes:
        merge = partial(_core.merge_answers, name, request)
        answer: bytes = self.fold(partial(_answer, name, request), merge)
        if anchors := self.parted.anchors:
            block = self.block_of(Table(anchors[0]), anchors[1])
            return merge(answer, _answer(name, request, block))
        return answer

    def loader(self, start: int, rows: int) -> Callable[[Part], Block | None]:
        """What makes a block of the part with these rows."""
        return self.parted.task(self.block_of, self.weights, start, rows)

    def fold[Result](
        self, work: Callable[[Block], Result], merge: Callable[[Result, Result], Result]
    ) -> Result:
        """What `work` makes of each block, merged in order."""
        workers = self.parted.parts.workers
        if workers and self._groups:
            task = partial(alone, _fold, work, merge)
            futures = [workers.submit(task, group) for group in self._groups]
            results: Iterable[Result | None] = map(workers.result, futures)
        else:
            results = self.parted.parts.run(lambda *rows: partial(_on, work, self.loader(*rows)))
        return reduce(merge, (result for result in results if result is not None))

    @cached_property
    def _groups(self) -> list[Any]:
        """A future for each thread of the cluster: its blocks, or the way to load them."""
        parts, workers = self.parted.parts, self.parted.parts.workers
        assert isinstance(workers, Workers)
        roster = workers.roster()
        limit = settings.start_run("").memory_limit
        room = sum(min(limit, worker["memory_limit"] or limit) for worker in roster.values()) / 2
        keep = parts.height * parts.row_bytes(self.parted.reader.names) <= room
        placed = list(parts.placed())
        if not keep and isinstance(placed[0][1], Partition):
            return []  # a group of them would be computed all at once
        seats = [address for address, worker in roster.items() for _ in range(worker["nthreads"])]

        def seat(item: tuple[int, Part]) -> int:
            return (item[0] + item[1].rows // 2) * len(seats) // parts.height

        groups = []
        for number, items in groupby(placed, seat):
            starts, own = zip(*items, strict=True)
            loaders = [self.loader(at, part.rows) for at, part in zip(starts, own, strict=True)]
            inputs = (sent(workers, part) for part in own)
            task = partial(alone, _group, loaders, keep)
            groups.append(workers.submit(task, *inputs, near=seats[number]))
        return groups


class Streamed(Table):
    """A few rows that stand in for a table in parts, with the way to pass over all of it."""

    def __init__(self, cells: Matrix | pl.DataFrame, schema: Schema, passes: Passes) -> None:
        super().__init__(cells)
        self.schema, self.passes, self.whole = schema, passes, passes.parted

    @property
    def height(self) -> int:
        return int(self.whole.parts.height)

    @contextmanager
    def numbers(self) -> Iterator[Matrix]:
        with settings.with_leeway(), super().numbers() as x:
            yield x


def _unweighted[Result](method: Callable[[Table], Result], table: Table, _: Weights) -> Result:
    return method(table)


def _numbers(metric: str, table: Table, weights: Weights) -> Block:
    run = settings.start_run("")
    with table.numbers() as x:
        _core.require_usable(run, x)
        if metric == "cosine":
            x = _core.unit_rows(run, x).astype(x.dtype, copy=False)
    if weights is not None and not weights.all():
        x, weights = x[weights > 0], weights[weights > 0]
    return Block(x, weights, None, table.schema, table.first_row)


def _summary(
    share: float, metric: str, seed: int, block: Block
) -> list[tuple[Matrix, NDArray[np.float64]]]:
    size = max(round(share * len(block.x)), _FEWEST_FROM_A_PART)
    if size >= len(block.x):
        return [(block.x, np.ones(len(block.x)) if block.weights is None else block.weights)]
    run = settings.start_run("", (seed + block.first_row) % 2**63)
    return [_core.summarise(run, block.x, block.weights, size, metric)]


def _answer(name: str, request: bytes, block: Block) -> bytes:
    return _core.answer_pass(settings.start_run(""), name, request, *block[:3])


def _on[Result](
    work: Callable[[Block], Result], load: Callable[[Part], Block | None], part: Part
) -> Result | None:
    block = load(part)
    return None if block is None else work(block)


def _group(loaders: list[Callable[[Part], Block | None]], keep: bool, *parts: Part) -> list[Any]:
    pairs = zip(loaders, parts, strict=True)
    return [load(part) if keep else partial(load, part) for load, part in pairs]


def _fold[Result](
    work: Callable[[Block], Result], merge: Callable[[Result, Result], Result], group: list[Any]
) -> Result | None:
    total = None
    for block in filter(None, (item() if callable(item) else item for item in group)):
        total = work(block) if total is None else merge(total, work(block))
    return total
