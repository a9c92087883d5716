"""Agglomerative and divisive trees. The loss is the sum of the heights."""

import subprocess
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from harness import Race
from tables import Array, groups, public_numbers

Call = Callable[[], Any]


def ours(method: str, x: Array) -> Call:
    from covey import diana, linkage

    return lambda: (diana(x) if method == "diana" else linkage(x, method)).heights


def fastcluster(function: str, method: str, x: Array) -> Call:
    import fastcluster

    return lambda: getattr(fastcluster, function)(x, method)[:, 2]


def quitefastmst(algorithm: str, x: Array) -> Call:
    from quitefastmst import mst_euclid

    return lambda: mst_euclid(x, algorithm=algorithm)[0]


R_DIANA = """
input <- file("stdin", "rb")
repeat {{
  cells <- readBin(input, "double", {size})
  if (!length(cells)) break
  tree <- cluster::diana(matrix(cells, ncol = {width}, byrow = TRUE), keep.diss = FALSE)
  cat(format(tree$height, digits = 17), "\\n")
}}
"""


def r_diana(x: Array) -> Call:
    """R stays running, so that its start is not timed."""
    script = 'library(cluster); cat("ready\\n")' + R_DIANA.format(size=x.size, width=x.shape[1])
    r = subprocess.Popen(["Rscript", "-e", script], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    r.stdout.readline()

    def call() -> Array:
        r.stdin.write(x.tobytes())
        r.stdin.flush()
        return np.array(r.stdout.readline().split(), float)

    return call


def total(_: Array, heights: Array) -> float:
    return heights.sum()


def race(method: str, name: str, table: Callable[[], Array], goal: float) -> Race:
    peers = {"fastcluster": partial(fastcluster, "linkage", method)}
    if method == "diana":
        peers = {"R cluster": r_diana}
    elif method == "single":
        peers = {"quitefastmst": partial(quitefastmst, "auto")}
        if name.startswith("middle"):
            peers["quitefastmst brute"] = partial(quitefastmst, "brute")
    elif method == "ward":
        on_rows = {"fastcluster vector": partial(fastcluster, "linkage_vector", method)}
        peers = on_rows if name.startswith("narrow") else peers | on_rows
    return Race(f"tree {method} {name}", goal, table, partial(ours, method), peers, total)


def generated(method: str, rows: int, columns: int, goal: float) -> Race:
    name = f"{'narrow' if columns < 10 else 'middle'} {rows}x{columns}"
    return race(method, name, partial(groups, rows, columns, 10), goal)


def first_rows(name: str, count: int) -> Array:
    return public_numbers(name, standardise=True)[:count]


PENDIGITS = partial(public_numbers, "mssc/pendigits.parquet")

CASES = [
    generated("ward", 30_000, 3, goal=20),
    Race(
        "tree ward alone 1000000x3",
        0,
        partial(groups, 1_000_000, 3, 10),
        partial(ours, "ward"),
        {},
        total,
    ),
    race("ward", "narrow d15112", partial(public_numbers, "mssc/d15112.parquet"), goal=20),
    generated("ward", 10_000, 30, goal=5),
    race("ward", "middle pendigits", PENDIGITS, goal=5),
    generated("average", 20_000, 3, goal=3),
    generated("average", 10_000, 30, goal=3),
    generated("complete", 15_000, 10, goal=3),
    race("average", "middle pendigits", PENDIGITS, goal=3),
    generated("single", 1_000_000, 2, goal=1.5),
    generated("single", 300_000, 3, goal=1.5),
    generated("single", 100_000, 5, goal=1.5),
    generated("single", 20_000, 12, goal=2),
    generated("single", 20_000, 50, goal=2),
    race("single", "middle pendigits", PENDIGITS, goal=2),
    race("single", "real flights", partial(first_rows, "tables/flights.parquet", 100_000), goal=2),
    generated("diana", 2_000, 5, goal=100),
]
