"""What a benchmark case is, and how one contender is measured."""

import ctypes
import multiprocessing
import re
import subprocess
import sys
import time
import warnings
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

Contender = Callable[[Any], Callable[[], Any]]
"""Takes a case's data, does its imports and set-up, and returns the call to be timed."""


@dataclass(frozen=True)
class Race:
    """The same work done by covey and by its peers."""

    name: str
    goal: float
    data: Callable[[], Any]
    covey: Contender
    peers: Mapping[str, Contender]
    loss: Callable[[Any, Any], float]
    """Recomputed from the data and a contender's result, as some peers misreport theirs."""


@dataclass(frozen=True)
class Survey:
    """A measurement without peers, such as how often known optima are reached."""

    name: str
    lines: Callable[[], Iterable[str]]


@dataclass(frozen=True)
class Measurement:
    seconds: float
    loss: float
    peak_bytes: int


def step(program: str, *arguments: object) -> tuple[float, str]:
    """The seconds that a program beside this file takes as a process, and its last line."""
    command = [sys.executable, str(Path(__file__).with_name(program)), *map(str, arguments)]
    started = time.perf_counter()
    printed = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
    return time.perf_counter() - started, printed.splitlines()[-1]


def measure(contender: Contender, data: Any, race: Race, patience: float) -> Measurement | str:
    """The best of the runs that fit in `patience` seconds, or why there is none.

    Each contender has a process of its own, so that no threads spin on from the one before.
    """
    context = multiprocessing.get_context("fork")
    receiver, sender = context.Pipe(duplex=False)

    def work() -> None:
        warnings.simplefilter("ignore")
        try:
            sender.send(_measure_here(contender(data), data, race, patience))
        except Exception as error:
            sender.send(f"{type(error).__name__}: {error}")

    process = context.Process(target=work)
    process.start()
    sender.close()
    try:
        return receiver.recv()
    except EOFError:
        return "crashed"
    finally:
        process.join()


def _measure_here(call: Callable[[], Any], data: Any, race: Race, patience: float) -> Measurement:
    ctypes.CDLL(None).malloc_trim(0)  # or memory freed earlier would be reused unseen
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    before = _memory("VmRSS")
    times: list[float] = []
    while not times or sum(times) < patience or (len(times) < 3 and min(times) < patience):
        result = None
        started = time.perf_counter()
        result = call()
        times.append(time.perf_counter() - started)
    peak = _memory("VmHWM") - before
    return Measurement(min(times), float(race.loss(data, result)), peak)


def _memory(field: str) -> int:
    status = Path("/proc/self/status").read_text()
    return 1024 * int(re.findall(rf"{field}:\s+(\d+) kB", status)[0])
