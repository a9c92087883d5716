"""Add a saved model's clusters to a table, and warn if the table has drifted."""

import argparse
import warnings
from typing import TYPE_CHECKING

from covey.cli import options, output
from covey.cli.cluster import write_labelled
from covey.text import counted

if TYPE_CHECKING:
    from covey.job.clustering import Clustering


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_saved_model(parser)
    options.add_output(parser, "the table with its clusters", required=True)
    parser.add_argument("--strict", action="store_true", help="on drift, fail and write nothing")
    options.add_json(parser)
    options.add_reading(parser)


def run(args: argparse.Namespace) -> None:
    output.check_targets(args)
    model = saved_model(args)
    source = model.preparation.open(args.file, **options.reading(args))
    model.preparation.locate(source)
    problems = model.check(source)
    for column, problem, rows in problems.iter_rows():
        if problem.startswith("unreadable: "):
            raise ValueError(problem.removeprefix("unreadable: "))
        warnings.warn(f"column {column!r}: {problem} ({counted(rows, 'row')})", stacklevel=1)
    if args.strict and problems.height:
        raise ValueError("the table has drifted from the fitted one, so nothing was written")
    write_labelled(model, source, args.output)
    facts = {"n_clusters": model.n_clusters, "rows": source.height, "problems": problems}
    target = "standard output" if args.output == "-" else args.output
    output.show(args, f"Wrote {counted(source.height, 'row')} to {target}", facts)


def add_saved_model(parser: argparse.ArgumentParser) -> None:
    """The `MODEL` argument, which `saved_model` opens."""
    parser.add_argument("saved", metavar="MODEL", help="a file from covey cluster --model")


def saved_model(args: argparse.Namespace) -> Clustering:
    """The result of the job that `MODEL` holds."""
    from covey.job.clustering import Clustering
    from covey.storage import load

    model = load(args.saved)
    if not isinstance(model, Clustering):
        raise ValueError(
            f"{args.saved} holds a {type(model).__name__}, not a model from covey cluster"
        )
    return model
