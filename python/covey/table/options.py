"""The options of `read`, checked once and remembered by a model."""

import codecs
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass

from covey import arguments
from covey.storage import Storable
from covey.table.schema import require_columns

FORMATS = ("csv", "tsv", "text", "metaneural", "parquet", "arrow", "jsonl", "excel", "arff", "npy")
_OTHER_NAMES = {
    **dict.fromkeys(("xls", "xlsx", "xlsm", "xlsb", "ods"), "excel"),
    **dict.fromkeys(("ipc", "feather"), "arrow"),
    **dict.fromkeys(("json", "ndjson"), "jsonl"),
    **dict.fromkeys(("txt", "whitespace"), "text"),
    "pq": "parquet",
}
_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "whitespace": " "}

type Marker = str | float
type MissingValues = Marker | Iterable[Marker] | Mapping[str, Marker | Iterable[Marker]]


@dataclass
class ReadOptions(Storable):
    """See `covey.read`. `None` leaves a choice to the reader."""

    format: str | None = None
    separator: str | None = None
    header: bool | None = None
    sheet: str | int | None = None
    encoding: str | None = None
    decimal: str | None = None
    missing_values: MissingValues | None = None
    verbatim: tuple[str, ...] = ()
    """Columns such as ids, whose spelling must survive even if it looks like a number."""

    def __post_init__(self) -> None:
        if self.format is not None:
            self.format = arguments.choice("format", format_named(str(self.format)), FORMATS)
        if self.separator is not None:
            self.separator = _SEPARATOR_NAMES.get(self.separator, self.separator)
            if len(str(self.separator).encode()) != 1 or self.separator in '"\r\n':
                raise ValueError(f"separator must be one ASCII character, not {self.separator!r}")
        if not isinstance(self.header, bool | None):
            raise TypeError(f"header must be True, False or None, not {self.header!r}")
        if not isinstance(self.sheet, str | None):
            self.sheet = arguments.count("sheet", self.sheet, least=0)
        if self.encoding is not None:
            try:
                codecs.lookup(self.encoding)
            except LookupError:
                raise ValueError(f"encoding {self.encoding!r} is unknown") from None
        if self.decimal is not None:
            arguments.choice("decimal", self.decimal, (".", ","))
        if isinstance(self.missing_values, Mapping):
            self.missing_values = {k: _as_text(v) for k, v in self.missing_values.items()}
        elif self.missing_values is not None:
            self.missing_values = _as_text(self.missing_values)

    def require_known(self, columns: Collection[str]) -> None:
        """Refuse missing values that are given for a column that is not among `columns`."""
        if isinstance(self.missing_values, Mapping):
            require_columns(self.missing_values, columns)

    def markers(self, column: str) -> list[str]:
        """The values that the user says stand for a gap in `column`."""
        given = self.missing_values
        return _as_text((given.get(column) if isinstance(given, Mapping) else given) or [])


def format_named(name: str) -> str:
    """The format that a name or a file's extension stands for."""
    name = name.lower().lstrip(".")
    return _OTHER_NAMES.get(name, name)


def _as_text(markers: Marker | Iterable[Marker]) -> list[str]:
    several = isinstance(markers, Iterable) and not isinstance(markers, str)
    return [str(marker).strip() for marker in (markers if several else [markers])]  # type: ignore[union-attr]
