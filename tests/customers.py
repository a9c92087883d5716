"""Tables with known groups, for the tests of the job and the command."""

import numpy as np
import polars as pl


def customers(rows=900, seed=0):
    """Three segments, told in the column `segment`, among keys, text, gaps and noise."""
    random = np.random.default_rng(seed)
    segment = random.choice(3, rows, p=[0.5, 0.3, 0.2])
    favourite = np.where(random.random(rows) < 0.85, segment, random.integers(0, 3, rows))
    age = random.normal(np.array([25, 45, 65])[segment], 3).round()
    return pl.DataFrame(
        {
            "customer": [f"{i:05}" for i in range(rows)],
            "age": pl.Series(np.where(random.random(rows) < 0.02, np.nan, age), nan_to_null=True),
            "spend": random.normal(np.array([200, 900, 400])[segment], 40).round(2),
            "visits": random.normal(np.array([30, 12, 8])[segment], 2).round().astype(int),
            "plan": np.array(["basic", "gold", "silver"])[favourite],
            "region": random.choice(["north", "south", "east", "west"], rows),
            "comment": [f"called about order {n} again" for n in random.permutation(rows)],
            "segment": np.array(["young", "rich", "old"])[segment],
        }
    )


def touching(k, columns, seed, rows_each=80, gap=4.5):
    """Round clusters of unit spread, each `gap` from its nearest neighbour."""
    random = np.random.default_rng(seed)
    centres = np.zeros((1, columns))
    while len(centres) < k:
        step = random.normal(size=columns)
        centre = random.choice(centres) + gap * step / np.linalg.norm(step)
        if np.linalg.norm(centres - centre, axis=1).min() > 0.999 * gap:
            centres = np.vstack([centres, centre])
    return np.repeat(centres, rows_each, axis=0) + random.normal(size=(k * rows_each, columns))
