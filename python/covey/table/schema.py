"""What a model remembers of the columns it was fitted on."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass

from covey.storage import Storable


@dataclass(frozen=True)
class Schema(Storable):
    """The number of columns, and their names if they had any."""

    width: int
    names: tuple[str, ...] | None = None

    def describe(self, column: int) -> str:
        """A column as an error message names it."""
        return f"column {self.names[column]!r}" if self.names else f"column {column}"


def require_columns(needed: Iterable[str], present: Collection[str]) -> None:
    """Refuse a table that lacks any of the `needed` columns."""
    known = set(present)
    if missing := [name for name in needed if name not in known]:
        noun = "column" if len(missing) == 1 else "columns"
        raise ValueError(f"the table has no {noun} {listed(missing)}; it has {listed(present)}")


def listed(names: Collection[str], most: int = 12) -> str:
    """Quoted names for a message, cut short when there are many."""
    shown = ", ".join(map(repr, list(names)[:most]))
    return shown if len(names) <= most else f"{shown} and {len(names) - most:,} more"
