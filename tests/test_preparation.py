from datetime import date, time, timedelta
from decimal import Decimal

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from covey import Scaler
from covey.table import source
from covey.table.capping import find_limits
from covey.table.preparation import Preparation, prepare

N = 400
RANDOM = np.random.default_rng(0)
X = RANDOM.normal(50, 5, N)
PICK = RANDOM.integers(0, 3, N)


def fit(column, name="c", **options):
    table = pl.DataFrame({"x": X, name: column})
    return table, Preparation.fit(table, **options)


def cycle(*values):
    return [values[i % len(values)] for i in range(N)]


@pytest.mark.parametrize(
    ("column", "role", "note"),
    [
        (RANDOM.permutation(N) + 1000, "id", "row counter"),
        (np.arange(N, dtype=float), "id", "row counter"),
        (RANDOM.choice(10 * N, N, replace=False), "number", ""),
        (RANDOM.integers(0, N, N), "number", ""),
        ([f"C{i}" for i in range(N)], "id", "a key"),
        ([f"{i:04}" for i in range(N)], "id", "a key"),
        ([f"called on day {i} again" for i in range(N)], "ignored", "free text"),
        ([f"g{i // 3}" for i in range(N)], "ignored", "too many categories"),
        ([7] * N, "ignored", "constant: always 7"),
        (cycle("a", None), "ignored", "constant"),
        ([0.0] * (N - 1) + [1.0], "ignored", "constant but for"),
        ([None] * N, "ignored", "no values"),
        ([float("nan")] * N, "ignored", "no values"),
        (cycle(date(2024, 1, 1), date(2024, 5, 1)), "ignored", "dates"),
        (cycle("01/02/2024", "13/02/2024"), "ignored", "dates"),
        (cycle("1 Feb 2024", "13 Feb 2024"), "ignored", "dates"),
        (cycle(time(8), time(9)), "ignored", "times"),
        (cycle([1], [2, 3]), "ignored", "List"),
        (cycle({"a": 1}, {"a": 2}), "ignored", "Struct"),
        (cycle(b"a", b"b"), "ignored", "Binary"),
        (cycle(timedelta(1), timedelta(2)), "number", "seconds"),
        (cycle(Decimal("1.10"), Decimal("2.25")), "number", ""),
        (cycle(True, False), "category", "2 categories"),
        (pl.Series(cycle("1", "2"), dtype=pl.Enum(["2", "1", "3"])), "category", "2 categories"),
        (cycle("1", "2", "3"), "category", "codes"),
        (cycle("02134", "10001"), "category", "codes"),
        (cycle("1", "2", "3 or more"), "category", "'3 or more'"),
        (cycle("1.5", "NA", "2.5"), "number", "133 gaps"),
        (cycle("Bern", "bern ", "BERN.", "Chur"), "category", "2 categories; 2 spellings merged"),
        (cycle("a", "A", "b"), "category", "3 categories"),
        ([*cycle("a", "b")[2:], "y", "z"], "category", "2 rare pooled"),
        ([*X[1:], np.inf], "number", "1 gap (1 infinite)"),
    ],
)
def test_each_column_gets_a_role_and_a_reason(column, role, note):
    table, preparation = fit(column)
    _, found_role, found_note = preparation.columns.row(1)
    assert found_role == role
    assert note in found_note
    assert np.isfinite(preparation.matrix(table)).all()


def test_names_tell_codes_and_dates_from_measurements():
    assert fit(PICK, "storeId")[1].columns["role"][1] == "category"
    assert fit(PICK, "paid")[1].columns["role"][1] == "number"
    assert fit(PICK + 45_000, "start_date")[1].columns["role"][1] == "ignored"
    assert fit(PICK + 45_000, "salary")[1].columns["role"][1] == "number"


@pytest.mark.parametrize("spelling", ["${:,.2f}", "{:.2f} kg", "{:.2f}%", "{:.2f} €"])
def test_numbers_with_one_unit_are_numbers(spelling):
    values = (X * 30).round(2)
    table, preparation = fit([spelling.format(value) for value in values])
    np.testing.assert_allclose(
        preparation.matrix(table)[:, 1], (values - values.mean()) / values.std()
    )


def test_a_stray_word_is_named_until_the_user_settles_it():
    column = [f"{value:.1f}" for value in X]
    column[17] = "fifty"
    with pytest.raises(ValueError, match=r"'c' holds numbers, but row 17 .* is 'fifty'"):
        fit(column)
    _, preparation = prepare(pl.DataFrame({"c": column}), missing_values="fifty")
    assert "1 gap filled" in preparation.columns["note"][0]


@pytest.mark.parametrize("scale", ["standard", "mean_absolute", "robust", "range", "whiten"])
def test_clean_numbers_are_scaled_as_by_the_scaler(scale):
    table, preparation = fit(X + RANDOM.normal(size=N) + 1.7e9, scale=scale)
    np.testing.assert_allclose(
        preparation.matrix(table), Scaler(scale).fit_transform(table), atol=1e-5
    )


