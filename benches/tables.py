"""Tables for the benchmarks: generated ones, and public ones from `COVEY_TEST_DATA`."""

import os
import subprocess
import sys
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


class MissingData(Exception):
    """A case needs a public table that is not at hand."""


def groups(rows: int, columns: int, count: int, dtype: str = "float64", seed: int = 0) -> Array:
    """Overlapping, unequal, rotated Gaussian groups, in random order."""
    random = np.random.default_rng(seed)
    # Neighbouring centres lie a few standard deviations apart, in any number of columns.
    spread = 2.0 * count ** (1 / columns) / columns**0.35
    membership = random.choice(count, rows, p=random.dirichlet(np.full(count, 2.0)))
    x = random.standard_normal((rows, columns), dtype=np.float32).astype(dtype, copy=False)
    rotations = [np.linalg.qr(random.normal(size=(columns, columns)))[0] for _ in range(8)]
    for group in range(count):
        shape = random.uniform(0.4, 1.6, (columns, 1)) * rotations[group % len(rotations)]
        members = np.flatnonzero(membership == group)
        x[members] = x[members] @ shape.astype(dtype) + random.normal(0, spread, columns)
    return x


def touching_clusters(seed: int) -> tuple[Array, int]:
    """3 to 40 round clusters of unequal size, 4 to 5 deviations from the next; and how many."""
    random = np.random.default_rng(seed)
    k, columns = int(random.integers(3, 41)), random.choice([2, 3, 5, 10, 20])
    gap, centres = random.uniform(4, 5), np.zeros((1, columns))
    while len(centres) < k:
        step = random.normal(size=columns)
        centre = random.choice(centres) + gap * step / np.linalg.norm(step)
        if np.linalg.norm(centres - centre, axis=1).min() > 0.999 * gap:
            centres = np.vstack([centres, centre])
    sizes = (random.choice([100, 300, 1000]) * random.uniform(0.5, 1.5, k)).astype(int)
    return np.repeat(centres, sizes, axis=0) + random.normal(size=(sizes.sum(), columns)), k


def public_path(name: str) -> Path:
    """The file of a public table, such as `tables/diamonds.parquet`."""
    folder = os.environ.get("COVEY_TEST_DATA")
    if not folder or not Path(folder, name).exists():
        raise MissingData(f"COVEY_TEST_DATA must name a folder that holds {name}")
    return Path(folder, name)


def public_numbers(name: str, standardise: bool = False) -> Array:
    """The complete rows of a Parquet table's numeric columns."""
    # In another process: contenders are forked from this one, and polars can hang after a fork.
    script = (
        "import sys, numpy, polars as pl, polars.selectors as cs\n"
        "x = pl.read_parquet(sys.argv[1]).select(cs.numeric().cast(float)).drop_nulls()\n"
        "numpy.save(sys.stdout.buffer, x.to_numpy(order='c'))"
    )
    command = [sys.executable, "-c", script, str(public_path(name))]
    x = np.load(BytesIO(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout))
    if standardise:
        x = np.ascontiguousarray(x[:, x.std(axis=0) > 0])
        x = (x - x.mean(axis=0)) / x.std(axis=0)
    return x


def sum_of_squares(x: Array, centres: Array) -> float:
    """The sum of squared distances to the nearest centres, in `float64` and without covey."""
    middle = centres.mean(axis=0, dtype=np.float64)
    centres = centres - middle
    total = 0.0
    for start in range(0, len(x), 4096):
        block = x[start : start + 4096] - middle
        nearest = ((centres**2).sum(axis=1) - 2 * block @ centres.T).argmin(axis=1)
        total += float(((block - centres[nearest]) ** 2).sum())
    return total


def swiss_roll(rows: int, seed: int = 0) -> tuple[Array, Array]:
    """A rolled-up sheet, and its true flat coordinates."""
    from sklearn.datasets import make_swiss_roll

    x, turn = make_swiss_roll(rows, random_state=seed)
    return x, np.column_stack([(turn * np.sqrt(1 + turn**2) + np.arcsinh(turn)) / 2, x[:, 1]])
