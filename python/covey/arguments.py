"""Checks of scalar arguments. Each returns the value, or raises an error that names it."""

import math
from collections.abc import Collection
from numbers import Integral, Real

import numpy as np

_LARGEST_COUNT = 2**31 - 1


def count(name: str, value: object, *, least: int = 1, most: int = _LARGEST_COUNT) -> int:
    """A whole number within bounds."""
    if isinstance(value, bool) or not isinstance(value, int | Integral):
        error = ValueError if isinstance(value, float) else TypeError
        raise error(f"{name} must be a whole number, not {value!r}")
    whole = int(value)
    if not least <= whole <= most:
        bound = f"at least {least:,}" if whole < least else f"at most {most:,}"
        raise ValueError(f"{name} must be {bound}, not {whole:,}")
    return whole


def auto_count(
    name: str, value: object, *, least: int = 1, most: int = _LARGEST_COUNT
) -> int | None:
    """A whole number within bounds, or `None` for `"auto"`."""
    return None if is_auto(value) else count(name, value, least=least, most=most)


def number(
    name: str,
    value: object,
    *,
    least: float = -math.inf,
    above: float = -math.inf,
    most: float = math.inf,
) -> float:
    """A finite number within bounds; `above` is a lower bound that is itself excluded."""
    if isinstance(value, bool) or not isinstance(value, float | Real):
        raise TypeError(f"{name} must be a number, not {value!r}")
    real = float(value)
    if not math.isfinite(real):
        raise ValueError(f"{name} must be finite, not {real}")
    if real < least:
        raise ValueError(f"{name} must be at least {least:g}, not {real:g}")
    if real <= above:
        raise ValueError(f"{name} must be above {above:g}, not {real:g}")
    if real > most:
        raise ValueError(f"{name} must be at most {most:g}, not {real:g}")
    return real


def auto_number(name: str, value: object, **bounds: float) -> float | None:
    """A finite number within bounds, or `None` for `"auto"`."""
    return None if is_auto(value) else number(name, value, **bounds)


def sample_size(value: object, rows: int, n_clusters: int) -> int | None:
    """How many rows a search is to work on: all for `None`, and `None` for `"auto"`."""
    return rows if value is None else auto_count("sample_size", value, least=n_clusters)


def choice[Choice](name: str, value: Choice, options: Collection[str]) -> Choice:
    """One of a few names."""
    if not isinstance(value, str) or value not in options:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, options))}, not {value!r}")
    return value


def is_auto(value: object) -> bool:
    """Whether an argument that may also be an array or a number was left at `"auto"`."""
    return isinstance(value, str) and value == "auto"


def seed(random_state: object) -> int:
    """The seed that `random_state` stands for: itself, a generator's next draw, or fresh bits."""
    if isinstance(random_state, int | Integral):
        return count("random_state", random_state, least=0, most=2**64 - 1)
    if random_state is None:
        random_state = np.random.default_rng()
    if isinstance(random_state, np.random.Generator | np.random.RandomState):
        return int.from_bytes(random_state.bytes(8), "little")
    raise TypeError(
        f"random_state must be a whole number, None or a NumPy generator, not {random_state!r}"
    )
