"""PCA, classical scaling, Isomap, SPE and Sammon's mapping."""

import time
from collections.abc import Callable, Iterator
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np
from scipy.spatial.distance import pdist

from harness import Race, Survey
from tables import Array, groups, public_numbers, swiss_roll

Call = Callable[[], Any]
Table = Callable[[], Array]


def fitted(library: str, name: str, attribute: str, options: dict[str, Any], x: Array) -> Call:
    estimator = getattr(import_module(library), name)
    return lambda: getattr(estimator(**options).fit(x), attribute)


def spectrum(rows: int, columns: int, dtype: str = "float64", power: float = 0.5) -> Array:
    """Correlated columns whose components' spreads fall as a power of their rank."""
    x = np.random.default_rng(0).standard_normal((rows, columns), dtype=np.float32)
    x /= np.arange(1, columns + 1) ** power
    return (x + np.roll(x, 1, axis=1) / 2 + 3).astype(dtype)


def unexplained(x: Array, components: Array) -> float:
    centred = x - x.mean(axis=0, dtype=np.float64)
    return float(1 - ((centred @ components.T) ** 2).sum() / np.vdot(centred, centred))


def pca(name: str, table: Table, count: int) -> Race:
    def fit(library: str) -> Any:
        return partial(fitted, library, "PCA", "components_", {"n_components": count})

    peers = {
        "scikit-learn": fit("sklearn.decomposition"),
        "intelex": fit("sklearnex.decomposition"),
    }
    return Race(f"pca {name} k={count}", 2, table, fit("covey"), peers, unexplained)


def scaling(name: str, table: Table, goal: float, method: str, **options: Any) -> Race:
    """The loss is the map's variance, which is the same when the maps are."""
    ours, theirs = (
        partial(fitted, library, method, "embedding_", options)
        for library in ("covey", "sklearn.manifold")
    )
    return Race(name, goal, table, ours, {"scikit-learn": theirs}, lambda _, y: y.var(axis=0).sum())


def s_gd2(sammon: bool, x: Array) -> Call:
    from s_gd2 import mds_direct

    distances = pdist(x)
    return lambda: mds_direct(len(x), distances, 1 / distances if sammon else None, random_seed=1)


def stress(sammon: bool, x: Array, y: Array) -> float:
    given, errors = pdist(x), (pdist(x) - pdist(y)) ** 2
    return float((errors / given).sum() / given.sum() if sammon else errors.sum() / (given @ given))


def proximity(name: str, table: Table, sammon: bool) -> Race:
    method, options = ("Sammon", {}) if sammon else ("SPE", {"cutoff": None})
    ours = partial(fitted, "covey", method, "embedding_", options)
    peers = {"s_gd2": partial(s_gd2, sammon)}
    return Race(f"{method.lower()} {name}", 20, table, ours, peers, partial(stress, sammon))


def digits() -> Array:
    return np.ascontiguousarray(public_numbers("tables/digits.parquet")[:, :64])


def roll(rows: int) -> Array:
    return swiss_roll(rows)[0]


def unrolling() -> Iterator[str]:
    import covey

    for rows in (1_000, 100_000, 1_000_000):
        x, flat = swiss_roll(rows)
        for model in (covey.SPE(), covey.Isomap(n_neighbors=10)):
            started = time.perf_counter()
            coordinates = model.fit_transform(x)
            seconds = time.perf_counter() - started
            found, true = pdist(coordinates[:2000]), pdist(flat[:2000])
            found *= (found @ true) / (found @ found)
            error = np.linalg.norm(found - true) / np.linalg.norm(true)
            yield f"{model!r}, {rows:,} rows: {seconds:.3f} s, distances off by {error:.2%}"


CASES = [
    pca("tall 1000000x10", partial(groups, 1_000_000, 10, 8), 2),
    pca("tall 200000x50 float32", partial(groups, 200_000, 50, 8, "float32"), 5),
    pca("tall 100000x100", partial(spectrum, 100_000, 100), 10),
    pca("tall 50000x300", partial(spectrum, 50_000, 300), 10),
    pca("tall 20000x784 float32", partial(spectrum, 20_000, 784, "float32"), 50),
    pca("wide 500x5000", partial(spectrum, 500, 5_000), 10),
    pca("wide 2000x5000 float32", partial(spectrum, 2_000, 5_000, "float32"), 10),
    pca("wide 2000x4000 flat spectrum", partial(spectrum, 2_000, 4_000, power=0), 20),
    scaling("mds digits", digits, 20, "ClassicalMDS"),
    scaling(
        "mds 3000x10 manhattan",
        partial(groups, 3_000, 10, 8),
        20,
        "ClassicalMDS",
        metric="manhattan",
    ),
    scaling("isomap roll 3000", partial(roll, 3_000), 8, "Isomap", n_neighbors=10),
    scaling("isomap 2000x10", partial(groups, 2_000, 10, 1), 8, "Isomap", n_neighbors=10),
    proximity("1000x10", partial(groups, 1_000, 10, 8), sammon=False),
    proximity("digits", digits, sammon=False),
    proximity("digits", digits, sammon=True),
    proximity("2500x10", partial(groups, 2_500, 10, 8), sammon=True),
    Survey("unrolling", unrolling),
]
