"""A result in words: for a terminal, and for the top of the report."""

import textwrap
from collections import defaultdict
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from covey.job.choosing import MERIT
from covey.table.preparation import Preparation
from covey.text import aligned, counted, figure, percent, printable

if TYPE_CHECKING:
    from covey.job.clustering import Clustering

_WIDTH = 100
_MOST_NAMES = 20
_MOST_NOTES = 12
_MOST_ECHOES = 3
_MOST_LINES = 50
_RUNNERS_UP = 3
_SCORES = ("elbow", "silhouette", "reference", "stability")
_MEANING = {
    "strong": "the clusters stand clearly apart",
    "moderate": "the clusters are real, but not all stand clearly apart",
    "weak": "the rows form no distinct groups here, so these clusters only divide them up",
}


def headline(result: Clustering) -> str:
    """Such as `3 clusters of 344 rows, from 6 columns`."""
    rows, columns = sum(result.sizes), len(result.preparation.features)
    left = f" ({result.rows - rows:,} more are in none)" * (rows < result.rows)
    return (
        f"{counted(result.n_clusters, 'cluster')} of {counted(rows, 'row')}{left}, "
        f"from {counted(columns, 'column')}"
    )


def verdict(result: Clustering) -> str:
    """What the strength means, and the figures behind it."""
    chosen = result.candidates.filter("chosen").row(0, named=True)
    facts = []
    if chosen["silhouette"] is not None:
        facts.append(f"Silhouette {chosen['silhouette']:.2f}")
        if chosen["reference"] is not None:
            facts[0] += f" (structureless rows reach {chosen['reference']:.2f})"
    if chosen["stability"] is not None:
        facts.append(f"stability {chosen['stability']:.2f}")
    facts.append(f"dispersion {figure(result.dispersion, 6)}")
    listed = ", ".join(facts)
    return f"Structure is {result.strength}: {_MEANING[result.strength]}. {listed.capitalize()}."


def scored_by(result: Clustering) -> tuple[str, ...]:
    """The columns of `candidates` to show."""
    return ("bic", *_SCORES[1:3]) if "bic" in result.candidates else _SCORES


def shortlist(result: Clustering) -> pl.DataFrame:
    """The chosen k, and those with the sharpest elbows, lowest BIC or best silhouettes."""
    sharpness = (
        -pl.col("bic") if "bic" in result.candidates else pl.col("elbow") * pl.col("stability")
    )
    best = (score.rank("ordinal", descending=True) <= _RUNNERS_UP for score in (MERIT, sharpness))
    return result.candidates.filter(pl.any_horizontal("chosen", *best))


def advice(result: Clustering) -> list[str]:
    """What a person might try next."""
    lines = [
        f"{_few([printable(name, 40) for name in names])} are nearly copies, so what they "
        f"measure counts {len(names)} times. Exclude all but one if it should count once."
        for names in result._evidence.echoes[:_MOST_ECHOES]
    ]
    if result.strength == "weak" and len(result.preparation.features) > 1:
        lines.append(
            "Columns without groups hide those in the others. Try a few chosen columns or, "
            "if all have one unit, the scale 'none'."
        )
    return lines


def left_out(preparation: Preparation) -> list[tuple[str, str]]:
    """The columns that are not used, gathered by their reason."""
    by_reason = defaultdict(list)
    for name, role, note in preparation.reasons.iter_rows():
        if role in ("id", "ignored"):
            by_reason[printable(note)].append(printable(name, 40))
    return [(_few(names), note) for note, names in by_reason.items()]


def facts(result: Clustering) -> dict[str, Any]:
    """The result for `--json`."""
    chosen = result.candidates.filter("chosen").row(0, named=True)
    return {
        "n_clusters": result.n_clusters,
        "sizes": result.sizes,
        "dispersion": result.dispersion,
        "strength": result.strength,
        "silhouette": chosen["silhouette"],
        "stability": chosen["stability"],
        "rows": result.rows,
        "method": type(result.estimator).__name__,
        "columns": result.columns,
        "profile": result.profile(),
        "candidates": result.candidates,
    }


