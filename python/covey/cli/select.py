"""Choose the columns that bear on a response, by stepwise regression or by a genetic search."""

import argparse
from typing import TYPE_CHECKING, Any

from covey.cli import options, output
from covey.text import figure, printable, printed

if TYPE_CHECKING:
    from covey.job.target import Target
    from covey.table import Matrix

_DIRECTIONS = {"stepwise": "both", "forward": "forward", "backward": "backward"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--method", default="stepwise", choices=[*_DIRECTIONS, "genetic"], help="default: stepwise"
    )
    parser.add_argument(
        "-n", "--n-features", type=int, metavar="N", help="how many; for a regression, at most"
    )
    parser.add_argument("--p-enter", type=float, default=0.05, metavar="P", help="default: 0.05")
    parser.add_argument("--p-remove", type=float, default=0.10, metavar="P", help="default: 0.10")
    options.add_output(parser, "the ids, the chosen columns and the response")
    options.add_json(parser)
    options.add_columns(parser, needs_response=True)
    options.add_preparation(parser, scales=False, weighs=False)
    options.add_reading(parser)


def run(args: argparse.Namespace) -> None:
    from covey.job.summary import describe_columns
    from covey.job.target import Target, stated_order
    from covey.table.frames import to_frame
    from covey.table.preparation import Preparation
    from covey.table.writing import write

    output.check_targets(args)
    source = options.open_file(args)
    wishes = options.columns(args) | options.preparation(args)
    ordered = stated_order(source, args.response, wishes.get("ordinal"), False)
    target = Target.of(source, args.response, ordered=ordered)
    preparation = Preparation.fit(source, scale="none", **wishes)
    x = preparation.matrix(source)[target.known]
    choose = _evolve if args.method == "genetic" else _regress
    chosen, text, facts = choose(args, x, target, preparation.names)
    owners = [feature.name for feature in preparation.features for _ in range(feature.width)]
    selected = list(dict.fromkeys(owners[place] for place in chosen))
    if args.output:
        kept = {*preparation.named("id"), *selected, target.name}
        write(to_frame(source.data, [name for name in source.schema if name in kept]), args.output)
    headline = (
        f"Selected for {printable(target.name)}: {printable(', '.join(selected)) or 'nothing'}"
    )
    facts = {"method": args.method, "selected": selected, **facts, "columns": preparation.columns}
    output.show(args, "\n\n".join([headline, text, describe_columns(preparation)]), facts)


def _response(target: Target) -> Any:
    """Numbers where the response has them or an order, and otherwise its classes as text."""
    values, classes = target.values[target.known], target.classes
    if classes is None or target.steps is not None:
        return values if target.steps is None else target.steps[values]
    if classes.dtype.is_numeric():
        return classes.to_numpy()[values]
    return values if len(classes) == 2 else values.astype(str)


def _regress(
    args: argparse.Namespace, x: Matrix, target: Target, names: list[str]
) -> tuple[Any, str, dict[str, Any]]:
    import polars as pl

    from covey import StepwiseRegression

    y = _response(target)
    if y.dtype.kind == "U":
        raise ValueError(
            f"{target.name!r} has {target.class_count} classes, and a regression needs numbers or "
            "two classes; use --method genetic, or give their order with --ordinal"
        )
    model = StepwiseRegression(
        direction=_DIRECTIONS[args.method],
        p_enter=args.p_enter,
        p_remove=args.p_remove,
        max_features=args.n_features,
    ).fit(x, y)
    chosen, r2 = model.get_support(indices=True), model.score(x, y)
    steps = model.steps_.with_columns(
        pl.col("column").replace({f"x{place}": name for place, name in enumerate(names, 1)})
    )
    slopes = pl.DataFrame({"column": pl.Series(names)[chosen], "coefficient": model.coef_[chosen]})
    parts = [printed(table) for table in (steps, slopes) if table.height]
    parts.append(f"Intercept {figure(model.intercept_)}; R² {figure(r2)} on the fitted rows")
    facts = {"steps": steps, "coefficients": slopes, "intercept": model.intercept_, "r2": r2}
    return chosen, "\n\n".join(parts), facts


def _evolve(
    args: argparse.Namespace, x: Matrix, target: Target, names: list[str]
) -> tuple[Any, str, dict[str, Any]]:
    import polars as pl

    from covey import GeneticFeatureSelector

    model = GeneticFeatureSelector(args.n_features, random_state=args.seed).fit(
        x, _response(target)
    )
    table = pl.DataFrame({"column": names, "relevance": model.relevance_, "chosen": model.support_})
    table = table.sort("chosen", "relevance", descending=True, maintain_order=True)
    facts = {"relevance": table, "merit": model.merit_}
    return model.get_support(indices=True), printed(table), facts
