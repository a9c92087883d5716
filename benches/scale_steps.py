"""The programs that the cases of scale run, each as a process. Each prints its result last."""

import os
import sys
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

ITERATIONS = 20
ONE_THREAD = ("POLARS_MAX_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "NUMBA_NUM_THREADS")


def parts(folder: str, rows: str, columns: str, order: str) -> str:
    import polars as pl

    from tables import groups

    frame = pl.DataFrame(groups(int(rows), int(columns), 15))
    frame = frame.sort(pl.first()) if order == "sorted" else frame
    Path(folder).mkdir(exist_ok=True)
    for number, part in enumerate(frame.iter_slices(int(rows) // 16)):
        part.write_parquet(Path(folder, f"{number}.parquet"))
    return "done"


def covey_on(workers: str, folder: str, k: str) -> str:
    """The seconds of a fit from the files; and of one iteration, the seconds and bytes sent."""
    import covey

    start = _start(folder, k)

    def fit(iterations: int) -> tuple[float, int]:
        return _cost(
            lambda: covey.KMeans(int(k), init=start, max_iter=iterations, tol=0).fit(folder)
        )

    with _cluster(workers) as client, covey.config(dask=client):
        short, whole = (min(fit(count) for _ in range(2)) for count in (1, ITERATIONS))
    each = [(a - b) / (ITERATIONS - 1) for a, b in zip(whole, short, strict=True)]
    return f"{whole[0]} {each[0]} {each[1]}"


def dask_ml_on(workers: str, folder: str, k: str) -> float:
    import dask.dataframe
    from dask_ml.cluster import KMeans

    start = _start(folder, k)

    def fit(iterations: int) -> None:
        x = dask.dataframe.read_parquet(folder).to_dask_array(lengths=True).persist()
        KMeans(int(k), init=start, max_iter=iterations, tol=0).fit(x)

    with _cluster(workers):
        fit(1)  # which compiles its kernels
        return _cost(lambda: fit(ITERATIONS))[0]


@contextmanager
def _cluster(workers: str) -> Iterator[Any]:
    from distributed import Client

    os.environ.update(dict.fromkeys(ONE_THREAD, "1"))
    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "memory_limit": "8GB"}
    with Client(n_workers=int(workers), threads_per_worker=1, **local) as client:
        yield client


def _start(folder: str, k: str) -> Any:
    import polars as pl

    return pl.read_parquet(Path(folder, "0.parquet"), n_rows=int(k)).to_numpy(order="c")


def _cost(call: Callable[[], object]) -> tuple[float, int]:
    import psutil

    def sent() -> int:
        return psutil.net_io_counters(pernic=True)["lo"].bytes_sent

    started, before = time.perf_counter(), sent()
    call()
    return time.perf_counter() - started, sent() - before


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    print(globals()[sys.argv[1]](*sys.argv[2:]))
