"""The `covey` command.

A subcommand is a module of this package, listed in `COMMANDS`, with `add_arguments(parser)` and
`run(args)`. It imports NumPy, polars and the core inside `run`, so that `--help` stays quick.
"""

import argparse
import os
import sys
import warnings
from collections.abc import Sequence
from importlib import import_module
from typing import Any, NoReturn

from covey.cli import options, output
from covey.text import printable

COMMANDS = {
    "cluster": "find clusters in a table, and explain them",
    "embed": "map the rows to a few dimensions",
    "label": "add a saved model's clusters to a table",
    "refit": "update a saved model on a new table, keeping its numbers",
    "tree": "build a hierarchy of the rows, and cut or draw it",
    "calibrate": "hold a saved model's clusters against a known class or value",
    "validate": "score a model on rows that it has not seen",
    "outliers": "find the rows that do not belong",
    "select": "choose the columns that bear on a response",
}


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command and return its exit status. A failure is one short message on stderr."""
    args = _parser().parse_args(argv)
    try:
        with warnings.catch_warnings(), options.settings(args):
            warnings.simplefilter("default", UserWarning)
            warnings.showwarning = lambda message, *_, **__: _say(f"warning: {message}")
            args.run(args)
        sys.stdout.flush()
    except BrokenPipeError:
        # The reader has gone, as `head` does. Python would complain again when it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except KeyboardInterrupt:
        _say("interrupted")
        return 130
    except Exception as error:
        if os.environ.get("COVEY_TRACEBACK"):
            raise
        _say(f"error: {_explain(error)}")
        return 1
    return 0


class _Parser(argparse.ArgumentParser):
    def __init__(self, **settings: Any) -> None:
        super().__init__(allow_abbrev=False, suggest_on_error=True, **settings)

    def format_help(self) -> str:
        return output.encodable(super().format_help(), sys.stdout)

    def error(self, message: str) -> NoReturn:
        _say(f"error: {message} (see {self.prog} --help)")
        raise SystemExit(2)


class _Version(argparse.Action):
    def __call__(self, *_: object, **__: object) -> NoReturn:
        from covey import __version__

        print(f"covey {__version__}")
        raise SystemExit(0)


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="covey", description="Cluster and map tables as people have them.")
    parser.add_argument("--version", action=_Version, nargs=0, help="show the version and exit")
    options.add_global(parser)
    parser.set_defaults(**options.GLOBAL_DEFAULTS)
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name, summary in COMMANDS.items():
        module = import_module(f"covey.cli.{name}")
        command = commands.add_parser(name, help=summary, description=module.__doc__)
        module.add_arguments(command)
        options.add_global(command)
        command.set_defaults(run=module.run)
    return parser


def _explain(error: Exception) -> str:
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}"
    if isinstance(error, ValueError | TypeError | MemoryError | OSError | ImportError):
        return str(error) or type(error).__name__
    return f"{type(error).__name__}: {error} (COVEY_TRACEBACK=1 shows where)"


def _say(message: str) -> None:
    print("covey:", printable(message), file=sys.stderr)
