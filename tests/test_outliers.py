"""`covey.outliers`, its plot and its command."""

import json

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from polars.testing import assert_frame_equal

import covey
from covey.cli import main
from covey.job.outliers.finding import METHODS

every_method = pytest.mark.parametrize("method", METHODS)


def people(rows=600, seed=0):
    random = np.random.default_rng(seed)
    height = random.normal(170, 9, rows)
    return pl.DataFrame(
        {
            "height": height,
            "kg": height - 100 + random.normal(0, 3, rows),
            "age": random.uniform(20, 70, rows),
            "plan": random.choice(["basic", "gold"], rows),
        }
    )


def changed(table, row, **cells):
    return table.with_columns(table[name].clone().scatter(row, v) for name, v in cells.items())


@every_method
@pytest.mark.parametrize("value", [45_000.0, -1e300, np.inf])
def test_a_wild_value_is_seen_uncapped_and_blamed(method, value):
    found = covey.outliers(changed(people(), 17, age=value), method=method)
    assert found.schema == {"score": pl.Float64, "is_outlier": pl.Boolean, "column": pl.String}
    assert found.row(17)[1:] == (True, "age")
    assert 1000 < found["score"][17] == found["score"].max() < np.inf
    assert found["is_outlier"].mean() < 0.02


@every_method
def test_an_odd_combination_of_usual_values(method):
    found = covey.outliers(changed(people(), 5, height=190.0, kg=50.0), method=method)
    assert found.row(5)[1:] in [(True, "height"), (True, "kg")]


@pytest.mark.parametrize("method", ["auto", "neighbors", "cluster"])
@pytest.mark.parametrize("rows", [600, 9000])
def test_a_stray_category(method, rows):
    found = covey.outliers(changed(people(rows), 9, plan="platinum"), method=method)
    assert found.row(9)[1:] == (True, "plan")


@pytest.mark.parametrize(
    ("usual", "stray"), [(0, 1), (False, True), ("on", "off"), ("5.5", "90.5")]
)
def test_the_exception_in_a_column_that_is_otherwise_constant(usual, stray):
    table = people(9000).with_columns(state=pl.Series([usual] * 8999 + [stray]))
    assert covey.outliers(table).row(-1)[1:] == (True, "state")


def test_a_flag_that_one_row_in_twenty_has_makes_few_outliers():
    table = people(2000).with_columns(smokes=(np.arange(2000) % 20 == 0) * 1)
    assert covey.outliers(table)["is_outlier"].mean() < 0.02


@pytest.mark.parametrize("method", ["auto", "cluster", "genetic"])
def test_a_tiny_cluster_does_not_vouch_for_itself(method):
    x = np.random.default_rng(0).normal(size=(2000, 4))
    x[:25] = 9 + x[:25] / 20
    flagged = covey.outliers(x, method=method)["is_outlier"]
    assert flagged[:25].all()
    assert flagged[25:].sum() < 20


@pytest.mark.parametrize("method", ["auto", "neighbors", "cluster"])
def test_a_distant_segment_belongs(method):
    x = np.random.default_rng(0).normal(size=(2000, 4))
    x[:300] += 12
    assert covey.outliers(x, method=method)["is_outlier"].mean() < 0.02


def test_the_genetic_search_finds_the_rows_that_bend_a_regression():
    random = np.random.default_rng(0)
    table = pl.DataFrame(x := random.normal(size=(300, 3)), list("abc"))
    y = x @ [2, -1, 0] + random.normal(0, 0.1, 300)
    bent = np.sort(np.argsort(x[:, 0])[-15:])
    y[bent] -= 4
    table = changed(table.with_columns(y=y), 0, y=None)
    found = covey.outliers(table, method="genetic", response="y")
    assert found["is_outlier"].arg_true().to_list() == bent.tolist()
    assert set(found["column"][bent]) == {"y"}
    assert found["score"][0] is None


