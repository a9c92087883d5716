"""`covey.validate`, `Clustering.calibrate`, their plots and their commands."""

import json
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from polars.testing import assert_frame_equal
from sklearn import metrics as peer
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import LeaveOneOut, cross_val_predict
from sklearn.neighbors import KNeighborsClassifier

import covey
from covey.cli import main
from covey.job.target import Target
from covey.job.validation.splits import USUAL_FOLDS, Splits, Units
from covey.plot import canvas
from covey.table.source import Source

PENGUINS = str(Path(__file__).parent.parent / "docs" / "penguins.csv")
every_scheme = pytest.mark.parametrize("scheme", USUAL_FOLDS)


def noise(rows=120, seed=0):
    return pl.DataFrame(np.random.default_rng(seed).normal(size=(rows, 4)), list("abcd"))


def score(result, metric, column="value"):
    return result.scores.filter(metric=metric)[column].item()


class Spy:
    """A regressor that shows what it is given."""

    def __init__(self, show):
        self.show = show

    def fit(self, x, y):
        self.show(x, y)
        return self

    def predict(self, x):
        return np.zeros(len(x))


def fits(table, response, **options):
    seen = []
    covey.validate(Spy(lambda *xy: seen.append(xy)), table, response, task="regression", **options)
    return seen


@pytest.mark.parametrize("model", ["cluster", "local", "svm"])
def test_a_random_response_shows_no_skill(model):
    areas, fits = [], []
    for seed in range(8):
        random = np.random.default_rng(100 + seed)
        classes = random.choice(["rare", "usual"], 120, p=[0.25, 0.75])
        areas.append(covey.validate(model, noise(seed=seed), classes).scores.row(2))
        if seed < 3:
            fits.append(score(covey.validate(model, noise(), random.normal(size=120)), "r2"))
    assert abs(np.mean([value for _, value, *_ in areas]) - 0.5) < 0.06
    assert sum(low <= baseline <= high for *_, low, high, baseline in areas) >= 7
    assert max(fits) < 0.05


@every_scheme
def test_a_model_that_memorises_shows_no_skill(scheme):
    classes = np.random.default_rng(1).permutation(np.arange(80) % 2)
    result = covey.validate(KNeighborsClassifier(1), noise(80), classes, scheme=scheme)
    assert score(result, "accuracy", "low") < 0.5 == score(result, "accuracy", "baseline")


@pytest.mark.parametrize("options", [{}, {"scale": "whiten"}, {"ordinal": "grade"}])
def test_held_out_rows_do_not_shape_the_preparation(options):
    table = noise(60).with_columns(
        y=np.arange(60.0), grade=np.arange(60) % 3 * 10, kind=pl.lit("p")
    )
    table = table.with_columns(table["kind"].scatter(range(20), "q"), table["b"].scatter(5, None))
    ((x, y),) = fits(table, "y", scheme="holdout", **options)
    is_held = ~pl.col("y").is_in(y)
    other = table.with_columns(
        pl.when(is_held)
        .then(pl.col("a", "b", "grade") * 50 + 3)
        .otherwise(pl.col("a", "b", "grade")),
        pl.when(is_held).then(pl.lit("new")).otherwise("kind").alias("kind"),
    )
    assert_allclose(fits(other, "y", scheme="holdout", **options)[0][0], x)


@every_scheme
def test_neither_the_response_nor_an_id_is_a_feature(scheme):
    y = np.sort(np.random.default_rng(0).normal(size=40))
    table = noise(40).with_columns(
        y=y, key=y, counter=np.arange(40), name=pl.Series(y).cast(str) + "xy z"
    )
    for response in ("y", table["y"]):
        seen = fits(table.select(pl.exclude("key"), "key"), response, id="key", scheme=scheme)
        assert {x.shape[1] for x, _ in seen} == {4}


def test_a_response_that_went_through_numpy_is_still_no_feature():
    table = noise(40).with_columns(y=pl.Series([None, *(np.arange(39) ** 2).tolist()]))
    assert {x.shape[1] for x, _ in fits(table, table["y"].to_numpy())} == {4}


def test_rows_that_share_an_id_stay_together():
    table = noise(80).with_columns(key=np.arange(80) * 7, y=np.arange(80) % 2)
    thrice, model = pl.concat([table] * 3), KNeighborsClassifier(1)
    assert score(covey.validate(model, thrice, "y", exclude="key"), "accuracy") > 0.9
    assert score(covey.validate(model, thrice, "y", id="key"), "accuracy") < 0.65


@given(
    st.lists(st.sampled_from(["a", "b", None]), max_size=40),
    st.sampled_from(list(USUAL_FOLDS)),
    st.integers(1, 3),
)
def test_splits_keep_units_apart_and_every_class_in_training(more, scheme, copies):
    classes = pl.Series("y", np.repeat(["a", "b"] * 5 + more, copies).tolist())
    target, ids = Target.of(Source(classes.to_frame()), "y"), np.arange(len(classes)) // copies
    units, times = Units.of(target, ids, np.random.default_rng(0)), np.zeros(len(ids))
    for seen, unseen in Splits.of(scheme, None, target, units, 0):
        assert not set(ids[seen]) & set(ids[unseen])
        assert set(classes[seen]) >= {"a", "b"}
        times[unseen] += 1
    assert scheme in ("holdout", "bootstrap") or (times == 1).all()


