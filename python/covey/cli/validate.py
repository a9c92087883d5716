"""Score a model on rows that it has not seen, with intervals and the do-nothing baseline."""

import argparse
from typing import TYPE_CHECKING

from covey.cli import options, output

if TYPE_CHECKING:
    from covey.job.validation.result import Validation
    from covey.table.source import Source


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--method", default="cluster", help="cluster (the default), local, pcr, pls, svm or ann"
    )
    parser.add_argument(
        "--scheme",
        default="kfold",
        help="kfold (the default), holdout, loo, jackknife or bootstrap",
    )
    parser.add_argument("--folds", type=int, metavar="N", help="folds, groups or resamples")
    parser.add_argument("--ensemble", help="bagging or boosting")
    options.add_cluster_count(parser, "for the method cluster; default: auto")
    add_results(parser)
    options.add_task(parser)
    options.add_columns(parser, needs_response=True)
    options.add_preparation(parser)
    options.add_reading(parser)


def run(args: argparse.Namespace) -> None:
    from covey.job.validation.validating import validate

    output.check_targets(args, args.plot)
    source = options.open_file(args)
    result = validate(
        args.method,
        source,
        scheme=args.scheme,
        folds=args.folds,
        ensemble=args.ensemble,
        n_clusters=args.n_clusters,
        random_state=args.seed,
        **options.columns(args) | options.preparation(args) | options.task(args),
    )
    deliver(args, result, source)


def add_results(parser: argparse.ArgumentParser) -> None:
    """The flags that `deliver` obeys."""
    options.add_output(parser, "the table with its held-out predictions")
    parser.add_argument("--plot", metavar="PNG", help="draw the ROC, or for a value the REC")
    parser.add_argument("--importance", action="store_true", help="also rank the columns")
    options.add_json(parser)


def deliver(args: argparse.Namespace, result: Validation, source: Source) -> None:
    """Write the files that were asked for, and print the scores."""
    import polars as pl

    from covey.text import printed

    text, facts = repr(result), result.facts()
    if args.importance:
        facts["importance"] = result.importance()
        text += f"\n\n{printed(facts['importance'].with_columns(pl.col('importance').round(4)))}"
    if args.plot:
        from covey.plot import canvas, predictions

        draw = predictions.rec if result.classes is None else predictions.roc
        canvas.save(draw(result, ax=canvas.offscreen((6, 5))), args.plot)
    added = [column for column in (result.clusters, result.predictions) if column is not None]
    output.write_with(args, source, added)
    output.show(args, text, facts)
