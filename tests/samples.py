"""Seeded tables and naive references that many tests share."""

from pathlib import Path

import numpy as np
import polars as pl
from hypothesis import strategies as st


def blobs(rows=240, columns=4, groups=3, spread=6.0, seed=0):
    """Gaussian groups of unequal size."""
    random = np.random.default_rng(seed)
    shares = np.arange(1, groups + 1) + groups / 2
    membership = random.choice(groups, rows, p=shares / shares.sum())
    centres = random.normal(0, spread, (groups, columns))
    return centres[membership] + random.normal(size=(rows, columns))


@st.composite
def tables(draw, most_rows=150):
    """Tables of many shapes and both float types; the coarse ones have ties and duplicates."""
    rows = draw(st.integers(2, most_rows))
    columns = draw(st.sampled_from([1, 2, 3, 5, 8, 17, 24, 41]))
    x = blobs(
        rows, columns, spread=draw(st.sampled_from([0, 3, 1e3])), seed=draw(st.integers(0, 99))
    )
    x = x.round() if draw(st.booleans()) else x
    return x.astype(draw(st.sampled_from([np.float32, np.float64])))


def squared_distances(a, b):
    return ((np.float64(a)[:, None] - np.float64(b)[None]) ** 2).sum(axis=2)


def swiss_roll(rows, seed=0):
    """A rolled-up sheet, and its true flat coordinates."""
    random = np.random.default_rng(seed)
    turn, height = random.uniform(1.5 * np.pi, 4.5 * np.pi, rows), random.uniform(0, 21, rows)
    along = (turn * np.sqrt(1 + turn**2) + np.arcsinh(turn)) / 2
    rolled = np.column_stack([turn * np.cos(turn), height, turn * np.sin(turn)])
    return rolled, np.column_stack([along, height])


def bills():
    """The length and depth of the penguins' bills."""
    path = Path(__file__).parent.parent / "docs" / "penguins.csv"
    return pl.read_csv(path, null_values="NA").select("^bill.*$").drop_nulls().to_numpy()
