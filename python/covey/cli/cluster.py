"""Prepare a table's columns, choose the number of clusters, and find them."""

import argparse
import ast
from typing import TYPE_CHECKING, Any

from covey.cli import options, output

if TYPE_CHECKING:
    from covey.job.clustering import Clustering
    from covey.table.source import Source


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_cluster_count(parser, "default: auto")
    parser.add_argument(
        "--method",
        default="auto",
        help="genetic (the default), kmeans, cosine, manhattan, medoids, modes, prototypes, "
        "mixture, fuzzy, bisecting, threshold, competitive, som, diana, or a linkage such as ward",
    )
    parser.add_argument(
        "--settings",
        action="append",
        type=_setting,
        default=[],
        metavar="NAME=VALUE",
        help="an argument of the method's estimator, such as threshold=2 or shape=4,6; repeatable",
    )
    add_results(parser)
    options.add_columns(parser)
    options.add_preparation(parser)
    options.add_reading(parser)


def run(args: argparse.Namespace) -> None:
    from covey.job.fitting import cluster

    output.check_targets(args, args.model, args.report)
    wishes = options.columns(args) | options.preparation(args)
    wishes["settings"] = dict(args.settings)
    source = options.open_file(args)
    result = cluster(source, args.n_clusters, method=args.method, random_state=args.seed, **wishes)
    deliver(args, result, source)


def _setting(text: str) -> tuple[str, Any]:
    name, equals, value = text.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError(f"expected NAME=VALUE, not {text!r}")
    try:
        return name, ast.literal_eval(value)
    except ValueError, SyntaxError:
        return name, value


def add_results(parser: argparse.ArgumentParser, *, needs_model: bool = False) -> None:
    """The flags that `deliver` obeys."""
    options.add_output(parser, "the table with its clusters")
    parser.add_argument(
        "--model", metavar="FILE", required=needs_model, help="save the model, for covey label"
    )
    parser.add_argument("--report", metavar="FILE", help="write a self-contained HTML report")
    options.add_json(parser)


def deliver(args: argparse.Namespace, result: Clustering, source: Source) -> None:
    """Write the files that were asked for, and print the summary."""
    from covey.job.summary import facts

    if args.model:
        result.save(args.model)
    if args.report:
        result.report(args.report)
    if args.output:
        write_labelled(result, source, args.output)
    ending = output.written("-o, --model or --report", args.output, args.model, args.report)
    output.show(args, f"{result}\n\n{ending}", facts(result))


def write_labelled(result: Clustering, source: Source, path: str) -> None:
    """Stream `source` to `path` with its labels, and say if a new column had to be renamed."""
    from covey.table.writing import write

    output.warn_of_renamed(result.added(source))
    write(result.labelling(source), path)
