"""Process-wide settings, and the `Run` that carries them into the Rust core."""

import os
import re
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from enum import Enum
from typing import Self

from covey import _core, arguments
from covey.progress import ProgressBar

_MOST_THREADS = 1024
_QUIET_SECONDS = 2.0
_SIZE = re.compile(r"\s*(\d+\.?\d*|\.\d+)\s*(?:([kmgt])(i?))?b?\s*", re.IGNORECASE)


class _Keep(Enum):
    CURRENT = "current"


@dataclass(frozen=True)
class _Settings:
    threads: int | None = None
    memory_limit: int | None = None
    progress: bool | None = None


_current = _Settings()


class config:
    """Change settings for the process, or for a `with` block.

    Settings that are not named keep their value, and `None` restores a default.

    Args:
        threads: How many threads work. The default is `COVEY_THREADS` if set, and otherwise
            what CPU affinity and the container allow. Results do not depend on it.
        memory_limit: The most that one call may allocate, in bytes or as text such as `"2GB"`.
            The default is the memory of the machine or container.
        progress: Whether work longer than two seconds shows a progress bar. By default it does
            in a terminal or a notebook.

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
        _current = changed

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

    def __repr__(self) -> str:
        return (
            f"config(threads={self.threads}, memory_limit={self.memory_limit}, "
            f"progress={_current.progress})"
        )


def start_run(title: str, random_state: object = 0) -> _core.Run:
    """What every call into the core takes first. `title` heads the progress bar."""
    return _core.Run(
        threads=_current.threads or _threads_from_environment(),
        memory_limit=_current.memory_limit,
        simd=os.environ.get("COVEY_SIMD") or None,
        seed=arguments.seed(random_state),
        on_progress=ProgressBar(title, _current.progress).show,
    )


@contextmanager
def progress_of(title: str, total: int) -> Iterator[Callable[[int], None]]:
    """A progress bar for a loop in Python: the block reports each amount of `total` it has done."""
    bar, lock = ProgressBar(title, _current.progress), threading.Lock()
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
