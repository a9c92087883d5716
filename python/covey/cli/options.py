"""The flags that several commands share, and the keyword arguments that they stand for."""

import argparse
import os
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from covey.settings import config
    from covey.table.source import Source

GLOBAL_DEFAULTS = {"threads": None, "memory_limit": None, "dask": None, "seed": 0}
_READING = ("format", "separator", "header", "sheet", "encoding", "decimal", "missing_values")
_COLUMNS = ("id", "response", "columns", "exclude")
_PREPARATION = ("scale", "categorical", "ordinal", "weights")


def add_global(parser: argparse.ArgumentParser) -> None:
    """Flags that stand before or after any command. The seed is `args.seed`."""
    group = parser.add_argument_group("any command", argument_default=argparse.SUPPRESS)
    group.add_argument("--threads", type=int, metavar="N", help="default: all cores")
    group.add_argument("--memory-limit", metavar="SIZE", help="such as 2GB; default: all memory")
    group.add_argument(
        "--dask", metavar="URL", help="a Dask scheduler whose workers read the table"
    )
    group.add_argument("--seed", type=int, metavar="N", help="default: 0")


def settings(args: argparse.Namespace) -> config:
    """The global flags, in force for a `with` block."""
    # Polars reads these once, on import. Its allocator would keep a finished pass's buffers for
    # half a second, on top of the matrix that the next step makes, and apart for each thread.
    os.environ.setdefault("_RJEM_MALLOC_CONF", "dirty_decay_ms:50,muzzy_decay_ms:0,narenas:1")
    if args.threads is not None and args.threads > 0:
        os.environ.setdefault("POLARS_MAX_THREADS", str(args.threads))
    from covey.settings import config

    return config(**_given(args, ("threads", "memory_limit", "dask")))


def add_reading(parser: argparse.ArgumentParser) -> None:
    """The `FILE` argument, and the options of `covey.read`."""
    parser.add_argument(
        "file", metavar="FILE", help="a table: a file, glob, folder, or - for stdin"
    )
    group = parser.add_argument_group("reading (found from the file unless given)")
    group.add_argument(
        "--format", help="csv, tsv, text, parquet, arrow, jsonl, excel, arff, npy or metaneural"
    )
    group.add_argument("--separator", metavar="CHAR", help="such as ';', tab or space")
    group.add_argument(
        "--header", action=argparse.BooleanOptionalAction, help="whether the first row is names"
    )
    group.add_argument("--sheet", help="a sheet's name, or its position from 0")
    group.add_argument("--encoding", help="such as cp1250 or shift_jis")
    group.add_argument("--decimal", metavar="MARK", help="'.' or ','")
    _add_list(group, "--missing-values", "values that stand for a gap, such as -200,unknown")


def reading(args: argparse.Namespace) -> dict[str, Any]:
    """The flags of `add_reading` that were given, as keywords for `read` or `ReadOptions`."""
    return _given(args, _READING)


def open_file(args: argparse.Namespace) -> Source:
    """The table that `FILE` names, for a command that prepares its columns."""
    from covey.table.preparation import open_table

    return open_table(args.file, args.id, args.categorical, **reading(args))


def add_columns(parser: argparse.ArgumentParser, *, needs_response: bool = False) -> None:
    """The flags that say which columns are features."""
    group = parser.add_argument_group("columns")
    _add_list(group, "--id", "names a row, and is never a feature", metavar="COLUMN")
    group.add_argument(
        "--response",
        metavar="COLUMN",
        required=needs_response,
        help="a known class or value, never a feature",
    )
    _add_list(group, "--columns", "use only these")
    _add_list(group, "--exclude", "leave these out")


def columns(args: argparse.Namespace) -> dict[str, Any]:
    """The flags of `add_columns` that were given, as keywords."""
    return _given(args, _COLUMNS)


