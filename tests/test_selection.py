"""Stepwise regression, the genetic selector, and `covey select`."""

import json
from itertools import combinations

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats

from covey import GeneticFeatureSelector, StepwiseRegression
from covey.cli import main

# Woods, Steinour and Starke (1932), known from Hald: four ingredients of cement, and its heat.
CEMENT = np.array(
    [
        [7, 1, 11, 11, 7, 11, 3, 1, 2, 21, 1, 11, 10],
        [26, 29, 56, 31, 52, 55, 71, 31, 54, 47, 40, 66, 68],
        [6, 15, 8, 8, 6, 9, 17, 22, 18, 4, 23, 9, 8],
        [60, 52, 20, 47, 33, 22, 6, 44, 22, 26, 34, 12, 12],
    ]
).T
HEAT = [78.5, 74.3, 104.3, 87.6, 95.9, 109.2, 102.7, 72.5, 93.1, 115.9, 83.8, 113.3, 109.4]
DIRECTIONS = ["both", "forward", "backward"]


def correlated(seed, rows=40, columns=7):
    random = np.random.default_rng(seed)
    x = random.normal(size=(rows, columns)) @ (
        np.eye(columns) + random.normal(0, 0.4, [columns] * 2)
    )
    return x, x @ (random.normal(size=columns) * (random.random(columns) < 0.5)) + random.normal(
        size=rows
    )


def least_squares(x, y, columns):
    design = np.column_stack([np.ones(len(x)), x[:, sorted(columns)]])
    solution = np.linalg.lstsq(design, y)[0]
    return solution, ((y - design @ solution) ** 2).sum()


def partial_f(x, y, chosen, column):
    small, large = (least_squares(x, y, c)[1] for c in (chosen - {column}, chosen | {column}))
    freedom = len(x) - len(chosen | {column}) - 1
    f = (small - large) / large * freedom
    return f, stats.f.sf(f, 1, freedom)


def test_halds_cement():
    model = StepwiseRegression(p_enter=0.06).fit(CEMENT, HEAT)
    steps = model.steps_
    assert steps["action", "column"].rows() == [
        ("add", "x4"),
        ("add", "x1"),
        ("add", "x2"),
        ("remove", "x4"),
    ]
    assert_allclose(steps["f"][0], 22.7985, atol=1e-4)
    assert_allclose([model.intercept_, *model.coef_], [52.5773, 1.46831, 0.66225, 0, 0], rtol=1e-5)


@given(st.integers(0, 10**6), st.sampled_from(DIRECTIONS))
def test_every_step_is_the_best_by_least_squares(seed, direction):
    x, y = correlated(seed)
    model, everything = StepwiseRegression(direction=direction).fit(x, y), set(range(x.shape[1]))
    chosen = set(everything) if direction == "backward" else set()
    for _, action, name, f, p, _ in model.steps_.rows():
        column, rivals = int(name[1:]) - 1, everything - chosen if action == "add" else chosen
        best = max if action == "add" else min
        assert column == best(rivals, key=lambda rival: partial_f(x, y, chosen, rival)[0])
        assert_allclose([f, p], partial_f(x, y, chosen, column), rtol=1e-5, atol=1e-9)
        chosen ^= {column}
    assert direction == "forward" or all(partial_f(x, y, chosen, c)[1] <= 0.1 for c in chosen)
    outside = everything - chosen
    assert direction == "backward" or all(partial_f(x, y, chosen, c)[1] >= 0.05 for c in outside)
    fitted = [model.intercept_, *model.coef_[model.get_support()]]
    assert_allclose(fitted, least_squares(x, y, chosen)[0], atol=1e-7)


@pytest.mark.parametrize("direction", DIRECTIONS)
def test_an_exact_fit_and_a_duplicated_column(direction):
    x = np.random.default_rng(0).normal(size=(30, 5))
    x = np.column_stack([x, x[:, 1]])
    model = StepwiseRegression(direction=direction).fit(x, 3 * x[:, 1] - x[:, 4])
    assert model.get_support(indices=True).tolist() == [1, 4]


@pytest.mark.parametrize("direction", DIRECTIONS)
@pytest.mark.parametrize("columns", [60, 1200])
def test_more_columns_than_rows(direction, columns):
    x = np.random.default_rng(0).normal(size=(20, columns))
    model = StepwiseRegression(direction=direction).fit(x, y := 5 * x[:, 7] + 0.1 * x[::-1, 0])
    assert model.get_support()[7]
    assert model.get_support().sum() <= 18
    assert model.score(x, y) > 0.99


