"""The genetic search: against restarted k-means, and against the best values known."""

import csv
import time
from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import Any

import numpy as np

from harness import Race, Survey
from tables import Array, groups, public_numbers, public_path, sum_of_squares


def genetic(k: int, x: Array) -> Callable[[], Any]:
    from covey import GeneticKMeans

    return lambda: GeneticKMeans(k).fit(x).cluster_centers_


def restarted(k: int, x: Array) -> Callable[[], Any]:
    from sklearn.cluster import KMeans

    return lambda: KMeans(k, n_init=100, random_state=0).fit(x).cluster_centers_


def race(name: str, table: Callable[[], Array], k: int) -> Race:
    peers = {"scikit-learn": partial(restarted, k)}
    return Race(f"genetic {name} k={k}", 2, table, partial(genetic, k), peers, sum_of_squares)


@cache
def instance(name: str) -> Array:
    return public_numbers(f"mssc/{name}.parquet")


def excesses(kind: str, seeds: int) -> Iterator[tuple[dict[str, str], Array, float]]:
    """For each known value of a kind: its row, each seed's relative excess, and a fit's seconds."""
    from covey import GeneticKMeans

    with public_path("mssc/best_known.csv").open() as file:
        rows = [row for row in csv.DictReader(file) if row["kind"] == kind]
    for row in rows:
        x, started = instance(row["dataset"]), time.perf_counter()
        fits = [GeneticKMeans(int(row["k"]), random_state=seed).fit(x) for seed in range(seeds)]
        seconds = (time.perf_counter() - started) / seeds
        costs = np.array([sum_of_squares(x, fit.cluster_centers_) for fit in fits])
        yield row, costs / float(row["value"]) - 1, seconds


def optima(seeds: int = 20) -> Iterator[str]:
    results = list(excesses("optimum", seeds))
    for row, excess, _ in results:
        if excess.max() > 1e-5:
            yield f"{row['dataset']} k={row['k']} missed by up to {excess.max():.4%}"
    reached = sum(int((excess <= 1e-5).sum()) for _, excess, _ in results)
    slowest = max(seconds for *_, seconds in results)
    yield f"{reached} of {len(results)} x {seeds} fits reach the optimum; slowest {slowest:.2f} s"


def hg_means(seeds: int = 3) -> Iterator[str]:
    results = list(excesses("hg-means", seeds))
    for row, excess, seconds in results:
        name = f"{row['dataset']} k={row['k']}"
        yield f"{name}: {excess.mean():+.3%} in {seconds:.2f} s (HG-means {row['seconds']} s)"
    every = np.concatenate([excess for _, excess, _ in results])
    yield f"mean excess {every.mean():+.3%}, largest {every.max():+.3%}"


CASES = [
    Survey("genetic optima", optima),
    Survey("genetic hg-means", hg_means),
    race("u1060", partial(instance, "u1060"), 20),
    race("pcb3038", partial(instance, "pcb3038"), 100),
    race("pendigits", partial(instance, "pendigits"), 10),
    race("letter", partial(instance, "letter"), 26),
    race("1000x100", partial(groups, 1000, 100, 8), 10),
    race("2000x10", partial(groups, 2000, 10, 5), 3),
    race("diamonds", partial(public_numbers, "tables/diamonds.parquet", standardise=True), 12),
    race("250000x5", partial(groups, 250_000, 5, 12, "float32"), 8),
]
