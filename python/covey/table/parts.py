"""A table as runs of rows that are read one at a time, by threads or by Dask workers."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, Protocol

import polars as pl
from polars.io.plugins import register_io_source

from covey import _core, settings
from covey.table.frames import to_frame
from covey.table.reading import reading_errors, row_bytes
from covey.workers import Workers

type Work[Result] = Callable[[int, pl.DataFrame], Result]
"""Takes the index of a part's first row, and its rows. It is pickled if it goes to a worker."""

_MOST_ROWS = 2**18
_COPIES_AT_WORK = 4
_ROOM_TO_KEEP = 8


class Part(Protocol):
    """Some consecutive rows. One that is not `Held` is small to send: it says where they are."""

    @property
    def rows(self) -> int: ...

    def load(self, names: Sequence[str]) -> pl.DataFrame: ...


@dataclass(frozen=True)
class Held:
    """Rows in memory."""

    frame: pl.DataFrame

    @property
    def rows(self) -> int:
        return self.frame.height

    def load(self, names: Sequence[str]) -> pl.DataFrame:
        return to_frame(self.frame, names)


@dataclass(frozen=True)
class Slice:
    """A range of the rows of a file, or of a query that can skip to them."""

    query: pl.LazyFrame
    start: int
    rows: int
    file: Path | None = None

    def load(self, names: Sequence[str]) -> pl.DataFrame:
        errors: AbstractContextManager[None] = (
            reading_errors(self.file) if self.file else nullcontext()
        )
        with errors:
            return to_frame(self.query.slice(self.start, self.rows), names)


@dataclass
class _Kept:
    """A part that holds on to the numbers that it has read. Text could be of any size."""

    part: Part
    columns: dict[str, pl.Series] = field(default_factory=dict)
    is_last_read: bool = False

    @property
    def rows(self) -> int:
        return self.part.rows

    def load(self, names: Sequence[str]) -> pl.DataFrame:
        columns = self.columns
        if unread := [name for name in names if name not in columns]:
            columns = columns | self.part.load(unread).to_dict()
        numbers = {name: column for name, column in columns.items() if column.dtype.is_numeric()}
        self.columns = {} if self.is_last_read else numbers
        return pl.DataFrame([columns[name] for name in names])


@dataclass(frozen=True)
class Partition:
    """A Dask task that gives a `Part`."""

    task: Any
    rows: int

    def load(self, names: Sequence[str]) -> pl.DataFrame:
        part: Part = self.task.compute()
        return part.load(names)


@dataclass
class Parts:
    """The parts of a table, in order.

    Attributes:
        travels: Whether another process can load the parts.
        stamps: The size and age of each file when the parts were laid out.
    """

    parts: Iterable[Part]
    schema: pl.Schema
    height: int
    travels: bool = True
    is_named: bool = True
    stamps: dict[Path, tuple[int, int]] = field(default_factory=dict)

    @classmethod
    def of_frame(cls, frame: pl.DataFrame) -> Parts:
        """A table in memory."""
        return cls(
            [Held(rows) for _, rows in batches_of(frame)], frame.schema, frame.height, travels=False
        )

    @property
    def workers(self) -> Workers | None:
        """The cluster that goes through these parts, if any."""
        return settings.workers() if self.travels else None

    def fits(self, bytes_per_row: float) -> bool:
        """Whether work that takes so much memory for each row can be done all at once."""
        return self.height * bytes_per_row <= settings.memory_budget()

    def row_bytes(self, names: Iterable[str]) -> int:
        """About what a row of the named columns takes in a frame."""
        return row_bytes(self.schema[name] for name in names)

    def keep(self) -> None:
        """From now on read each number once, if the table takes a small share of the memory."""
        is_small = self.fits(_ROOM_TO_KEEP * self.row_bytes(self.schema))
        if is_small and isinstance(self.parts, list) and not self.workers:
            self.parts = [_Kept(part) if isinstance(part, Slice) else part for part in self.parts]

    def let_go(self) -> None:
        """Free what was kept during the next pass, part by part, as its results take the room."""
        for part in self.parts if isinstance(self.parts, list) else ():
            if isinstance(part, _Kept):
                part.is_last_read = True

    def placed(self) -> Iterator[tuple[int, Part]]:
        """Each part, after the index of its first row."""
        for file, stamp in self.stamps.items():
            if stamp_of(file) != stamp:
                raise ValueError(f"{file} has changed since it was opened; open it again")
        start = 0
        for part in self.parts:
            yield start, part
            start += part.rows

    def each[Result](
        self,
        names: Sequence[str],
        work: Work[Result],
        *,
        here: bool = False,
        title: str = "Reading",
    ) -> Iterator[Result]:
        """What `work` makes of the named columns of each part, in order; `here`, not on workers."""
        return self.run(lambda start, _: partial(_loading, work, names, start), here, title)

    def run[Result](
        self,
        task_for: Callable[[int, int], Callable[[Part], Result]],
        here: bool = False,
        title: str = "Reading",
    ) -> Iterator[Result]:
        """`each`, with a task made for each part from its first row and its number of rows."""
        tasks = ((task_for(start, part.rows), part) for start, part in self.placed())
        if self.height and (workers := self.workers) and not here:
            results = _on_workers(workers, tasks)
        elif isinstance(self.parts, list) and len(self.parts) < 2:
            results = ((task(part), part.rows) for task, part in tasks)
        else:
            results = _on_threads(tasks, part_rows(len(self.schema)) * self.row_bytes(self.schema))
        with settings.progress_of(title, self.height) as advance:
            for result, rows in results:
                yield result
                advance(rows)

    def collect(self, names: Sequence[str]) -> pl.DataFrame:
        """All rows of the named columns."""
        settings.start_run("").reserve(
            self.height * self.row_bytes(names), "the table", settings.STREAM_INSTEAD
        )
        frames = list(self.each(names, _as_it_is, here=True))
        return pl.concat(frames) if frames else to_frame(pl.DataFrame(schema=self.schema), names)

    def lazy(
        self, work: Work[pl.DataFrame] | None = None, added: pl.Schema | None = None
    ) -> pl.LazyFrame:
        """A query that reads a few parts at a time, to which `work` may have `added` columns."""
        in_force = settings.in_force()

        def frames(
            columns: list[str] | None, wanted: pl.Expr | None, limit: int | None, _: int | None
        ) -> Iterator[pl.DataFrame]:
            names = self.schema.names() if work or not columns else columns
            results = self.each(
                names, work or _as_it_is, here=True, title="Labelling" if work else "Reading"
            )
            left = self.height if limit is None else limit
            while left > 0:
                # Polars calls from threads of its own, perhaps after a `with config` has ended.
                with settings.overridden(**vars(in_force)):
                    frame = next(results, None)
                if frame is None:
                    return
                frame, left = frame.head(left), left - frame.height
                frame = frame if wanted is None else frame.filter(wanted)
                yield frame if columns is None else to_frame(frame, columns)

        return register_io_source(frames, schema=pl.Schema({**self.schema, **(added or {})}))


