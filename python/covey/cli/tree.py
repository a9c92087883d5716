"""Prepare a table's columns, build the tree of its rows, and cut it into clusters."""

import argparse
from typing import TYPE_CHECKING, Any

from covey.cli import options, output
from covey.text import aligned, counted, figure, percent

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    from covey.hierarchy.tree import Tree
    from covey.table.preparation import Preparation
    from covey.table.source import Source

_MOST_CLUSTERS_SUGGESTED = 20
_MOST_LINES = 20


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--linkage",
        type=str.lower,
        default="auto",
        help="single, complete, average, weighted, ward, centroid, median or diana; "
        "default: ward for euclidean, else average",
    )
    options.add_metric(parser)
    cut = parser.add_mutually_exclusive_group()
    options.add_cluster_count(cut, "cut into N clusters; default: where the heights jump most")
    cut.add_argument("--height", type=float, metavar="H", help="cut at this height")
    options.add_output(parser, "the table with its clusters")
    parser.add_argument(
        "--newick", metavar="FILE", help="write the tree, with leaves named by --id"
    )
    parser.add_argument("--plot", metavar="PNG", help="draw the dendrogram: .png, .svg or .pdf")
    options.add_json(parser)
    options.add_columns(parser)
    options.add_preparation(parser)
    options.add_reading(parser)


def run(args: argparse.Namespace) -> None:
    import numpy as np
    import polars as pl

    from covey import arguments
    from covey.atomic import replacing
    from covey.cli.features import measured_features
    from covey.hierarchy.building import LINKAGES, diana, linkage

    output.check_targets(args, args.newick, args.plot)
    arguments.choice("--linkage", args.linkage, ("auto", *LINKAGES, "diana"))
    source = options.open_file(args)
    x, rows, preparation = measured_features(args, source)
    if args.linkage == "diana":
        tree = diana(x, args.metric)
    else:
        tree = linkage(x, args.linkage, args.metric)
    labels = _cut(args, tree)

    names = _names(args, source, rows) if args.newick or args.plot else []
    if args.newick:
        with replacing(args.newick) as stream:
            stream.write(f"{tree.to_newick(names)}\n".encode())
    if args.plot:
        from covey.plot import canvas, dendrogram

        count = int(labels.max()) + 1 if args.height is None else None
        ax = canvas.offscreen((max(9, tree.n_leaves / 8) if tree.n_leaves <= 150 else 9, 5))
        dendrogram(tree, names, n_clusters=count, height=args.height, ax=ax)
        canvas.save(ax, args.plot)
    if args.output:
        in_input_order = np.full(source.height, -1, np.int32)
        in_input_order[rows] = labels
        output.write_with(args, source, [pl.Series("cluster", in_input_order).replace(-1, None)])
    _show(args, tree, np.bincount(labels).tolist(), source.height, preparation)


def _cut(args: argparse.Namespace, tree: Tree) -> NDArray[np.int32]:
    import numpy as np

    from covey.hierarchy.estimators import cut_between_distinct_rows

    if args.height is not None:
        return tree.cut(height=args.height)
    if args.n_clusters != "auto":
        return cut_between_distinct_rows(tree, args.n_clusters)
    falls = -np.diff(tree.heights[::-1][:_MOST_CLUSTERS_SUGGESTED])
    return tree.cut(2 + int(falls.argmax()) if falls.max(initial=0) > 0 else 1)


def _names(args: argparse.Namespace, source: Source, rows: NDArray[np.intp]) -> list[Any]:
    """Each leaf's ids, or else its row in the table, counting from 0."""
    import polars as pl

    if not args.id:
        return list(rows.tolist())
    ids = source.frame(source.find(args.id))
    joined = pl.concat_str(pl.all(), separator=" ", ignore_nulls=True)
    return ids.select(joined).to_series().gather(rows).to_list()


def _show(
    args: argparse.Namespace,
    tree: Tree,
    sizes: list[int],
    rows: int,
    preparation: Preparation | None,
) -> None:
    from covey.job.summary import describe_columns

    last = tree.heights[::-1][:_MOST_LINES].tolist()
    cut = "as asked" if args.n_clusters != "auto" else "where the heights jump most"
    cut = cut if args.height is None else f"at height {args.height:g}"
    left = f" ({rows - tree.n_leaves:,} more have no usable value)" * (tree.n_leaves < rows)
    clusters = [
        (i, f"{n:,}", percent(n / tree.n_leaves)) for i, n in enumerate(sizes[:_MOST_LINES])
    ]
    merges = [(k, figure(height, 4)) for k, height in enumerate(last[:8], 1)]
    parts = [
        f"A tree of {counted(tree.n_leaves, 'row')}{left} by {tree.method}, "
        f"cut {cut}: {counted(len(sizes), 'cluster')}",
        aligned(["cluster", "rows", "share"], clusters, ">>>")
        + f"\nand {len(sizes) - _MOST_LINES:,} more" * (len(sizes) > _MOST_LINES),
        aligned(["clusters", "from height"], merges, ">>") if merges else "",
        describe_columns(preparation) if preparation else "",
        output.written("-o, --newick or --plot", args.output, args.newick, args.plot),
    ]
    facts = {
        "n_clusters": len(sizes),
        "sizes": sizes,
        "rows": rows,
        "linkage": tree.method,
        "last_heights": last,
        "columns": preparation.columns if preparation else None,
    }
    output.show(args, "\n\n".join(filter(None, parts)), facts)
