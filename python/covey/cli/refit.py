"""Move a saved model's clusters to a new table. Each keeps its number."""

import argparse

from covey.cli import options, output
from covey.cli.cluster import add_results, deliver
from covey.cli.label import add_saved_model, saved_model


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_saved_model(parser)
    parser.add_argument(
        "--memory",
        type=float,
        default=0.5,
        metavar="SHARE",
        help="the old centres' weight beside the new rows'; default: 0.5",
    )
    add_results(parser, needs_model=True)
    options.add_reading(parser)


def run(args: argparse.Namespace) -> None:
    output.check_targets(args, args.model, args.report)
    old = saved_model(args)
    source = old.preparation.open(args.file, **options.reading(args))
    deliver(args, old.refit(source, args.memory), source)