def describe(result: Clustering) -> str:
    """The result for a terminal."""
    parts = [
        f"{headline(result)}\n{_wrapped(verdict(result))}",
        _clusters(result),
        _centres(result),
        _choice(result),
        describe_columns(result.preparation),
        "\n".join(_wrapped(f"Hint: {line}", "  ") for line in advice(result)),
    ]
    return "\n\n".join(filter(None, parts))


def _clusters(result: Clustering) -> str:
    profile, total = result._profile, sum(result.sizes)
    known = [[profile.response.name, *profile.response.spelled()]] if profile.response else []
    header = ["cluster", "rows", "share", *(printable(c[0], 24) for c in known)]
    starts = [
        [str(i), f"{size:,}", percent(size / total), *(column[i + 1] for column in known)]
        for i, size in enumerate(result.sizes)
    ]
    room = _WIDTH - sum(max(map(len, column)) + 2 for column in zip(header, *starts, strict=True))
    rows = []
    for i, start in enumerate(starts):
        lines = [""]
        for trait in profile.traits(result.preparation, i) or ["close to the average"]:
            if lines[-1] and len(lines[-1]) + len(trait) + 2 > room:
                lines.append("")
            lines[-1] += f"; {trait}" if lines[-1] else trait
        rows += [[*start, lines[0]], *([*[""] * len(start), line] for line in lines[1:])]
    return aligned([*header, "what sets it apart (cluster vs all rows)"], rows, ">>>")


def _centres(result: Clustering) -> str:
    """The typical values, with as many clusters side by side as fit."""
    names = [printable(feature.name, 24) for feature in result.preparation.features]
    columns = [
        [str(i), *cells] for i, cells in enumerate(result._profile.spelled(result.preparation))
    ]
    first = ["typical in cluster", *names]
    widest = max(len(cell) for column in columns for cell in column) + 2
    across = max((_WIDTH - max(map(len, first))) // widest, 1)
    blocks = -(-result.n_clusters // across)
    if blocks * len(first) > _MOST_LINES:
        return "The typical values are too many to print; see profile(), --report or --json."
    parts = np.array_split(np.arange(result.n_clusters), blocks)
    tables = (list(zip(first, *(columns[i] for i in part), strict=True)) for part in parts)
    return "\n\n".join(aligned(rows[0], rows[1:], "<" + ">" * across) for rows in tables)


def _choice(result: Clustering) -> str:
    tried = result.candidates["k"]
    if len(tried) == 1:
        return ""
    scores = scored_by(result)
    rows = [
        [
            row["k"],
            figure(row["dispersion"], 4),
            *("" if row[s] is None else f"{row[s]:.2f}" for s in scores),
            "chosen" * row["chosen"],
        ]
        for row in shortlist(result).iter_rows(named=True)
    ]
    table = aligned(["k", "dispersion", *scores, ""], rows, ">>>>>>")
    return (
        _wrapped(f"Tried k from {tried[0]} to {tried[-1]}. {result._evidence.reason}")
        + f"\n{table}"
    )


def describe_columns(preparation: Preparation) -> str:
    """Which columns were used, left out or repaired."""
    by_role = defaultdict(list)
    for name, role, _ in preparation.reasons.iter_rows():
        by_role[role].append(printable(name, 40))
    lines = []
    titles = {
        "number": "Numbers",
        "ordinal": "Grades",
        "category": "Categories",
        "response": "Response",
    }
    for role, title in titles.items():
        if by_role[role]:
            lines.append(_wrapped(f"{title}: {_few(by_role[role])}", "  "))
    repairs = [
        (printable(n, 40), printable(note)) for n, note in preparation.repairs.items() if note
    ]
    for title, notes in (("Left out", left_out(preparation)), ("Repaired", repairs)):
        lines += [f"{title}:"] * bool(notes)
        lines += [_wrapped(f"  {name}: {note}", "    ") for name, note in notes[:_MOST_NOTES]]
        lines += [f"  and {len(notes) - _MOST_NOTES} more"] * (len(notes) > _MOST_NOTES)
    return "\n".join(lines)


def _few(names: list[str]) -> str:
    more = f" and {len(names) - _MOST_NAMES:,} more" * (len(names) > _MOST_NAMES)
    return ", ".join(names[:_MOST_NAMES]) + more


def _wrapped(text: str, indent: str = "") -> str:
    return textwrap.fill(text, _WIDTH, subsequent_indent=indent, break_on_hyphens=False)