def add_preparation(
    parser: argparse.ArgumentParser, *, scales: bool = True, weighs: bool = True
) -> None:
    """The flags that say how columns become numbers."""
    group = parser.add_argument_group("preparation")
    parser.set_defaults(scale=None, weights=None)
    if scales:
        group.add_argument(
            "--scale", help="standard (the default), mean_absolute, robust, range, whiten or none"
        )
    _add_list(group, "--categorical", "treat these as categories, whatever they hold")
    group.add_argument(
        "--ordinal",
        action="append",
        type=_order,
        metavar="COLUMN=LOW,…,HIGH",
        help="a column's grades in order; repeat for each column",
    )
    if weighs:
        group.add_argument(
            "--weights",
            action="extend",
            type=_weights,
            metavar="A=2,B=0.5",
            help="how much columns count; 1 by default",
        )


def preparation(args: argparse.Namespace) -> dict[str, Any]:
    """The flags of `add_preparation` that were given, as keywords."""
    given = _given(args, _PREPARATION)
    return given | {name: dict(given[name]) for name in ("ordinal", "weights") if name in given}


def add_task(parser: argparse.ArgumentParser) -> None:
    """The flags that say what kind of thing the response is, and how classes are weighed."""
    group = parser.add_argument_group("the response")
    group.add_argument("--task", help="classification or regression; found from the response")
    group.add_argument("--rule", help="balanced, which weighs classes by their rarity, or majority")
    group.add_argument(
        "--ordered",
        nargs="?",
        const=True,
        type=_items,
        metavar="LOW,…,HIGH",
        help="the classes in order; for numbers, the flag alone",
    )


def task(args: argparse.Namespace) -> dict[str, Any]:
    """The flags of `add_task` that were given, as keywords."""
    return _given(args, ("task", "rule", "ordered"))


def add_output(parser: argparse.ArgumentParser, what: str, *, required: bool = False) -> None:
    """`-o`, as `args.output`, for a table that holds `what`."""
    parser.add_argument(
        "-o",
        "--output",
        metavar="OUT",
        required=required,
        help=f"write {what}: .csv, .tsv, .parquet, .arrow, .jsonl, .xlsx, or - for stdout",
    )


def add_json(parser: argparse.ArgumentParser) -> None:
    """`--json`, which `output.show` obeys."""
    parser.add_argument("--json", action="store_true", help="print one JSON object, nothing else")


def add_cluster_count(parser: Any, help: str) -> None:
    """`-k`, as `args.n_clusters`: a number or `auto`."""
    parser.add_argument(
        "-k", "--n-clusters", type=_count_or_auto, default="auto", metavar="N", help=help
    )


def add_metric(parser: argparse.ArgumentParser) -> None:
    """`--metric`, which `features.measured_features` obeys."""
    parser.add_argument(
        "--metric",
        type=str.lower,
        default="auto",
        help="euclidean (the default), manhattan, cosine, gower, precomputed, …",
    )


def _count_or_auto(text: str) -> int | str:
    if text != "auto" and not text.isdecimal():
        raise argparse.ArgumentTypeError(f"expected a whole number or auto, not {text!r}")
    return text if text == "auto" else int(text)


def _given(args: argparse.Namespace, names: tuple[str, ...]) -> dict[str, Any]:
    return {name: value for name in names if (value := getattr(args, name)) is not None}


def _add_list(group: Any, flag: str, help: str, metavar: str = "A,B") -> None:
    group.add_argument(flag, action="extend", type=_items, metavar=metavar, help=help)


def _items(text: str) -> list[str]:
    """A comma-separated list, in which an item that holds a comma is in double quotes."""
    import csv

    return [item.strip() for item in next(csv.reader([text], skipinitialspace=True)) or [""]]


def _order(text: str) -> tuple[str, list[str]]:
    name, _, grades = text.partition("=")
    if not grades:
        raise argparse.ArgumentTypeError(f"expected COLUMN=LOW,…,HIGH, not {text!r}")
    return name, _items(grades)


def _weights(text: str) -> list[tuple[str, float]]:
    pairs = [item.rpartition("=") for item in _items(text)]
    try:
        return [(name, float(weight)) for name, _, weight in pairs]
    except ValueError:
        raise argparse.ArgumentTypeError(f"expected COLUMN=NUMBER, not {text!r}") from None
