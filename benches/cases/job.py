"""The job: from file to labelled file, reading, and the choice of k."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import harness
from harness import Survey

step = partial(harness.step, "job_steps.py")


def file_to_file(rows: int, columns: int, groups: int, k: int) -> Iterator[str]:
    with TemporaryDirectory() as folder:
        path, out = Path(folder, "in.parquet"), Path(folder, "out.parquet")
        step("table", path, rows, columns, groups)
        found = {}
        for name in ("covey", "script"):
            seconds, peak = min(step(name, path, out, k) for _ in range(3))
            found[name] = (seconds, int(peak) / 1e6, float(step("loss", out)[1]))
    speed, memory, _ = (b / a for a, b in zip(*found.values(), strict=True))
    details = (
        f"{name} {s:.2f} s, {mb:.0f} MB, SSE {sse:.7g}" for name, (s, mb, sse) in found.items()
    )
    yield " | ".join([f"{speed:.1f}x (goal 2x), {1 / memory:.2f} the memory (goal 0.5)", *details])


def reading(rows: int, columns: int) -> Iterator[str]:
    with TemporaryDirectory() as folder:
        step("table", path := Path(folder, "in.csv"), rows, columns, 5)
        ours, theirs = (float(step("reading", path, name)[1]) for name in ("covey", "polars"))
    yield f"covey.read {ours:.3f} s | polars.read_csv {theirs:.3f} s"


def choosing(rows: int, columns: int, groups: int) -> Iterator[str]:
    with TemporaryDirectory() as folder:
        step("table", path := Path(folder, "in.parquet"), rows, columns, groups)
        chosen, given, k = map(float, step("choosing", path)[1].split())
    yield f"{chosen / given:.1f} (goal 3 at most) | auto {chosen:.2f} s | k={k:.0f} {given:.2f} s"


def true_k(sets: int) -> Iterator[str]:
    yield f"{step('true_k', sets)[1]} of {sets} (goal 9 in 10)"


CASES = [
    *(
        Survey(f"job file {rows}x{columns} k={k}", partial(file_to_file, rows, columns, groups, k))
        for rows, columns, groups, k in [
            (2_000_000, 20, 12, 8),
            (3_000_000, 10, 20, 20),
            (5_000_000, 4, 30, 10),
        ]
    ),
    Survey("job reading 1000000x10", partial(reading, 1_000_000, 10)),
    Survey("job choosing 1000000x10", partial(choosing, 1_000_000, 10, 12)),
    Survey("job true k", partial(true_k, 100)),
]
