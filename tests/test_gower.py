"""Gower's dissimilarity on mixed columns."""

from datetime import date, datetime, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import covey
from covey import Gower
from covey.dissimilarity import measure
from covey.storage import save

WORKED = pl.DataFrame({"test": list("ABCA"), "grade": [3, 1, 2, 3], "size": [445, 22, 164, 1210]})
WORKED_PAIRS = [0.91679, 0.58303, 0.08321, 0.66710, 1, 0.66624]
GRADES = ["fair", "good", "excellent"]


def mixed(rows=75, seed=0):
    random = np.random.default_rng(seed)

    def holed(values):
        return pl.Series(values).scatter(np.flatnonzero(random.random(rows) < 0.15), None)

    return pl.DataFrame(
        {
            "number": holed(random.normal(size=rows)),
            "text": holed(random.choice(list("abcd"), rows)),
            "whole": random.integers(-9, 9, rows),
            "flag": holed(random.random(rows) < 0.5),
            "rare": holed(random.random(rows) < 0.2),
        }
    )


def naive(frame, weights):
    def term(column, a, b):
        if a is None or b is None or (column.name == "rare" and not a and not b):
            return None
        return abs(a - b) / (column.max() - column.min()) if column.dtype.is_numeric() else a != b

    def weighted(a, b):
        terms = [term(*cells) for cells in zip(frame, a, b, strict=True)]
        kept = [i for i, it in enumerate(terms) if it is not None]
        return np.average([terms[i] for i in kept], weights=[weights[i] for i in kept])

    rows = frame.rows()
    return [weighted(a, b) for i, a in enumerate(rows) for b in rows[i + 1 :]]


def test_a_weighted_table_with_gaps_agrees_with_the_definition(simd_level):
    frame, weights = mixed(40), [1, 3, 0.7, 0, 2]
    actual = covey.pdist(frame, Gower(asymmetric=["rare"], weights=weights))
    assert_allclose(actual, naive(frame, weights), atol=1e-14)
    by_name = Gower(asymmetric="rare", weights={"text": 3, "whole": 0.7, "flag": 0, "rare": 2})
    assert_array_equal(covey.pdist(frame, by_name), actual)


def test_the_worked_example_with_each_way_to_give_an_order():
    words = [GRADES[grade - 1] for grade in WORKED["grade"]]
    text = WORKED.with_columns(grade=pl.Series(words))
    ordered = text.to_pandas().astype({"grade": pd.CategoricalDtype(GRADES, ordered=True)})
    for table, ordinal in [
        (WORKED, ["grade"]),
        (WORKED.with_columns(pl.col("grade") ** 5), [1]),
        (text, {"grade": GRADES}),
        (text.cast({"grade": pl.Enum(GRADES)}), ["grade"]),
        (ordered, ["grade"]),
        (WORKED.rows(), [1]),
        (np.array(WORKED.rows(), dtype=object), [1]),
    ]:
        actual = covey.pdist(table, Gower(ordinal=ordinal, ratio=[2]))
        assert_allclose(actual, WORKED_PAIRS, atol=1e-5)


def test_gaps_drop_out_and_rows_with_nothing_in_common_are_at_one():
    assert covey.pdist([[0, 0], [None, 5], [10, 10]], "gower").tolist() == [0.5, 1, 0.5]
    assert covey.pdist([[0, np.nan], [np.nan, 1], [np.nan, np.nan]], "gower").tolist() == [1, 1, 1]
    assert covey.pdist([[-8], [-4], [0]], "gower").tolist() == [0.5, 1, 0.5]


def test_asymmetric_flags_are_jaccards():
    flags = np.random.default_rng(0).random((60, 4)) < 0.2
    expected = covey.pdist(flags, "jaccard")
    assert_allclose(covey.pdist(flags, Gower(asymmetric=range(4))), expected)
    assert_allclose(covey.pdist(np.where(flags, "Y", "N"), Gower(asymmetric=range(4))), expected)


