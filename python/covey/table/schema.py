"""What a model remembers of the columns it was fitted on."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass

from covey import arguments
from covey.storage import Storable


@dataclass(frozen=True)
class Schema(Storable):
    """The number of columns, and their names if they had any."""

    width: int
    names: tuple[str, ...] | None = None

    def describe(self, column: int) -> str:
        """A column as an error message names it."""
        return f"column {self.names[column]!r}" if self.names else f"column {column}"

    def position(self, key: str | int, argument: str) -> int:
        """Where the column is that an `argument` gives by name or by position."""
        if not isinstance(key, str):
            return arguments.count(f"a position in {argument}", key, least=0, most=self.width - 1)
        if self.names is None:
            raise ValueError(
                f"{argument} names {key!r}, but the columns have no names; give positions"
            )
        require_columns([key], self.names)
        return self.names.index(key)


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
