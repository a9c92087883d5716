"""A sample of a table's rows that their content alone decides, in memory of a fixed size."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import polars as pl
from numpy.typing import NDArray

from covey import settings
from covey.table.parts import Parts

Hashes = NDArray[np.uint64]

_BUCKET_BITS = 14
_SHIFT = np.uint64(64 - _BUCKET_BITS)


def draw(parts: Parts, names: Sequence[str], size: int) -> pl.DataFrame:
    """The named columns of about `size` rows: those with the lowest hashes."""
    cut = np.uint64(2**64 * size // parts.height)
    buckets, frames = np.zeros(2**_BUCKET_BITS, np.int64), []
    taken = 0
    for counts, frame in parts.each(names, partial(_below, cut)):
        buckets += counts
        taken += frame.height
        frames += [frame] * (taken <= 2 * size)
    # Copies of a row are taken or left together, which would distort a table that has many.
    even = parts.height / len(buckets)
    many = max(min(parts.height / 1000, size / 20), 8 * even**0.5)
    if buckets.max() > even + many or taken > 2 * size:
        return _evenly(parts, names, size, buckets)
    return pl.concat(frames, rechunk=True)


def _hashes(frame: pl.DataFrame) -> Hashes:
    return frame.hash_rows().to_numpy()


def _below(cut: np.uint64, _: int, frame: pl.DataFrame) -> tuple[NDArray[np.int32], pl.DataFrame]:
    hashes = _hashes(frame)
    counts = np.bincount((hashes >> _SHIFT).view(np.int64), minlength=2**_BUCKET_BITS)
    return counts.astype(np.int32), detached(frame[np.flatnonzero(hashes < cut)])


def detached(rows: pl.DataFrame) -> pl.DataFrame:
    """A true copy: picked text still points into its part's buffers, and would keep them alive."""
    return rows.with_columns(pl.col(pl.String) + "")


def _evenly(
    parts: Parts, names: Sequence[str], size: int, buckets: NDArray[np.int64]
) -> pl.DataFrame:
    """The rows at even steps in the order of their hashes, found for a range of them at a time."""
    ends = buckets.cumsum()
    ranks = np.arange(size) * parts.height // size
    rounds = (ends - 1).clip(0) // max(settings.memory_budget() // 64, 2**21)
    picked = []
    for current in np.unique(rounds):
        first, last = np.flatnonzero(rounds == current)[[0, -1]]
        before = ends[first] - buckets[first]
        found = list(parts.each(names, partial(_counted_between, int(first), int(last))))
        hashes, counts = (np.concatenate(arrays) for arrays in zip(*found, strict=True))
        order = hashes.argsort()
        within = ranks[(ranks >= before) & (ranks < ends[last])] - before
        picked.append(hashes[order[counts[order].cumsum().searchsorted(within, "right")]])
    wanted = np.concatenate(picked)
    known, frames = np.empty(0, np.uint64), []
    for hashes, frame in parts.each(names, partial(_one_of_each, np.unique(wanted))):
        is_new = ~np.isin(hashes, known)
        known = np.append(known, hashes[is_new])
        frames.append(frame.filter(is_new))
    order = known.argsort()
    places: NDArray[np.intp] = order[known[order].searchsorted(wanted)]
    return pl.concat(frames, rechunk=True)[places]


def _counted_between(
    first: int, last: int, _: int, frame: pl.DataFrame
) -> tuple[Hashes, NDArray[np.intp]]:
    hashes = _hashes(frame)
    buckets = hashes >> _SHIFT
    return np.unique(hashes[(buckets >= first) & (buckets <= last)], return_counts=True)


def _one_of_each(wanted: Hashes, _: int, frame: pl.DataFrame) -> tuple[Hashes, pl.DataFrame]:
    hashes = pl.Series(_hashes(frame))
    rows = (hashes.is_in(pl.Series(wanted).implode()) & hashes.is_first_distinct()).arg_true()
    return hashes[rows].to_numpy(), detached(frame[rows])
