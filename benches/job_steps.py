"""The programs that the job's cases run, each as a process: `job_steps.py STEP ARGUMENTS…`.

Each prints its result last. Times and peaks include starting Python and importing libraries.
"""

import re
import sys
import time
from pathlib import Path


def table(path: str, rows: str, columns: str, groups_in_it: str) -> str:
    import polars as pl

    from tables import groups

    frame = pl.DataFrame(groups(int(rows), int(columns), int(groups_in_it)))
    frame.write_csv(path) if path.endswith(".csv") else frame.write_parquet(path)
    return "done"


def covey(path: str, out: str, k: str, *flags: str) -> int:
    from covey.cli import main

    if main(["cluster", path, "-k", k, "-o", out, *flags]):
        raise SystemExit(1)
    return _peak_bytes()


def script(path: str, out: str, k: str) -> int:
    import polars as pl
    from sklearn.cluster import KMeans
    from sklearn.preprocessing import StandardScaler

    frame = pl.read_parquet(path)
    x = StandardScaler().fit_transform(frame.to_numpy())
    frame.with_columns(cluster=KMeans(int(k), random_state=0).fit(x).labels_).write_parquet(out)
    return _peak_bytes()


def loss(out: str) -> float:
    """The SSE of the written labels, on the standardised columns."""
    import polars as pl

    features = pl.exclude("cluster", "distance")
    within = (features - features.mean().over("cluster")) / features.std(ddof=0)
    return sum(pl.read_parquet(out).select((within**2).sum()).row(0))


def reading(path: str, library: str) -> float:
    import polars as pl

    from covey import read

    return min(_seconds(lambda: (read if library == "covey" else pl.read_csv)(path)) for _ in "123")


def choosing(path: str) -> str:
    """The seconds with k chosen, those with the same k given, and that k."""
    from covey import cluster

    k = cluster(path).n_clusters
    return f"{_seconds(lambda: cluster(path))} {_seconds(lambda: cluster(path, k))} {k}"


def true_k(sets: str) -> int:
    from covey import cluster
    from tables import touching_clusters

    drawn = map(touching_clusters, range(int(sets)))
    return sum(cluster(x, method="kmeans").n_clusters == k for x, k in drawn)


def _seconds(call) -> float:
    started = time.perf_counter()
    call()
    return time.perf_counter() - started


def _peak_bytes() -> int:
    return 1024 * int(re.findall(r"VmHWM:\s+(\d+)", Path("/proc/self/status").read_text())[0])


if __name__ == "__main__":
    print(globals()[sys.argv[1]](*sys.argv[2:]))
