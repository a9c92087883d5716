"""Name a saved model's clusters after a known class or value, and score them as predictors."""

import argparse

from covey.cli import options, output, validate
from covey.cli.label import add_saved_model, saved_model


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_saved_model(parser)
    parser.add_argument(
        "--response", metavar="COLUMN", required=True, help="a known class or value"
    )
    validate.add_results(parser)
    options.add_task(parser)
    options.add_reading(parser)


def run(args: argparse.Namespace) -> None:
    output.check_targets(args, args.plot)
    model = saved_model(args)
    source = model.preparation.open(args.file, **options.reading(args))
    validate.deliver(args, model.calibrate(source, args.response, **options.task(args)), source)
