"""k-medoids: from a matrix, from rows, on large tables, and against proven optima."""

import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from scipy.sparse.csgraph import shortest_path
from scipy.spatial.distance import cdist

from harness import Race, Survey
from tables import Array, groups, public_numbers, public_path

Call = Callable[[], Any]
SEEDS = range(3)


def covey_fits(k: int, metric: str, seeds: range, x: Array) -> Call:
    import covey

    model = partial(covey.KMedoids, k, metric=metric)
    return lambda: [model(random_state=seed).fit(x).medoid_indices_ for seed in seeds]


def fasterpam(k: int, metric: str, threads: int, x: Array) -> Call:
    import kmedoids
    from sklearn.metrics import pairwise_distances

    def fit(seed: int) -> Array:
        matrix = x if metric == "precomputed" else pairwise_distances(x)
        return kmedoids.fasterpam(matrix.T, k, random_state=seed, n_cpu=threads).medoids

    return lambda: [fit(seed) for seed in SEEDS]


def one_batch(k: int, x: Array) -> Call:
    from onebatch import OneBatchPAM

    return lambda: [OneBatchPAM(k, random_state=0, n_jobs=-1).fit(x).medoid_indices_]


def mean_cost(metric: str, x: Array, fits: list[Array]) -> float:
    lines = (x[rows] if metric == "precomputed" else cdist(x[rows], x) for rows in fits)
    return float(np.mean([cells.min(axis=0).sum() for cells in lines]))


def exact(source: str, name: str, table: Callable[[], Array], k: int) -> Race:
    metric = "precomputed" if source == "matrix" else "euclidean"
    return Race(
        f"medoids {source} {name} k={k}",
        3 if source == "matrix" else 4,
        (lambda: cdist(*[table()] * 2)) if source == "matrix" else table,
        partial(covey_fits, k, metric, SEEDS),
        {f"fasterpam n_cpu={count}": partial(fasterpam, k, metric, count) for count in (1, -1)},
        partial(mean_cost, metric),
    )


def large(name: str, table: Callable[[], Array], k: int) -> Race:
    return Race(
        f"medoids large {name} k={k}",
        2,
        table,
        partial(covey_fits, k, "euclidean", range(1)),
        {"OneBatchPAM": partial(one_batch, k)},
        partial(mean_cost, "euclidean"),
    )


def p_median(name: str) -> tuple[Array, int]:
    """An OR-Library instance: its shortest paths, and the number of medians."""
    (size, _, count), *edges = np.loadtxt(public_path(f"pmedian/{name}.txt"), dtype=int)
    graph = np.zeros((size, size))
    for a, b, length in edges:  # of repeated edges, the last counts
        graph[a - 1, b - 1] = graph[b - 1, a - 1] = length
    return shortest_path(graph), int(count)


def proven_optima() -> Iterator[str]:
    optima = dict(np.loadtxt(public_path("pmedian/pmedopt.txt"), dtype=str, skiprows=1))
    excesses, seconds = [], 0.0
    for name in list(optima)[::2]:
        matrix, k = p_median(name)
        started = time.perf_counter()
        fits = covey_fits(k, "precomputed", range(5), matrix)()
        seconds += time.perf_counter() - started
        excesses += [matrix[rows].min(axis=0).sum() / int(optima[name]) - 1 for rows in fits]
    yield (
        f"{excesses.count(0)} of {len(excesses)} fits reach the optimum (goal 95%), the worst is "
        f"{max(excesses):.3%} above (goal 0.1%), {seconds / len(excesses) * 1e3:.0f} ms a fit"
    )


def letters() -> Array:
    return public_numbers("mssc/letter.parquet")[:6000]


CASES = [
    exact("matrix", "2500x10", partial(groups, 2500, 10, 20), 10),
    exact("matrix", "5000x3", partial(groups, 5000, 3, 20), 30),
    exact("matrix", "letter 6000", letters, 100),
    exact("matrix", "10000x20", partial(groups, 10_000, 20, 20), 5),
    exact("rows", "4000x5", partial(groups, 4000, 5, 20), 50),
    exact("rows", "8000x20", partial(groups, 8000, 20, 20), 10),
    exact("rows", "6000x100", partial(groups, 6000, 100, 20), 20),
    large("100000x50", partial(groups, 100_000, 50, 20), 50),
    large("200000x8", partial(groups, 200_000, 8, 20), 10),
    Survey("medoids p-median", proven_optima),
]