def test_leave_one_out_regression_is_that_of_scikit_learn():
    x = np.random.default_rng(0).uniform(size=(30, 3))
    y = x[:, 0] ** 2 + x[:, 1]
    result = covey.validate(LinearRegression(), x, y, scheme="loo")
    expected = cross_val_predict(LinearRegression(), x, y, cv=LeaveOneOut())
    assert_allclose(result.predictions, expected)
    scorers = (peer.r2_score, peer.root_mean_squared_error, peer.mean_absolute_error)
    assert_allclose(result.scores["value"], [scorer(y, expected) for scorer in scorers])
    assert_allclose(score(result, "rmse", "baseline"), y.std())
    assert result.confusion is None


def test_unknown_rows_are_predicted_and_not_scored():
    result = covey.validate("cluster", PENGUINS, "sex")
    assert result.predictions.null_count() == 0
    assert result.confusion.matrix.sum() == 333
    known = result.actual.is_not_null()
    actual, predicted = result.actual.filter(known), result.predictions.filter(known)
    expected = [
        peer.accuracy_score(actual, predicted),
        peer.balanced_accuracy_score(actual, predicted),
        peer.roc_auc_score(actual == "male", result.class_scores["male"].filter(known)),
    ]
    assert_allclose(result.scores["value"], expected)


@pytest.mark.parametrize(
    ("model", "ensemble"),
    [
        *((name, None) for name in ("cluster", "local", "pcr", "pls", "svm", "ann")),
        ("local", "bagging"),
        ("pls", "boosting"),
    ],
)
def test_every_named_model_learns_classes_and_values(model, ensemble):
    table, options = noise(), {"ensemble": ensemble, "scheme": "holdout"}
    y = table["a"] + table["b"] + 6 * (table["c"] > 0).cast(int)
    table = table.with_columns(pl.col("c") + 8 * (pl.col("c") > 0))
    assert score(covey.validate(model, table, y, **options), "r2") > 0.8
    assert score(covey.validate(model, table, table["c"] > 0, **options), "auc") > 0.9


@pytest.mark.parametrize("options", [{"model": "svm"}, {"model": "local", "ensemble": "bagging"}])
def test_without_scikit_learn_the_error_says_how_to_install_it(options, monkeypatch):
    monkeypatch.delitem(sys.modules, "covey.job.validation.borrowed", raising=False)
    monkeypatch.setitem(sys.modules, "sklearn", None)
    with pytest.raises(ImportError, match=r'pip install "\.\[models\]"'):
        covey.validate(table=PENGUINS, response="sex", **options)


@every_scheme
def test_importance_and_sensitivity_recover_a_linear_model(scheme):
    table = noise(50).with_columns(y=3 * pl.col("c") - pl.col("a"))
    result = covey.validate(LinearRegression(), table, "y", scheme=scheme)
    importance = result.importance()
    assert importance["column"][:2].to_list() == ["c", "a"]
    assert_allclose(importance["importance"][2:], 0, atol=1e-9)
    assert_allclose(np.polyfit(*result.sensitivity("c"), 1)[0], 3, rtol=0.01)


def test_a_miss_counts_by_its_steps():
    grades = ["low", "middle", "high"]
    table = noise().with_columns(y=np.take(grades, np.digitize(noise()["a"], [-0.5, 0.5])))
    result = covey.validate("cluster", table, "y", ordered=grades)
    assert result.classes == grades
    steps = abs(np.arange(3)[:, None] - np.arange(3))
    assert_allclose(score(result, "steps_off"), (steps * result.confusion.matrix).sum() / 120)
    assert_frame_equal(
        covey.validate("cluster", table, "y", ordinal={"y": grades}).scores, result.scores
    )


@pytest.mark.parametrize(
    ("response", "options", "cause"),
    [
        ("nothing", {}, "response: .*'nothing'"),
        (None, {}, "name of a column"),
        ([None] * 120, {}, "missing in every row"),
        (["a"] * 120, {}, "one class only, 'a'"),
        (["a"] * 117 + ["b"] * 3, {}, "class 'b' of 'y' has only 3 rows, too few for 5 folds"),
        (["a", "b"], {}, "each of 120 rows"),
        (["a", "b"] * 60, {"task": "regression"}, "needs numbers"),
        (["a", "b"] * 60, {"ordered": True}, "no order of their own"),
        ("a", {"scheme": "twofold"}, "scheme"),
        ("a", {"folds": 1}, "folds"),
        ("a", {"model": "forest"}, "model"),
        ("a", {"model": covey.PCA(1)}, "must predict"),
        ("a", {"model": covey.KMeans(2)}, "'a' is a value"),
    ],
)
def test_bad_input_is_named(response, options, cause):
    with pytest.raises((ValueError, TypeError), match=cause):
        covey.validate(table=noise(), response=response, **{"model": "local"} | options)


