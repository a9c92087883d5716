"""Weka's ARFF files."""

import re

import arff
import polars as pl

# Weka reads `integer` as any number, where the library would cut off decimals and refuse dates.
_ATTRIBUTE = r"""(?im)^\s*(@attribute)\s+('(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|[^\s{]+)\s*"""
_TYPES = {r"integer\b.*": "numeric", r"date\b.*": "string", r"(?=\{)": ""}


def read_arff(text: str) -> pl.DataFrame:
    """The data under the declared names. Nominal numbers become an `Enum`, and stay categories."""
    for declared, read_as in _TYPES.items():
        text = re.sub(_ATTRIBUTE + declared, rf"\1 \2 {read_as}", text)
    try:
        content = arff.loads(re.sub(r"(?im)^\s*(@relation)\s.*", r"\1 table", text))
    except arff.ArffException as error:
        raise ValueError(f"it is not valid ARFF: {error}") from None
    columns = {}
    for i, (name, kind) in enumerate(content["attributes"]):
        values = [row[i] for row in content["data"]]
        column = pl.Series(values, dtype=pl.Float64 if kind in ("NUMERIC", "REAL") else pl.String)
        if isinstance(kind, list) and column.cast(pl.Float64, strict=False).count():
            column = column.cast(pl.Enum(list(dict.fromkeys(kind))))
        columns[name] = column
    return pl.DataFrame(columns)
