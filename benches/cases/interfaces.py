"""What the way in costs: frames, files and the command beside arrays; more rows; starting up."""

import subprocess
import sys
import time
from collections.abc import Iterator
from functools import partial
from tempfile import TemporaryDirectory

from harness import Survey, step
from interface_steps import CALLS, LINEAR

# Each command's rows and flags. `label` and those after it use the model that `cluster` saves.
COMMANDS = [
    (500_000, "cluster in.parquet -k 8 --response column_0 --model m.covey -o out.parquet"),
    (500_000, "label m.covey in.parquet -o out.parquet"),
    (500_000, "refit m.covey in.parquet --model new.covey"),
    (500_000, "calibrate m.covey in.parquet --response column_0"),
    (500_000, "outliers in.parquet -o out.parquet"),
    (500_000, "embed in.parquet --method pca -o out.parquet"),
    (500_000, "select in.parquet --response column_0"),
    (10_000, "tree in.parquet -o out.parquet"),
    (10_000, "validate in.parquet --response column_0 --method local"),
]


def one_call(kind: str, name: str) -> Iterator[str]:
    yield step("interface_steps.py", kind, name)[1]


def commands() -> Iterator[str]:
    with TemporaryDirectory() as folder:
        written = None
        for rows, line in COMMANDS:
            if rows != written:
                step("job_steps.py", "table", f"{folder}/in.parquet", written := rows, 10, 8)
            seconds = _python("-m", "covey", *line.split(), runs=2, folder=folder)
            yield f"{line.split()[0]} {rows}x10 {seconds:.2f} s"


def starting() -> Iterator[str]:
    numpy = _python("-c", "import numpy")
    for program in "import numpy, covey", "from covey import KMeans":
        more = _python("-c", program) - numpy
        yield f"{program}: {more * 1e3:.0f} ms over NumPy's {numpy * 1e3:.0f} ms (goal under 50)"
    yield f"covey --help: {_python('-m', 'covey', '--help'):.3f} s (goal under 0.3)"


def _python(*arguments: str, runs: int = 7, folder: str | None = None) -> float:
    """The least seconds that Python takes with these arguments."""
    times = []
    for _ in range(runs):
        started = time.perf_counter()
        subprocess.run([sys.executable, *arguments], check=True, capture_output=True, cwd=folder)
        times.append(time.perf_counter() - started)
    return min(times)


CASES = [
    *(Survey(f"interface forms {name}", partial(one_call, "forms", name)) for name in CALLS),
    *(Survey(f"interface scaling {name}", partial(one_call, "scaling", name)) for name in LINEAR),
    Survey("interface command", commands),
    Survey("interface start", starting),
]
