"""Process-wide settings, and the `Run` that carries them into the Rust core."""

import os
import re
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace
from enum import Enum
from typing import Any, Self

from covey import _core, arguments
from covey.progress import ProgressBar
from covey.workers import Workers

STREAM_INSTEAD = (
    "this method needs all rows at once. Use a sample, or one that streams, such as "
    "GeneticKMeans (the job's default), KPrototypes or PCA"
)
_LEEWAY = 2**27
_MOST_THREADS = 1024
_QUIET_SECONDS = 2.0
_SIZE = re.compile(r"\s*(\d+\.?\d*|\.\d+)\s*(?:([kmgt])(i?))?b?\s*", re.IGNORECASE)


class _Keep(Enum):
    CURRENT = "current"

    def __repr__(self) -> str:
        return "<current>"


@dataclass(frozen=True)
class _Settings:
    threads: int | None = None
    memory_limit: int | None = None
    progress: bool | None = None
    dask: Workers | None = None


_current = _Settings()
_override: ContextVar[_Settings | None] = ContextVar("covey", default=None)


class config:
    """Change settings for the process, or for a `with` block.

    Settings that are not named keep their value, and `None` restores a default.

    Args:
        threads: How many threads work. The default is `COVEY_THREADS` if set, and otherwise
            what CPU affinity and the container allow. Results do not depend on it.
        memory_limit: The most that one call may allocate, in bytes or as text such as `"2GB"`.
            The default is the memory of the machine or container. A file or query that needs
            more is streamed, by the methods that can.
        progress: Whether work longer than two seconds shows a progress bar. By default it does
            in a terminal or a notebook.
        dask: A `dask.distributed` client or a scheduler's address. Its workers then read the
            files and Dask collections that are given to a method that streams.

    >>> with config(threads=1, memory_limit="2GB") as settings:
    ...     settings.threads, settings.memory_limit
    (1, 2000000000)
    """

    def __init__(
        self,
        *,
        threads: int | _Keep | None = _Keep.CURRENT,
        memory_limit: int | str | _Keep | None = _Keep.CURRENT,
        progress: bool | _Keep | None = _Keep.CURRENT,
        dask: Any = _Keep.CURRENT,
    ) -> None:
        global _current
        changed = self._previous = _current
        if threads is not _Keep.CURRENT:
            changed = replace(changed, threads=_thread_count("threads", threads))
        if memory_limit is not _Keep.CURRENT:
            changed = replace(changed, memory_limit=_byte_count(memory_limit))
        if progress is not _Keep.CURRENT:
            if not isinstance(progress, bool | None):
                raise TypeError(f"progress must be True, False or None, not {progress!r}")
            changed = replace(changed, progress=progress)
        if dask is not _Keep.CURRENT:
            changed = replace(changed, dask=None if dask is None else Workers(dask))
        self._own = _current = changed

    @property
    def threads(self) -> int:
        """The number of threads in force."""
        return start_run("").threads

    @property
    def memory_limit(self) -> int:
        """The memory limit in force, in bytes."""
        return start_run("").memory_limit

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        global _current
        _current = self._previous
        if self._own.dask and self._own.dask is not _current.dask:
            self._own.dask.close()

    def __repr__(self) -> str:
        return (
            f"config(threads={self.threads}, memory_limit={self.memory_limit}, "
            f"progress={_current.progress}, dask={_current.dask and _current.dask.given!r})"
        )


def in_force() -> _Settings:
    """The settings of this thread."""
    return _override.get() or _current


@contextmanager
def overridden(**changes: Any) -> Iterator[None]:
    """Other settings for this thread alone."""
    token = _override.set(replace(in_force(), **changes))
    try:
        yield
    finally:
        _override.reset(token)


def with_leeway() -> AbstractContextManager[None]:
    """Room for the sample that stands in for a streamed table, however low the limit is."""
    return overridden(memory_limit=max(start_run("").memory_limit, _LEEWAY))


def memory_budget() -> int:
    """The bytes that a table and the work on it may take before it is streamed."""
    return start_run("").memory_limit * 4 // 5


def workers() -> Workers | None:
    """The Dask cluster in force."""
    return in_force().dask


def start_run(title: str, random_state: object = 0) -> _core.Run:
    """What every call into the core takes first. `title` heads the progress bar."""
    now = in_force()
    return _core.Run(
        threads=now.threads or _threads_from_environment(),
        memory_limit=now.memory_limit,
        simd=os.environ.get("COVEY_SIMD") or None,
        seed=arguments.seed(random_state),
        on_progress=ProgressBar(title, now.progress).show,
    )


@contextmanager
def progress_of(title: str, total: int) -> Iterator[Callable[[int], None]]:
    """A progress bar for a loop in Python: the block reports each amount of `total` it has done."""
    bar, lock = ProgressBar(title, in_force().progress), threading.Lock()
    due, done = time.monotonic() + _QUIET_SECONDS, 0

    def advance(amount: int) -> None:
        nonlocal due, done
        with lock:
            done += amount
            if time.monotonic() >= due:
                due = time.monotonic() + 0.1
                bar.show(done / max(total, 1))

    try:
        yield advance
    finally:
        bar.show(None)


def _threads_from_environment() -> int | None:
    text = os.environ.get("COVEY_THREADS", "").strip()
    if text and not text.isdecimal():
        raise ValueError(f"COVEY_THREADS must be a whole number, not {text!r}")
    return _thread_count("COVEY_THREADS", int(text) if text else None)


def _thread_count(name: str, value: int | None) -> int | None:
    return None if value is None else arguments.count(name, value, most=_MOST_THREADS)


def _byte_count(size: float | str | None) -> int | None:
    if size is None:
        return None
    if isinstance(size, str):
        match = _SIZE.fullmatch(size)
        if not match:
            raise ValueError(f"memory_limit must be bytes or text such as '2GB', not {size!r}")
        amount, prefix, binary = match.groups()
        power = " kmgt".index((prefix or " ").lower())
        size = int(float(amount) * (1024 if binary else 1000) ** power)
    elif isinstance(size, float) and size % 1 == 0:
        size = int(size)
    return arguments.count("memory_limit", size, most=2**63 - 1)
