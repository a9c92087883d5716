"""k-means: fixed work, default fits and `predict`."""

from collections.abc import Callable
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np

from harness import Race
from tables import Array, groups, public_numbers, sum_of_squares

ITERATIONS = 20
SEEDS = range(3)
Call = Callable[[], Any]
Started = tuple[Array, Array]

LIBRARIES = {"scikit-learn": "sklearn.cluster", "intelex": "sklearnex.cluster"}


def with_start(table: Callable[[], Array], k: int) -> Started:
    x = table()
    distinct = np.unique(x[np.random.default_rng(1).choice(len(x), min(len(x), 4 * k))], axis=0)
    return x, np.random.default_rng(2).permutation(distinct)[:k]


def lloyd(library: str, data: Started) -> Call:
    x, start = data
    kmeans = import_module(library).KMeans
    options = {"init": start, "n_init": 1, "max_iter": ITERATIONS, "tol": 0}
    return lambda: kmeans(len(start), **options).fit(x).cluster_centers_


def faiss_lloyd(data: Started) -> Call:
    import faiss

    x, start = (part.astype(np.float32) for part in data)
    every_row = {"min_points_per_centroid": 1, "max_points_per_centroid": len(x)}

    def call() -> Array:
        model = faiss.Kmeans(x.shape[1], len(start), niter=ITERATIONS, **every_row)
        model.train(x, init_centroids=start)
        return model.centroids

    return call


def superkmeans_lloyd(data: Started) -> Call:
    """It takes no starting centres, so its loss is that of another start."""
    from superkmeans import SuperKMeans

    x, k = data[0].astype(np.float32), len(data[1])
    every_row = {"sampling_fraction": 1.0, "max_points_per_cluster": len(x), "hierarchical": False}
    options = {"iters": ITERATIONS, "early_termination": False, **every_row}
    return lambda: SuperKMeans(k, x.shape[1], **options).train(x)


def fixed_work(name: str, table: Callable[[], Array], k: int, goal: float) -> Race:
    peers = {peer: partial(lloyd, library) for peer, library in LIBRARIES.items()}
    peers["faiss"] = faiss_lloyd
    if k >= 30 and name.startswith("wide"):
        peers["superkmeans"] = superkmeans_lloyd
    return Race(
        f"lloyd {name} k={k}",
        goal,
        partial(with_start, table, k),
        partial(lloyd, "covey"),
        peers,
        lambda data, centres: sum_of_squares(data[0], centres),
    )


def default_fits(library: str, k: int, x: Array) -> Call:
    kmeans = import_module(library).KMeans
    return lambda: [kmeans(k, random_state=seed).fit(x).cluster_centers_ for seed in SEEDS]


def defaults(name: str, table: Callable[[], Array], k: int) -> Race:
    return Race(
        f"default {name} k={k}",
        5,
        table,
        partial(default_fits, "covey", k),
        {peer: partial(default_fits, library, k) for peer, library in LIBRARIES.items()},
        lambda x, fits: float(np.mean([sum_of_squares(x, centres) for centres in fits])),
    )


def predict(library: str, data: Started) -> Call:
    x, centres = data
    model = import_module(library).KMeans(len(centres), init=centres, n_init=1).fit(centres)
    return lambda: model.predict(x)


def faiss_predict(data: Started) -> Call:
    import faiss

    x, centres = (part.astype(np.float32) for part in data)
    return lambda: faiss.knn(x, centres, 1)[1][:, 0]


def prediction(name: str, table: Callable[[], Array], k: int) -> Race:
    return Race(
        f"predict {name} k={k}",
        3,
        partial(with_start, table, k),
        partial(predict, "covey"),
        {"scikit-learn": partial(predict, "sklearn.cluster"), "faiss": faiss_predict},
        lambda data, labels: ((data[0] - data[1][labels]) ** 2).sum(dtype=np.float64),
    )


def generated(
    regime: str, rows: int, columns: int, k: int, dtype: str
) -> tuple[str, Callable[[], Array], int]:
    """The table has other groups than `k`, as real ones do."""
    table = partial(groups, rows, columns, max(3, 2 * k // 3), dtype)
    return f"{regime} {rows}x{columns} {dtype}", table, k


FLIGHTS = partial(public_numbers, "tables/flights.parquet", standardise=True)
LETTER = partial(public_numbers, "mssc/letter.parquet")

CASES = [
    fixed_work(*generated("narrow", 2_000_000, 2, 8, "float32"), goal=5),
    fixed_work(*generated("narrow", 1_000_000, 3, 50, "float64"), goal=5),
    fixed_work(*generated("narrow", 2_000_000, 4, 5, "float64"), goal=5),
    fixed_work(*generated("middle", 500_000, 10, 5, "float32"), goal=3),
    fixed_work(*generated("middle", 500_000, 16, 30, "float64"), goal=3),
    fixed_work(*generated("middle", 200_000, 30, 50, "float32"), goal=3),
    fixed_work(*generated("middle", 200_000, 100, 10, "float32"), goal=3),
    fixed_work(*generated("middle", 100_000, 64, 100, "float64"), goal=3),
    fixed_work(*generated("middle", 100_000, 100, 200, "float32"), goal=3),
    fixed_work("middle flights", FLIGHTS, 20, goal=3),
    fixed_work("middle letter", LETTER, 26, goal=3),
    fixed_work(*generated("wide", 50_000, 300, 30, "float32"), goal=2),
    fixed_work(*generated("wide", 30_000, 768, 256, "float32"), goal=2),
    fixed_work(*generated("wide", 50_000, 256, 1000, "float32"), goal=2),
    fixed_work(*generated("tiny", 150, 4, 3, "float64"), goal=2),
    fixed_work(*generated("tiny", 800, 10, 8, "float32"), goal=2),
    defaults(*generated("narrow", 1_000_000, 3, 10, "float64")),
    defaults(*generated("middle", 100_000, 10, 8, "float32")),
    defaults(*generated("middle", 200_000, 32, 50, "float64")),
    defaults(*generated("middle", 100_000, 100, 200, "float32")),
    defaults("middle flights", FLIGHTS, 12),
    prediction(*generated("narrow", 4_000_000, 3, 10, "float64")),
    prediction(*generated("middle", 2_000_000, 16, 50, "float32")),
    prediction(*generated("middle", 1_000_000, 64, 20, "float64")),
    prediction(*generated("middle", 1_000_000, 100, 200, "float32")),
]
