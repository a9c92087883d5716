"""Scores of a clustering."""

from typing import Any

from covey import _core
from covey.partition.centres import given_centres
from covey.settings import start_run
from covey.table import Table, TableLike, row_weights
from covey.table.labels import centre_numbers, label_codes


def dispersion(
    x: TableLike,
    labels: Any,
    centers: TableLike | None = None,
    *,
    squared: bool = True,
    sample_weight: Any = None,
) -> float:
    """The sum of squared Euclidean distances from rows to their centres.

    Args:
        x: The rows.
        labels: The cluster of each row: numbers or text, or with `centers`, its row there.
        centers: The centres. By default, each cluster's mean.
        squared: `False` sums plain distances.
        sample_weight: A weight for each row.

    >>> dispersion([[0.0], [4.0], [10.0]], ["a", "a", "b"])
    8.0
    """
    table = Table(x)
    weights = row_weights(sample_weight, len(table))
    if centers is None:
        centres, codes = None, label_codes(labels, len(table))
    else:
        centres = given_centres("centers", centers, table)
        codes = centre_numbers(labels, len(table), len(centres))
    with table.numbers() as rows:
        return _core.dispersion(start_run("Dispersion"), rows, weights, codes, centres, squared)