def test_the_id_and_the_response_are_never_features():
    table = people()
    more = table.with_columns(key=np.arange(600.0) ** 4, y=-(np.arange(600.0) ** 3))
    assert_frame_equal(covey.outliers(more, id="key", response="y"), covey.outliers(table))


@every_method
def test_gaps_are_not_outliers_and_an_empty_row_has_no_score(method):
    table = changed(changed(people(), 1, age=None), 2, **dict.fromkeys(people().columns))
    found = covey.outliers(table, method=method)
    assert not found["is_outlier"][1]
    assert found.row(2) == (None, False, None)


@every_method
def test_neither_the_order_of_rows_nor_the_threads_change_a_bit(method):
    table, order = people(7000), np.random.default_rng(0).permutation(7000)
    with covey.config(threads=1):
        expected = covey.outliers(table, method=method)[order]
    with covey.config(threads=3):
        assert_frame_equal(covey.outliers(table[order], method=method), expected, check_exact=True)


def test_every_instruction_set_agrees(simd_level, monkeypatch):
    actual = covey.outliers(people())
    monkeypatch.delenv("COVEY_SIMD")
    assert_frame_equal(actual, covey.outliers(people()))


@given(st.floats(1e-9, 1e9), st.floats(-1e3, 1e3))
def test_units_change_nothing(factor, offset):
    table = people(100)
    other = table.with_columns((pl.col("age") + offset) * factor)
    assert_allclose(covey.outliers(other)["score"], covey.outliers(table)["score"], rtol=1e-3)


@given(
    st.lists(st.tuples(st.integers(0, 2), st.floats(allow_nan=False) | st.none()), max_size=15),
    st.sampled_from(METHODS),
)
def test_any_small_table_gets_finite_scores_and_flags_the_highest(rows, method):
    schema = {"a": pl.Int64, "b": pl.Float64}
    table = pl.DataFrame([(0, 0.0), (1, 0.0), (1, 0.0), *rows], schema, orient="row")
    found = covey.outliers(table, method=method)
    assert found["score"].is_finite().all()
    assert found.sort("score")["is_outlier"].is_sorted()


def test_contamination_sets_the_share():
    assert covey.outliers(people(), contamination=0.05)["is_outlier"].sum() == 30


@pytest.mark.parametrize(
    ("table", "options", "cause"),
    [
        (people(2), {}, "needs 3 or more"),
        (people(), {"method": "forest"}, "method"),
        (people(), {"contamination": 0.9}, "contamination"),
        (people(), {"response": "weight"}, "response: .*'weight'"),
        (pl.DataFrame({"a": [1.0] * 9}), {}, "no column to use"),
    ],
)
def test_bad_input_is_named(table, options, cause):
    with pytest.raises(ValueError, match=cause):
        covey.outliers(table, **options)


@pytest.mark.parametrize(("name", "area"), [("cardio", 0.93), ("thyroid", 0.98)])
def test_known_outliers_rank_high(name, area, shared_data):
    table = covey.read(shared_data / "tables" / f"outliers_{name}.parquet")
    scores = covey.outliers(table, response="label")["score"]
    assert covey.metrics.roc_curve(table["label"], scores).auc > area


def test_the_command(tmp_path, capsys):
    table = changed(people(), 17, age=450.0).with_columns(key=pl.format("0{}", pl.row_index()))
    table.write_csv(path := tmp_path / "t.csv")
    out, picture = tmp_path / "out.parquet", tmp_path / "p.png"
    flags = ["--id", "key", "-o", str(out), "--plot", str(picture), "--json"]
    assert main(["outliers", str(path), *flags]) == 0
    worst = json.loads(capsys.readouterr().out)["outliers"][0]
    assert (worst["row"], worst["key"], worst["column"]) == (17, "017", "age")
    assert pl.read_parquet(out).columns == [*table.columns, "score", "is_outlier", "column"]
    assert picture.read_bytes().startswith(b"\x89PNG")
