"""Matrices of distances, exact neighbours and the silhouette."""

import sys
from collections.abc import Callable
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np

from harness import Race
from tables import Array, groups, public_numbers, public_path

Call = Callable[[], Any]
Pair = tuple[Array, Array]
Search = tuple[Array, Array | None]
NEIGHBOURS = 10


def halves(rows: int, columns: int, dtype: str) -> Pair:
    x = groups(2 * rows, columns, 10, dtype)
    return x[:rows], x[rows:]


def covey_cdist(metric: str, data: Pair) -> Call:
    import covey

    return partial(covey.cdist, *data, metric)


def sklearn_cdist(metric: str, jobs: int | None, data: Pair) -> Call:
    from sklearn.metrics import pairwise_distances

    return partial(pairwise_distances, *data, metric, n_jobs=jobs)


def mean_cell(_: Any, cells: Array) -> float:
    return float(cells.mean(dtype=np.float64))


def matrix(metric: str, rows: int, columns: int, goal: float, dtype: str = "float64") -> Race:
    return Race(
        f"cdist {metric} {rows}x{columns} {dtype}",
        goal,
        partial(halves, rows, columns, dtype),
        partial(covey_cdist, metric),
        {
            "scikit-learn": partial(sklearn_cdist, metric, None),
            "scikit-learn n_jobs": partial(sklearn_cdist, metric, -1),
        },
        mean_cell,
    )


def mixed_table(name: str, rows: int) -> Any:
    import polars as pl

    return pl.read_parquet(name).drop_nulls().head(rows)


def covey_gower(rows: int, path: str) -> Call:
    import covey

    frame = mixed_table(path, rows)
    return partial(covey.cdist, frame, frame, "gower")


def gower_exp(rows: int, path: str) -> Call:
    sys.modules["numba"] = None  # which dask-ml installs, and with which gower-exp is slower
    from gower_exp import gower_matrix

    frame = mixed_table(path, rows)
    is_text = np.array([not dtype.is_numeric() for dtype in frame.dtypes])
    return partial(gower_matrix, frame.to_pandas(), cat_features=is_text)


def gower(name: str, rows: int) -> Race:
    path = partial(public_path, f"tables/{name}.parquet")
    peers = {"gower-exp": partial(gower_exp, rows)}
    return Race(
        f"cdist gower {name} {rows}", 20, path, partial(covey_gower, rows), peers, mean_cell
    )


def covey_neighbours(data: Search) -> Call:
    import covey

    return lambda: covey.neighbors(data[0], NEIGHBOURS, query=data[1]).indices


def asked(data: Search) -> tuple[Array, int]:
    """The peers count a row as its own first neighbour."""
    return (data[0], NEIGHBOURS + 1) if data[1] is None else (data[1], NEIGHBOURS)


def scipy_neighbours(data: Search) -> Call:
    from scipy.spatial import KDTree

    return lambda: KDTree(data[0]).query(*asked(data), workers=-1)[1]


def faiss_neighbours(data: Search) -> Call:
    import faiss

    (query, count), x = asked(data), data[0].astype(np.float32)
    query = query.astype(np.float32)
    return lambda: faiss.knn(query, x, count)[1]


def mean_last_distance(data: Search, indices: Array) -> float:
    gaps = asked(data)[0].astype(np.float64) - data[0][indices[:, -1]]
    return float(np.linalg.norm(gaps, axis=1).mean())


def neighbours(name: str, table: Callable[[], Array], queries: int = 0) -> Race:
    def data() -> Search:
        x = table()
        return (x[queries:], x[:queries]) if queries else (x, None)

    narrow = name.split()[0].endswith("x3")
    peers = {"SciPy": scipy_neighbours} if narrow else {"faiss": faiss_neighbours}
    label = f"neighbours {name}" + (f" queries={queries}" if queries else "")
    return Race(label, 2, data, covey_neighbours, peers, mean_last_distance)


def labelled(rows: int, columns: int, clusters: int, dtype: str) -> Pair:
    x = groups(rows, columns, clusters, dtype)
    return x, np.argmin([((x - row) ** 2).sum(axis=1) for row in x[:clusters]], axis=0)


def silhouette_score(library: str, data: Pair) -> Call:
    return partial(import_module(library).silhouette_score, *data)


def silhouette(rows: int, columns: int, clusters: int, dtype: str = "float64") -> Race:
    return Race(
        f"silhouette {rows}x{columns} {dtype} k={clusters}",
        10,
        partial(labelled, rows, columns, clusters, dtype),
        partial(silhouette_score, "covey.metrics"),
        {"scikit-learn": partial(silhouette_score, "sklearn.metrics")},
        lambda _, score: score,
    )


CASES = [
    matrix("euclidean", 6000, 20, 2),
    matrix("euclidean", 6000, 20, 2, "float32"),
    matrix("euclidean", 5000, 300, 1.5),
    matrix("manhattan", 4000, 20, 5),
    matrix("manhattan", 2000, 200, 5, "float32"),
    gower("adult", 3000),
    gower("diamonds", 4000),
    neighbours("400000x3", partial(groups, 400_000, 3, 20)),
    neighbours("400000x3", partial(groups, 400_000, 3, 20), 100_000),
    neighbours("30000x20", partial(groups, 30_000, 20, 10)),
    neighbours("60000x50 float32", partial(groups, 60_000, 50, 10, "float32"), 10_000),
    neighbours("25000x100", partial(groups, 25_000, 100, 10)),
    neighbours("letter", partial(public_numbers, "mssc/letter.parquet")),
    silhouette(20_000, 10, 8),
    silhouette(20_000, 100, 50, "float32"),
]
