"""The only code that knows about files, frames, column names and nulls."""

from covey.table.intake import Labels, Matrix, Table, TableLike, is_lazy, is_pipe, row_weights
from covey.table.schema import Schema

__all__ = ["Labels", "Matrix", "Schema", "Table", "TableLike", "is_lazy", "is_pipe", "row_weights"]