def test_it_is_the_default_for_any_mixed_frame():
    frame = mixed()
    expected = covey.pdist(frame, "gower")
    for table in (frame, frame.lazy(), frame.cast({"text": pl.Categorical})):
        assert_array_equal(covey.pdist(table), expected)
    assert_array_equal(covey.pdist(frame.to_pandas()), expected)


def test_times_count_as_numbers():
    days = [0, 1, 4]
    frame = pl.DataFrame(
        {
            "day": [date(2020, 1, 1) + timedelta(n) for n in days],
            "moment": [datetime(2020, 1, 1) + timedelta(n) for n in days],
            "span": [timedelta(n) for n in days],
        }
    )
    assert_allclose(covey.pdist(frame), [0.25, 1, 0.75])
    retyped = frame.cast({"day": pl.Datetime("ns"), "moment": pl.Date})
    assert_allclose(covey.cdist(frame, retyped), covey.cdist(frame, frame), atol=1e-9)


def test_new_rows_are_measured_by_the_saved_fit(tmp_path):
    fitted, new = mixed(), mixed(20, seed=1).with_columns(pl.col("whole") * 3)
    save(measure(fitted, Gower(ordinal=["whole"])).keep(), tmp_path / "rows.covey")
    anchors = covey.load(tmp_path / "rows.covey")
    together = anchors.measure(new.cast({"text": pl.Enum(list("dcba"))})).rows
    assert_array_equal(np.vstack([anchors.measure(new[i]).rows for i in range(20)]), together)
    alone = [covey.neighbors(fitted, 5, query=new[i]).distances[0] for i in range(20)]
    assert_array_equal(alone, covey.neighbors(fitted, 5, query=new).distances)


def test_codes_and_constant_columns():
    assert covey.pdist([[1], [2], [9], [1]], Gower(nominal=[0])).tolist() == [1, 1, 0, 1, 1, 1]
    assert covey.pdist([[0, 7], [1, 7]], "gower").tolist() == [0.5]
    found = covey.neighbors([[0, 7], [1, 7]], 1, query=[[0, 900]], metric="gower")
    assert found.distances.tolist() == [[0.5]]


@pytest.mark.parametrize(
    ("metric", "message"),
    [
        (Gower(ordinal=["test"]), "column 'test' is text"),
        (Gower(ordinal={"test": ["A", "B"]}), "row 2 .* 'C', not among its levels"),
        (Gower(ratio=["test"]), "column 'test', row 0 .* must hold numbers"),
        (Gower(ratio=["sise"]), "no column 'sise'"),
        (Gower(ratio=[3]), "position in ratio"),
        (Gower(ratio=["size"], ordinal=["size"]), "both ordinal and ratio"),
        (Gower(asymmetric=["grade"]), "column 'grade', row 0 .* 0 or 1"),
        (Gower(weights=[1, 1]), "each of the 3 columns"),
        (Gower(weights={"size": -1}), "weight of column 'size'"),
        (Gower(weights=[0, 0, 0]), "0 for every column"),
    ],
    ids=str,
)
def test_senseless_choices_are_named(metric, message):
    with pytest.raises(ValueError, match=message):
        covey.pdist(WORKED, metric)


def test_unusable_cells_are_named():
    with pytest.raises(ValueError, match=r"column 0, row 1 .* above 0"):
        covey.pdist([[1], [0]], Gower(ratio=[0]))
    with pytest.raises(ValueError, match=r"column 0, row 1 .* inf"):
        covey.pdist([[1], [np.inf]], "gower")
    with pytest.raises(ValueError, match=r"row 50 .* 'l2'"):
        covey.pdist(pl.DataFrame({"age": [*map(str, range(50)), "l2"]}))
    nested = WORKED.with_columns(tags=pl.lit([1]))
    with pytest.raises(TypeError, match="column 'tags'"):
        covey.pdist(nested)
    assert_array_equal(covey.pdist(nested, Gower(weights={"tags": 0})), covey.pdist(WORKED))
