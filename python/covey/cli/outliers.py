"""Score each row as an outlier, flag the worst, and name the column most to blame."""

import argparse

from covey.cli import options, output
from covey.text import counted, figure, percent, printed

_SHOWN = 10


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--method", default="auto", help="auto (the default), neighbors, cluster or genetic"
    )
    parser.add_argument(
        "--contamination", type=float, metavar="SHARE", help="flag this share of the rows"
    )
    options.add_output(parser, "the table with score, is_outlier and column")
    parser.add_argument("--plot", metavar="PNG", help="draw the scores")
    options.add_json(parser)
    options.add_columns(parser)
    options.add_preparation(parser, scales=False)
    options.add_reading(parser)


def run(args: argparse.Namespace) -> None:
    from covey.job.outliers.finding import find_outliers
    from covey.job.summary import describe_columns
    from covey.table.source import unused_name
    from covey.table.survey import Wishes

    output.check_targets(args, args.plot)
    source = options.open_file(args)
    wishes = Wishes.resolve(source, **options.columns(args), **options.preparation(args))
    found = find_outliers(source, wishes, args.method, args.response, args.contamination, args.seed)
    if args.plot:
        from covey.plot import canvas, tables

        canvas.save(tables.outliers(found.frame, ax=canvas.offscreen()), args.plot)
    flagged = found.frame.with_row_index("row").filter("is_outlier").drop("is_outlier")
    flagged = flagged.sort("score", descending=True, maintain_order=True)
    for name in found.preparation.named("id")[:1]:
        ids = source.column(name)[flagged["row"]]
        flagged.insert_column(1, ids.alias(unused_name(name, flagged.columns)))
    output.write_with(args, source, found.frame.get_columns())
    parts = [
        f"{counted(flagged.height, 'outlier')} among {counted(source.height, 'row')} "
        f"({percent(flagged.height / source.height)}), with scores above {figure(found.threshold)}",
        *[printed(flagged, _SHOWN)] * bool(flagged.height),
        describe_columns(found.preparation),
    ]
    facts = {"rows": source.height, "n_outliers": flagged.height, "threshold": found.threshold}
    listed = {"outliers": flagged, "columns": found.preparation.columns}
    output.show(args, "\n\n".join(parts), facts | {"method": args.method} | listed)
