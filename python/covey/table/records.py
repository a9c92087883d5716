"""JSON files: an array of objects, or an object on each line."""

import io
import json
import re
from contextlib import suppress

import numpy as np
import polars as pl

_DEEPEST = 32
_STEPS = bytes.maketrans(b"[{]}", b"\x01\x01\xff\xff")
_NOT_BRACKETS = bytes(set(range(256)) - set(b"[{]}"))
_STRING = re.compile(rb'"(?:[^"\\\n]|\\.)*+"')


def read_json(text: bytes) -> pl.DataFrame:
    """A row for each object."""
    # Polars would overflow its stack. Strings may hold brackets too, but are slow to leave out.
    if _depth(text) > _DEEPEST and _depth(_STRING.sub(b"", text)) > _DEEPEST:
        raise ValueError(f"its values are nested more than {_DEEPEST} deep, or are not closed")
    is_array = text.lstrip().startswith(b"[")
    with suppress(pl.exceptions.PolarsError):
        reader = pl.read_json if is_array else pl.read_ndjson
        return reader(io.BytesIO(text), infer_schema_length=None)
    # Python's parser is slow, but it reads the NaN that Python writes, and says where it fails.
    rows = []
    for number, line in enumerate([text] if is_array else text.splitlines(), 1):
        try:
            found = json.loads(line) if is_array else [json.loads(line or "null")]
        except json.JSONDecodeError as error:
            raise ValueError(f"line {number + error.lineno - 1} is not JSON: {error.msg}") from None
        rows += [row for row in found if row is not None]
    if not all(isinstance(row, dict) for row in rows):
        raise ValueError("each row must be a JSON object")
    return pl.DataFrame(rows, infer_schema_length=None, strict=False).fill_nan(None)


def _depth(text: bytes) -> int:
    levels = np.frombuffer(text.translate(_STEPS, _NOT_BRACKETS), np.int8).cumsum(dtype=np.int32)
    return int((levels - np.minimum.accumulate(levels).clip(max=0)).max(initial=0))
