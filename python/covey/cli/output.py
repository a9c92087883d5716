"""What a command prints, and the checks on its output files."""

import argparse
import errno
import json
import math
import os
import sys
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TextIO

if TYPE_CHECKING:
    import polars as pl

    from covey.table.source import Source


def check_targets(args: argparse.Namespace, *others: str | None) -> None:
    """Before the work starts, refuse outputs that could not be written or would destroy a file.

    `others` are the command's output files besides `-o`, which alone may replace the input.
    """
    from covey.table.writing import output_format

    table = getattr(args, "output", None)
    if table is not None:
        output_format(table)
    if table == "-" and getattr(args, "json", False):
        raise ValueError("--json and -o - both need standard output; write the table to a file")
    if plot := getattr(args, "plot", None):
        from covey.plot.canvas import picture_format

        picture_format(plot)
    if "-" in others:
        raise ValueError("only the table can go to standard output; name a file")
    saved = getattr(args, "saved", None)
    replaces_model = saved is not None and saved == getattr(args, "model", None)
    taken = {Path(saved).expanduser().resolve()} if saved and not replaces_model else set()
    for name in (table, *others):
        if name is None or name == "-":
            continue
        path = Path(name).expanduser().resolve()
        if path.is_dir() or not path.parent.is_dir():
            code = errno.EISDIR if path.is_dir() else errno.ENOENT
            raise OSError(code, os.strerror(code), name)
        is_input = path == Path(args.file).expanduser().resolve()
        # Writing over a workbook would lose its other sheets.
        if path in taken or (is_input and (name is not table or path.suffix.lower() == ".xlsx")):
            raise ValueError(f"{name} is already an input or output of this command")
        taken.add(path)


def warn_of_renamed(added: Mapping[str, str]) -> None:
    """Say which new columns could not have their usual names."""
    for usual, name in added.items():
        if name != usual:
            message = f"the table has a column {usual!r}, so the new one is {name!r}"
            warnings.warn(message, stacklevel=1)


def write_with(args: argparse.Namespace, source: Source, added: Sequence[pl.Series]) -> None:
    """Write the table to `-o`, if that was given, with more columns that overwrite none."""
    from covey.table.source import unused_name
    from covey.table.writing import write

    if args.output:
        names = {column.name: unused_name(column.name, source.schema) for column in added}
        warn_of_renamed(names)
        write(source.data.lazy().with_columns(c.alias(names[c.name]) for c in added), args.output)


def written(flags: str, *paths: str | None) -> str:
    """The last line of a summary: the files that were written, or the `flags` that write some."""
    names = [path for path in paths if path and path != "-"]
    return f"Wrote {', '.join(names)}" if names else f"To keep this, add {flags}."


def show(args: argparse.Namespace, text: str, facts: Mapping[str, Any]) -> None:
    """Print `facts` under `--json`, and otherwise `text`: on stderr if the table has stdout."""
    if getattr(args, "json", False):
        print(json.dumps(_for_json(facts), default=str))
        return
    stream = sys.stderr if getattr(args, "output", None) == "-" else sys.stdout
    print(encodable(text, stream), file=stream)


def encodable(text: str, stream: TextIO) -> str:
    """`text` with `?` for what `stream` cannot carry, as a pipe on Windows often cannot."""
    encoding = stream.encoding or "utf-8"
    return text.encode(encoding, "replace").decode(encoding)


def _for_json(value: Any) -> Any:
    if hasattr(value, "to_dicts"):
        value = value.to_dicts()
    elif hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {key: _for_json(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_for_json(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
