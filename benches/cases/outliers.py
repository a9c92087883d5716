"""Outliers: speed on large tables, and how well known outliers are ranked."""

import subprocess
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from sklearn import datasets
from sklearn.metrics import roc_auc_score

from harness import Race, Survey
from tables import Array, MissingData, groups, public_numbers, public_path

Call = Callable[[], Any]
Labelled = tuple[Array, Array]
SEEDS = range(5)


def covey_scores(data: Labelled, seed: int = 0, method: str = "auto") -> Call:
    from covey import outliers

    return lambda: outliers(data[0], method=method, random_state=seed)["score"].to_numpy()


def isolation_forest(data: Labelled, seed: int = 0, jobs: int = 1) -> Call:
    from joblib import parallel_config
    from sklearn.ensemble import IsolationForest

    def call() -> Array:
        # Scoring takes its threads from here, not from the forest's n_jobs.
        with parallel_config("threading", n_jobs=jobs):
            return -IsolationForest(random_state=seed).fit(data[0]).score_samples(data[0])

    return call


def area_missed(data: Labelled, scores: Array) -> float:
    return 1 - roc_auc_score(data[1], scores)


def planted(rows: int, columns: int) -> Labelled:
    """Groups, in which 1% of the rows have a third of their cells displaced."""
    random, x = np.random.default_rng(1), groups(rows, columns, 8)
    is_outlier = random.random(rows) < 0.01
    shape = (is_outlier.sum(), columns)
    displaced = random.permuted(np.broadcast_to(np.arange(columns) % 3 == 0, shape), axis=1)
    x[is_outlier] += displaced * random.normal(0, 3 * x.std(axis=0), shape)
    return x, is_outlier


def with_codes(rows: int, columns: int) -> Labelled:
    """A quarter of the columns are cut into categories, which the forest gets as codes."""
    x, is_outlier = planted(rows, columns)
    for column in x.T[-columns // 4 :]:
        column[:] = np.digitize(column, np.quantile(column, [0.4, 0.7, 0.9, 0.98]))
    return x, is_outlier


def covey_mixed(data: Labelled) -> Call:
    import polars as pl

    frame = pl.DataFrame(data[0])
    coded = pl.col(frame.columns[-frame.width // 4 :])
    return covey_scores((frame.with_columns(coded.cast(int).cast(str) + "th kind"), data[1]))


def race(rows: int, columns: int, mixed: bool = False) -> Race:
    peers = {f"IsolationForest n_jobs={n}": partial(isolation_forest, jobs=n) for n in (1, -1)}
    table, ours = (with_codes, covey_mixed) if mixed else (planted, covey_scores)
    name = f"outliers {rows}x{columns}" + " mixed frame" * mixed
    return Race(name, 5, partial(table, rows, columns), ours, peers, area_missed)


def thinned(x: Array, is_outlier: Array, count: int) -> Labelled:
    """Only `count` rows of the outlying class, which is how the ODDS tables were made."""
    dropped = np.random.default_rng(0).permutation(np.flatnonzero(is_outlier))[count:]
    return np.delete(x, dropped, axis=0), np.delete(is_outlier, dropped)


def from_mlbench(name: str, label: str) -> tuple[Array, Array]:
    """The features and classes of a table in R's package `mlbench`."""
    script = (
        f'data({name}, package = "mlbench"); x <- data.matrix(subset({name}, select = -{label}))\n'
        f'write.table(data.frame(x, {name}${label}), sep = ",", quote = FALSE, col.names = FALSE)'
    )
    try:
        done = subprocess.run(["Rscript", "-e", script], capture_output=True, text=True, check=True)
    except OSError, subprocess.CalledProcessError:
        raise MissingData("it needs R and its package mlbench (r-cran-mlbench)") from None
    cells = np.array([line.split(",") for line in done.stdout.splitlines()])
    return cells[:, 1:-1].astype(float), cells[:, -1]


def labelled_tables() -> Iterator[tuple[str, Labelled]]:
    for name in ("cardio", "thyroid"):
        x = public_numbers(f"tables/outliers_{name}.parquet")
        yield name, (x[:, :-1], x[:, -1] == 1)
    x = np.genfromtxt(public_path("messy/breast-cancer-wisconsin.data"), delimiter=",")
    x = x[~np.isnan(x).any(axis=1)]
    yield "breast cancer", (x[:, 1:-1], x[:, -1] == 4)
    x = np.loadtxt(public_path("messy/seeds_dataset.txt"))
    yield "seeds", thinned(x[:, :-1], x[:, -1] == 2, 7)
    x = np.loadtxt(public_path("messy/winequality-red.csv"), delimiter=";", skiprows=1)
    yield "red wine", (x[:, :-1], x[:, -1] == 3)
    for name, outlying, count in (("wine", 0, 10), ("breast_cancer", 0, 21), ("digits", 0, 45)):
        x, classes = getattr(datasets, f"load_{name}")(return_X_y=True)
        yield f"scikit-learn's {name}", thinned(x, classes == outlying, count)
    for name, label, outlying in (
        ("Glass", "Type", ["6"]),
        ("Ionosphere", "Class", ["bad"]),
        ("PimaIndiansDiabetes", "diabetes", ["pos"]),
        ("Satellite", "classes", ["cotton crop", "damp grey soil", "vegetation stubble"]),
    ):
        x, classes = from_mlbench(name, label)
        yield name, (x, np.isin(classes, outlying))
    yield "Satellite's cotton", thinned(x, classes == "cotton crop", 71)
    x, classes = from_mlbench("Shuttle", "Class")
    yield "Shuttle", (x[classes != "High"], classes[classes != "High"] != "Rad.Flow")


def ranking() -> Iterator[str]:
    areas = {}
    for name, data in labelled_tables():
        areas[name] = [
            np.mean([1 - area_missed(data, scorer(data, seed)()) for seed in SEEDS])
            for scorer in (covey_scores, isolation_forest)
        ]
        yield f"{name}: covey {areas[name][0]:.3f}, IsolationForest {areas[name][1]:.3f}"
    for names in (list(areas)[:2], list(areas)):
        ours, theirs = np.mean([areas[name] for name in names], axis=0)
        verdict = " SHORT" * bool(ours - theirs < 0.01)
        yield (
            f"mean of the first {len(names)}: covey {ours:.3f}, IsolationForest {theirs:.3f}, "
            f"{ours - theirs:+.3f} (goal +0.01){verdict}"
        )


CASES = [
    race(100_000, 6),
    race(100_000, 30),
    race(200_000, 100),
    race(1_000_000, 10),
    race(300_000, 16, mixed=True),
    Survey("outliers AUC", ranking),
]
