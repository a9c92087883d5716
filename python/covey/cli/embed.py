"""Prepare a table's columns, and map its rows to a few dimensions."""

import argparse
from typing import TYPE_CHECKING, Any

from covey.cli import options, output
from covey.text import counted, figure, percent

if TYPE_CHECKING:
    from covey.table.preparation import Preparation

# Each method's class, and the flags that it takes.
_METHODS = {
    "spe": ("SPE", ("metric", "cutoff")),
    "pca": ("PCA", ()),
    "mds": ("ClassicalMDS", ("metric",)),
    "sammon": ("Sammon", ("metric",)),
    "isomap": ("Isomap", ("metric", "n_neighbors")),
    "nonlinear-pca": ("NonlinearPCA", ()),
}
_SYNONYMS = {"classicalmds": "mds", "nlpca": "nonlinear-pca", "autoencoder": "nonlinear-pca"}
_USUAL = {"metric": "auto", "cutoff": "auto", "n_neighbors": 10}
_SCORES = {
    "stress_": "Stress",
    "residual_variance_": "Residual variance",
    "reconstruction_error_": "Mean squared reconstruction error",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--method", type=_method, choices=_METHODS, default="spe", help="default: spe"
    )
    parser.add_argument(
        "-n", "--n-components", type=int, default=2, metavar="N", help="dimensions; default: 2"
    )
    options.add_metric(parser)
    parser.add_argument(
        "--cutoff",
        type=_cutoff,
        default=_USUAL["cutoff"],
        metavar="D",
        help="for spe, the longest distance to keep: a number, auto (the default) or none",
    )
    parser.add_argument(
        "--n-neighbors",
        type=int,
        default=_USUAL["n_neighbors"],
        metavar="N",
        help="for isomap; default: 10",
    )
    options.add_output(parser, "the table with its coordinates")
    parser.add_argument(
        "--plot", metavar="PNG", help="draw the map, coloured by --response: .png, .svg or .pdf"
    )
    options.add_json(parser)
    options.add_columns(parser)
    options.add_preparation(parser)
    options.add_reading(parser)


def run(args: argparse.Namespace) -> None:
    import numpy as np

    import covey
    from covey.cli.features import measured_features

    output.check_targets(args, args.plot)
    name, flags = _METHODS[args.method]
    for flag, usual in _USUAL.items():
        if flag not in flags and getattr(args, flag) not in (usual, "euclidean"):
            raise ValueError(f"--method {args.method} takes no --{flag.replace('_', '-')}")
    source = options.open_file(args)
    x, rows, preparation = measured_features(args, source)
    given = {flag: getattr(args, flag) for flag in flags}
    if "metric" in given and args.metric == "auto":
        given["metric"] = "euclidean"
    model = getattr(covey, name)(n_components=args.n_components, random_state=args.seed, **given)
    coordinates = model.fit_transform(x)

    if args.plot:
        from covey.plot import canvas

        labels = source.column(source.find([args.response])[0])[rows] if args.response else None
        ax = canvas.offscreen((7.5, 5.5))
        if args.method == "pca" and preparation:
            covey.plot.embedding(model, labels, x=x, names=preparation.names, ax=ax)
        else:
            covey.plot.embedding(coordinates, labels, ax=ax)
        canvas.save(ax, args.plot)
    if args.output:
        import polars as pl

        in_input_order = np.full((args.n_components, source.height), np.nan, coordinates.dtype)
        in_input_order[:, rows] = coordinates.T
        numbered = enumerate(in_input_order, 1)
        added = [pl.Series(f"dim{n}", values, nan_to_null=True) for n, values in numbered]
        output.write_with(args, source, added)
    _show(args, model, len(rows), source.height, preparation)


def _show(
    args: argparse.Namespace, model: Any, mapped: int, rows: int, preparation: Preparation | None
) -> None:
    from covey.job.summary import describe_columns

    facts = {"method": args.method, "n_components": args.n_components, "rows": rows}
    left = f" ({rows - mapped:,} more have no usable value)" * (mapped < rows)
    size = f"{counted(mapped, 'row')}{left} in {counted(args.n_components, 'dimension')}"
    lines = [f"A map of {size}, by {type(model).__name__}."]
    for attribute, words in (*_SCORES.items(), ("cutoff_", "Cutoff")):
        if (value := getattr(model, attribute, None)) is not None:
            facts[attribute.rstrip("_")] = value
            lines.append(f"{words} {figure(value)}.")
    if args.method == "pca":
        shares = facts["explained_variance_ratio"] = model.explained_variance_ratio_
        lines.append(f"They hold {percent(shares.sum())} of the variance.")
    parts = [
        " ".join(lines),
        describe_columns(preparation) if preparation else "",
        output.written("-o or --plot", args.output, args.plot),
    ]
    facts["columns"] = preparation.columns if preparation else None
    output.show(args, "\n\n".join(filter(None, parts)), facts)


def _method(text: str) -> str:
    """The usual name of a method, whatever its case and hyphens."""
    bare = text.lower().replace("-", "").replace("_", "")
    return (_SYNONYMS | {name.replace("-", ""): name for name in _METHODS}).get(bare, text)


def _cutoff(text: str) -> float | str | None:
    try:
        return {"auto": "auto", "none": None}[text.lower()] if text.isalpha() else float(text)
    except KeyError, ValueError:
        raise argparse.ArgumentTypeError(f"expected a number, auto or none, not {text!r}") from None
