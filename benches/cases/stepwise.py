"""Stepwise regression, beside R's `leaps`."""

import subprocess
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from harness import Race
from tables import Array, groups

Call = Callable[[], Any]
Problem = tuple[Array, Array]
CHOSEN = 20

R_LEAPS = """
library(leaps)
input <- file("stdin", "rb")
x <- matrix(readBin(input, "double", {size}), ncol = {width}, byrow = TRUE)
y <- readBin(input, "double", nrow(x))
cat("ready\\n")
while (length(readBin(input, "raw"))) {{
  fit <- regsubsets(x, y, nvmax = {chosen}, method = "{direction}")
  cat(which(summary(fit)$which[{chosen}, -1]) - 1, "\\n")
}}
"""


def problem(rows: int, columns: int) -> Problem:
    """Correlated columns, of which 30 bear on the response."""
    random, x = np.random.default_rng(1), groups(rows, columns, 8)
    slopes = random.permutation(np.append(random.uniform(0.2, 2, 30), np.zeros(columns - 30)))
    return x, np.einsum("ij,j->i", x, slopes) + random.normal(0, 5, rows)


def covey_steps(direction: str, data: Problem) -> Call:
    from covey import StepwiseRegression

    model = StepwiseRegression(direction=direction, max_features=CHOSEN)
    return lambda: model.fit(*data).get_support(indices=True)


def r_leaps(direction: str, data: Problem) -> Call:
    """R stays running and holds the table, so that neither its start nor the transfer is timed."""
    x, y = data
    script = R_LEAPS.format(size=x.size, width=x.shape[1], chosen=CHOSEN, direction=direction)
    r = subprocess.Popen(["Rscript", "-e", script], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    r.stdin.write(x.tobytes() + y.tobytes())
    r.stdin.flush()
    r.stdout.readline()

    def call() -> Array:
        r.stdin.write(b"\n")
        r.stdin.flush()
        return np.array(r.stdout.readline().split(), int)

    return call


def squared_error(data: Problem, chosen: Array) -> float:
    x, y = data
    return np.linalg.lstsq(np.column_stack([np.ones(len(x)), x[:, chosen]]), y)[1][0]


def race(direction: str, rows: int, columns: int) -> Race:
    return Race(
        f"stepwise {direction} {rows}x{columns}",
        20,
        partial(problem, rows, columns),
        partial(covey_steps, direction),
        {"R leaps": partial(r_leaps, direction)},
        squared_error,
    )


CASES = [
    race("forward", 100_000, 100),
    race("backward", 100_000, 100),
    race("forward", 300_000, 40),
]