def batches_of(frame: pl.DataFrame) -> Iterator[tuple[int, pl.DataFrame]]:
    """Slices whose columns stay in the processor's cache, each after the index of its first row."""
    size = max(2**20 // max(frame.width, 16), 2**12)
    return ((start, frame.slice(start, size)) for start in range(0, frame.height, size))


def part_rows(width: int) -> int:
    """How many rows of `width` columns to read at a time."""
    cells = min(max(settings.memory_budget() // 64, 2**22), 2**25)
    return int(min(max(cells // max(width, 1), 2**8), _MOST_ROWS))


def stamp_of(file: Path) -> tuple[int, int]:
    """What changes when a file does."""
    status = file.stat()
    return status.st_size, status.st_mtime_ns


def sent(workers: Workers, part: Part) -> Any:
    """A part as the input of a task."""
    return workers.client.compute(part.task) if isinstance(part, Partition) else part


def alone[Result](task: Callable[..., Result], *inputs: Any, threads: int = 1) -> Result:
    """Run one of several tasks that share the machine, and whose size is already limited."""
    with settings.overridden(threads=threads, memory_limit=None, progress=False, dask=None):
        return task(*inputs)


def _loading[Result](work: Work[Result], names: Sequence[str], start: int, part: Part) -> Result:
    return work(start, part.load(names))


def _as_it_is(_: int, frame: pl.DataFrame) -> pl.DataFrame:
    return frame


type _Tasks[Result] = Iterator[tuple[Callable[[Part], Result], Part]]


def _on_threads[Result](tasks: _Tasks[Result], part_bytes: int) -> Iterator[tuple[Result, int]]:
    threads = settings.start_run("").threads
    room = settings.memory_budget() // (_COPIES_AT_WORK * part_bytes + 1)
    together = int(min(threads, max(room, 2)))
    run = partial(alone, threads=threads // together)
    if together == 1:
        yield from ((run(task, part), part.rows) for task, part in tasks)
        return
    _core.release_memory()
    pool = ThreadPoolExecutor(together)
    try:
        started = ((pool.submit(run, task, part), part.rows) for task, part in tasks)
        yield from _in_order(started, together, Future.result)
        pool.shutdown()
        _core.release_memory()
    finally:
        pool.shutdown(wait=False)  # an abandoned pass may be collected on one of these threads


def _on_workers[Result](workers: Workers, tasks: _Tasks[Result]) -> Iterator[tuple[Result, int]]:
    threads = sum(worker["nthreads"] for worker in workers.roster().values())
    started = (
        (workers.submit(partial(alone, task), sent(workers, part)), part.rows)
        for task, part in tasks
    )
    return _in_order(started, 3 * threads, workers.result)


def _in_order[Result](
    started: Iterator[tuple[Any, int]], ahead: int, wait: Callable[[Any], Result]
) -> Iterator[tuple[Result, int]]:
    """The result of each future, with no more than `ahead` under way, to bound the memory."""
    waiting = deque(islice(started, ahead))
    while waiting:
        future, rows = waiting.popleft()
        result = wait(future)
        waiting.extend(islice(started, 1))
        yield result, rows
