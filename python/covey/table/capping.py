"""Telling a few mistyped values from a long tail or a small, real segment."""

import numpy as np

from covey.table.features import Floats

_FEWEST_VALUES = 10


def find_limits(ordered: Floats) -> tuple[tuple[float, float], tuple[float, float]]:
    """The edges of the `ordered` values without the isolated ones, and the fences around those.

    Values are isolated if they lie farther from the rest than the rest reach from end to end,
    and are too few to be a segment: two at most, or up to 0.25% if they are scattered as well.
    """
    count = len(ordered)
    if count < _FEWEST_VALUES:
        above = below = 0
    else:
        above, below = _isolated(ordered), _isolated(-ordered[::-1])
    low, high = float(ordered[below]), float(ordered[count - 1 - above])
    reach = _margin(count) * (high - low)
    # A fence must keep out what was found isolated.
    lower = max(low - reach, (low + ordered[below - 1]) / 2) if below else low - reach
    upper = min(high + reach, (high + ordered[-above]) / 2) if above else high + reach
    return (low, high), (float(lower), float(upper))


def _isolated(ordered: Floats) -> int:
    """How many of the greatest values are isolated."""
    count = len(ordered)
    together = max(min(2, count // 30), 1, count // 5000)
    scattered = max(min(4, count // 20), together, count // 400)
    sizes = np.arange(1, scattered + 1)
    first, edge = ordered[-sizes], ordered[-sizes - 1]
    reach = edge - ordered[scattered]
    apart = first - edge > _margin(count) * reach
    loose = (ordered[-1] - first > reach) & (reach > 0)
    return int(sizes[apart & ((sizes <= together) | loose)].max(initial=0))


def _margin(count: int) -> float:
    """Few values say little about how far they reach."""
    return 1 + 60 / count