def test_with_nothing_selected_it_predicts_the_mean():
    model = StepwiseRegression(p_enter=1e-9).fit(CEMENT, HEAT)
    assert model.steps_.is_empty()
    assert_allclose(model.predict(CEMENT), np.mean(HEAT))


@pytest.mark.parametrize("direction", DIRECTIONS)
def test_max_features(direction):
    model = StepwiseRegression(direction=direction, max_features=1).fit(CEMENT, HEAT)
    assert model.transform(CEMENT).shape == (13, 1)


@pytest.mark.parametrize("seed", range(5))
def test_of_three_near_copies_one_is_taken(seed):
    random = np.random.default_rng(seed)
    x = random.normal(size=(500, 15))
    y = 3 * x[:, 0] + x[:, 5] + 0.7 * x[:, 9]
    x[:, 1:3] = x[:, :1] + random.normal(0, 0.1, (500, 2))
    first, *others = GeneticFeatureSelector(3).fit(x, y).get_support(indices=True)
    assert first < 3
    assert others == [5, 9]


@given(st.integers(0, 10**6), st.integers(1, 5))
def test_the_search_reaches_the_best_merit_of_all_subsets(seed, count):
    x, y = correlated(seed, columns=9)
    r = abs(np.corrcoef(x.T, y))
    ranked, novelty = np.argsort(-r[-1, :-1]), (1 - r / 0.9).clip(0)
    merits = (
        sum(r[-1, c] * novelty[c, list(subset[:place])].prod() for place, c in enumerate(subset))
        for subset in combinations(ranked, count)
    )
    assert_allclose(GeneticFeatureSelector(count).fit(x, y).merit_, max(merits))


def test_classes_as_text_and_more_columns_than_rows():
    x = np.random.default_rng(0).normal(size=(90, 1100))
    x[30:60, 1050] += 4  # the middle class stands out, which a correlation would miss
    model = GeneticFeatureSelector(1).fit(x, np.repeat(["a", "b", "c"], 30))
    assert model.get_feature_names_out().tolist() == ["x1051"]


@pytest.mark.parametrize(
    ("model", "y", "cause"),
    [
        (StepwiseRegression(p_enter=0.2), HEAT, "raise p_remove"),
        (StepwiseRegression(direction="up"), HEAT, "direction"),
        (StepwiseRegression(), [*HEAT[:-1], None], "row 12"),
        (StepwiseRegression(), HEAT[1:], "each of 13 rows"),
        (GeneticFeatureSelector(5), HEAT, "there are 4"),
        (GeneticFeatureSelector(1), [1] * 13, "constant"),
    ],
)
def test_bad_input_is_named(model, y, cause):
    with pytest.raises(ValueError, match=cause):
        model.fit(CEMENT, y)


@pytest.mark.parametrize("method", ["stepwise", "forward", "backward", "genetic"])
def test_the_command_takes_neither_an_id_nor_the_response(method, tmp_path, capsys):
    random = np.random.default_rng(0)
    table = pl.DataFrame(random.normal(size=(200, 4)), list("abcd"))
    table = table.with_columns(kind=random.choice(["p", "q"], 200))
    table = table.with_columns(y=pl.col("b") + 2 * (pl.col("kind") == "p")).with_columns(key="y")
    table.with_columns(y=table["y"].scatter(3, None)).write_csv(path := tmp_path / "t.csv")
    flags = ["--response", "y", "--id", "key", "--method", method, "-n", "2", "--json"]
    assert main(["select", str(path), *flags, "-o", str(tmp_path / "out.csv")]) == 0
    assert json.loads(capsys.readouterr().out)["selected"] == ["b", "kind"]
    assert pl.read_csv(tmp_path / "out.csv").columns == ["b", "kind", "y", "key"]


@pytest.mark.parametrize("flags", [[], ["--method", "genetic", "-n", "1"]])
def test_a_yachts_resistance_goes_with_its_speed(flags, shared_data, capsys):
    path = shared_data / "book" / "YachtHydrodynamics.xlsx"
    assert main(["select", str(path), "--response", "ResResistance", *flags]) == 0
    assert capsys.readouterr().out.startswith("Selected for ResResistance: FroudeNumber\n")