def test_declared_roles_weights_and_orders():
    table = pl.DataFrame(
        {
            "Row": range(N),
            "size": cycle("S", "L", "M", None),
            "kind": PICK,
            "day": cycle("2024-01-01", "2024-01-03"),
            "x": X,
        }
    )
    preparation = Preparation.fit(
        table,
        columns=["row", "size", "kind", "day"],
        ordinal={"size": ["S", "M", "L"]},
        categorical="kind",
        weights={"size": 2},
        scale=None,
    )
    assert preparation.columns["role"].to_list() == [
        "number",
        "ordinal",
        "category",
        "number",
        "ignored",
    ]
    matrix = preparation.matrix(table)
    assert matrix[:4, 1].tolist() == [0, 4, 2, 2]
    assert matrix[1, -1] - matrix[0, -1] == 2


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"id": "nope"}, "id: the table has no column 'nope'"),
        ({"columns": [0]}, "takes names"),
        ({"exclude": ["x", "c"]}, "no column to use"),
        ({"ordinal": "c"}, "no order of its own"),
        ({"ordinal": {"c": ["a", "z"]}}, "is 'b'"),
        ({"weights": {"x": -1}}, "at least 0"),
        ({"scale": "zscore"}, "scale must be one of"),
    ],
)
def test_bad_wishes_are_named(options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        fit(cycle("a", "b"), **options)


def test_another_table_is_matched_by_name_and_text():
    _, preparation = fit(cycle("a", "a", "a", "b"))
    later = pl.DataFrame(
        {"C": pl.Series(["b", "new", None], dtype=pl.Categorical), "x": [None, 50, 50]}
    )
    matrix = preparation.matrix(later)
    assert matrix[:, 1:].tolist() == [[0, 1], [0, 0], [0.75, 0.25]]
    assert matrix[0, 0] == pytest.approx((np.median(X) - X.mean()) / X.std())
    assert preparation.mixed(later)["c"].to_list() == ["b", "(other)", None]
    assert preparation.mixed(later)["x"][0] is None


@pytest.mark.parametrize("typos", [[50_000], [-50_000], [45_000, 52_000, 58_000], [1e300]])
def test_a_typo_does_not_shrink_its_column(typos):
    table, preparation = fit(np.r_[typos, X[len(typos) :]])
    assert f"{len(typos)} wild value" in preparation.columns["note"][1]
    assert preparation.matrix(table)[:, 1].std() == pytest.approx(1)
    assert preparation.features[1].scale == pytest.approx(X.std(), rel=0.05)
    assert abs(preparation.matrix(table, capped=False)[0, 1]) > 1000


@pytest.mark.parametrize(
    "values",
    [
        np.r_[RANDOM.normal(size=995), RANDOM.normal(500, 50, 5)],
        np.r_[np.zeros(920), RANDOM.exponential(100, 80)],
        RANDOM.lognormal(size=50_000),
    ],
    ids=["segment", "zeros", "long tail"],
)
def test_real_values_are_not_capped(values):
    edges, _ = find_limits(np.sort(values))
    assert edges == (values.min(), values.max())


@given(st.lists(st.floats(-1e12, 1e12), min_size=1, max_size=60))
def test_limits_keep_nearly_every_value(values):
    ordered = np.sort(values)
    (low, high), (lower, upper) = find_limits(ordered)
    assert lower <= low <= high <= upper
    assert ((ordered < low) | (ordered > high)).sum() <= len(values) // 5


@pytest.mark.parametrize("zeros", [0, 0.9])
def test_a_large_table_is_prepared_alike_in_any_order_or_place(tmp_path, monkeypatch, zeros):
    monkeypatch.setattr(source, "_SAMPLE_ROWS", 2000)
    monkeypatch.setattr("covey.table.splitting._SMALL_CELLS", 0)
    monkeypatch.setattr("covey.table.parts._MOST_ROWS", 4096)
    values = RANDOM.exponential(size=20_000) * (RANDOM.random(20_000) >= zeros)
    table = pl.DataFrame({"x": values})
    table.sample(fraction=1, shuffle=True, seed=0).write_parquet(tmp_path / "t.parquet")
    (feature,) = Preparation.fit(table).features
    assert [feature] == Preparation.fit(tmp_path / "t.parquet").features
    assert feature.scale == pytest.approx(values.std(), rel=1e-4)
    assert feature.fill == pytest.approx(np.median(values), abs=0.05)


def test_a_new_number_ranks_between_the_fitted_ones():
    preparation = Preparation.fit(pl.DataFrame({"n": [1, 10, 1000]}), ordinal="n", scale=None)
    assert preparation.matrix([[10], [505], [5000]]).tolist() == [[1], [1.5], [2]]
    with pytest.raises(ValueError, match="2 columns without names"):
        preparation.matrix([[1, 2]])


def test_numbers_with_a_gap_word_are_not_retyped():
    preparation = Preparation.fit(pl.DataFrame({"n": [1, 2, 9]}), scale=None)
    assert preparation.matrix(pl.DataFrame({"n": ["7", "n/a"]})).tolist() == [[7], [2]]


def test_the_metaneural_columns_are_no_features():
    table = pl.DataFrame({"x1": X, "response": PICK, "id": PICK * 7})
    assert Preparation.fit(table).columns["role"].to_list() == ["number", "response", "id"]