def test_calibration_finds_a_class_of_three_percent():
    place = np.arange(1000)
    table = noise(1000).with_columns(pl.all() + 6 * (place < 80), ill=(place < 28) | (place > 997))
    groups = covey.cluster(table, 2, response="ill")
    result = groups.calibrate(table, "ill")
    assert result.per_cluster["cluster", "class", "errors"].rows() == [(0, False, 2), (1, True, 52)]
    assert result.per_class["sensitivity"][1] == 28 / 30
    assert score(result, "accuracy", "baseline") == 0.97
    # Two clusters make a ROC of one point, whatever the folds.
    assert_allclose(score(result, "auc"), score(result, "balanced_accuracy"))
    assert groups.calibrate(table, "ill", rule="majority").per_class["sensitivity"][1] == 0


def test_many_small_clusters_show_no_skill_on_a_random_response():
    groups, random = covey.cluster(noise(), 40, method="kmeans"), np.random.default_rng(0)
    results = [groups.calibrate(noise(), random.random(120) < 0.5) for _ in range(5)]
    assert np.mean([score(result, "auc") for result in results]) < 0.56
    assert score(groups.calibrate(noise(), random.normal(size=120)), "r2") < 0


def test_a_feature_is_refused_as_the_response():
    groups = covey.cluster(table := noise(), 2)
    for response in ("a", " A", table["a"]):
        with pytest.raises(ValueError, match="'a' was a feature"):
            groups.calibrate(table, response)


def test_breast_cancer(shared_data):
    path = shared_data / "messy" / "breast-cancer-wisconsin.data"
    result = covey.cluster(path, 2, id="x1", response="x11").calibrate(path, "x11")
    assert result.classes == [2, 4]
    assert score(result, "accuracy") > 0.95


def test_a_yachts_resistance(shared_data):
    path = shared_data / "book" / "YachtHydrodynamics.xlsx"
    result = covey.validate("cluster", path, "ResResistance")
    assert score(result, "r2") > 0.98
    assert result.importance()["column"][0] == "FroudeNumber"


def test_plots_keep_users_text_as_text():
    name, classes = r"$\nosuch{x}$", [r"$\low$", "_high"]
    table = noise().rename({"a": name}).with_columns(kind=np.tile(classes, 60))
    table = table.with_columns(
        y=pl.Series(classes)[(table[name] > 0).cast(int)], v=pl.col(name) * 2
    )
    by_class = covey.cluster(table, 3, exclude=["y", "v"]).calibrate(table, "y")
    by_value = covey.validate("local", table, "v", exclude="y")
    drawings = [
        (covey.plot.confusion, by_class),
        (covey.plot.roc, by_class),
        (covey.plot.rec, by_value),
        (covey.plot.sensitivity, by_value, name, "kind"),
        (covey.plot.sensitivity, by_class),
        (covey.plot.cluster_ranking, by_class),
        (covey.plot.cluster_ranking, by_class.clusters, table[name]),
        (covey.plot.correlation, table, "y"),
        (covey.plot.outliers, covey.outliers(table, contamination=0.1)),
    ]
    for draw, *arguments in drawings:
        ax = canvas.offscreen((4, 3))
        assert draw(*arguments, ax=ax) is ax
        assert ax.has_data()
        ax.figure.draw_without_rendering()


def test_the_ranking_orders_clusters_by_their_mean():
    ax = covey.plot.cluster_ranking([0, 0, 0, 1, 2, 2], [2, 2.5, 3, 9, 0, 1], ax=canvas.offscreen())
    assert [label.get_text() for label in ax.get_yticklabels()] == ["2 (2)", "0 (3)", "1 (1)"]
    assert ax.collections[-1].get_offsets()[:, 0].tolist() == [0.5, 2.5, 9]


def test_the_commands(tmp_path, capsys):
    model, out, picture = (str(tmp_path / name) for name in ("m.covey", "out.csv", "roc.png"))
    covey.cluster(PENGUINS, 3, response="species", exclude=["sex", "year"]).save(model)
    flags = [PENGUINS, "--response", "species", "--json", "-o", out, "--plot", picture]
    for command in (["calibrate", model], ["validate", "--method", "local", "--importance"]):
        assert main([*command, *flags]) == 0
        facts, table = json.loads(capsys.readouterr().out), pl.read_csv(out)
        assert 0.85 < facts["accuracy"] == (table["species"] == table["prediction"]).mean()
        assert np.sum(facts["confusion"]) == 344
        assert Path(picture).read_bytes().startswith(b"\x89PNG")
    assert main(["calibrate", model, PENGUINS, "--response", "island"]) == 1
    assert "was a feature" in capsys.readouterr().err
