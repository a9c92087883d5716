"""Tables beyond the memory limit, and on Dask workers."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from harness import Survey, step

job = partial(step, "job_steps.py")
scale = partial(step, "scale_steps.py")


def streamed(rows: int, columns: int, k: int, order: str) -> Iterator[str]:
    limit = rows * columns * 8 // 6
    with TemporaryDirectory() as folder:
        parts, out = Path(folder, "parts"), Path(folder, "out.parquet")
        scale("parts", parts, rows, columns, order)
        found = []
        for flags in ([f"--memory-limit={limit}"], []):
            seconds, peak = min(job("covey", parts, out, k, *flags) for _ in range(2))
            found.append((seconds, int(peak) / 1e6, float(job("loss", out)[1])))
    (seconds, peak, sse), (held_seconds, held_peak, held_sse) = found
    yield (
        f"{seconds / held_seconds:.2f} the time (goal 2), SSE {sse / held_sse - 1:+.4%} "
        f"(goal 0.1%), {peak:.0f} MB (goal {limit / 1e6 + 300:.0f}) | streamed {seconds:.2f} s "
        f"| in memory {held_seconds:.2f} s, {held_peak:.0f} MB"
    )


def on_workers(rows: int, columns: int, k: int) -> Iterator[str]:
    with TemporaryDirectory() as folder:
        scale("parts", folder, rows, columns, "shuffled")
        one, two = (scale("covey_on", workers, folder, k)[1].split() for workers in (1, 2))
        peer = scale("dask_ml_on", 2, folder, k)[1].split()
    yield (
        f"two workers {float(one[0]) / float(two[0]):.2f}x one (goal 1.6x), "
        f"{float(peer[0]) / float(two[0]):.1f}x dask-ml (goal 2x) | dask-ml {float(peer[0]):.2f} s"
    )
    for workers, (whole, each, traffic) in enumerate((one, two), 1):
        yield (
            f"{workers} worker(s): {float(whole):.2f} s for the fit, of which each iteration "
            f"{float(each) * 1e3:.0f} ms and {float(traffic) / 1e3:.0f} kB of traffic"
        )


CASES = [
    *(
        Survey(
            f"streamed {order} {rows}x{columns} k={k}", partial(streamed, rows, columns, k, order)
        )
        for rows, columns, k, order in [
            (8_000_000, 12, 10, "sorted"),
            (2_000_000, 50, 20, "shuffled"),
        ]
    ),
    Survey("dask 8000000x16 k=50", partial(on_workers, 8_000_000, 16, 50)),
    Survey("dask 1000000x16 k=50", partial(on_workers, 1_000_000, 16, 50)),
]
