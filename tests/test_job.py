import pickle
import zipfile

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal, assert_series_equal
from sklearn import cluster as peers
from sklearn.metrics import adjusted_rand_score, silhouette_score

import covey
from covey.job.methods import METHODS
from covey.table import source
from customers import customers, touching

TABLE = customers()
LATER = customers(600, seed=1)
NUMBERS = TABLE.select("spend", "visits")


@pytest.fixture(scope="module")
def groups():
    return covey.cluster(TABLE, id="customer", response="segment")


def agreement(a, b):
    return adjusted_rand_score(np.asarray(a), np.asarray(b))


def test_the_segments_are_found_and_explained(groups):
    assert (groups.n_clusters, groups.strength) == (3, "strong")
    assert agreement(groups.labels, TABLE["segment"]) > 0.99
    assert groups.labels.dtype == pl.Int32
    assert groups.sizes == sorted(groups.sizes, reverse=True)
    assert groups.columns["role"].to_list() == [
        *("id", "number", "number", "number", "category", "category", "ignored", "response")
    ]
    assert groups.candidates["k"].to_list() == list(range(2, 51))
    assert groups.candidates.filter("chosen")["k"].to_list() == [3]
    profile = groups.profile()
    means = TABLE.group_by(groups.labels).agg(pl.mean("age", "spend")).sort("cluster")
    assert_frame_equal(profile.select(means.columns), means, rel_tol=1e-5)
    assert profile["plan"].to_list() == ["basic", "gold", "silver"]
    assert profile["segment"].to_list() == ["young", "rich", "old"]
    assert profile["distinctive"][1].startswith("high spend")
    assert "region" not in profile["distinctive"].str.join().item()


def test_the_scores_are_those_of_the_standardised_table():
    result = covey.cluster(NUMBERS, 4)
    x, labels = covey.Scaler().fit_transform(NUMBERS), result.labels.to_numpy()
    peer = peers.KMeans(4, n_init=10, random_state=0).fit(x)
    assert result.dispersion == pytest.approx(covey.metrics.dispersion(x, labels))
    assert result.dispersion <= peer.inertia_ * (1 + 1e-9)
    assert result.candidates["silhouette"].item() == pytest.approx(silhouette_score(x, labels))
    assert (result.label(NUMBERS)["distance"] ** 2).sum() == pytest.approx(result.dispersion)


@pytest.mark.parametrize(("k", "columns"), [(2, 2), (7, 3), (19, 8), (33, 2), (50, 4)])
def test_the_true_number_of_touching_clusters_is_chosen(k, columns):
    x = touching(k, columns, seed=k, gap=5)
    result = covey.cluster(x, method="kmeans", scale=None)
    assert result.n_clusters == covey.cluster(x, method="kmeans").n_clusters == k
    assert result.strength != "weak"


@pytest.mark.parametrize("columns", [1, 2, 10])
@pytest.mark.parametrize("shape", ["uniform", "normal", "lognormal"])
def test_noise_is_weak(shape, columns):
    x = getattr(np.random.default_rng(columns), shape)(size=(600, columns))
    assert covey.cluster(x, method="kmeans").strength == "weak"
    assert covey.cluster(x, 4, method="kmeans").strength == "weak"


def test_round_clusters_are_counted_although_scaling_flattens_them():
    x = touching(12, 10, seed=0, rows_each=200, gap=4.2)
    assert x.std(axis=0).max() > 2 * x.std(axis=0).min()
    assert covey.cluster(x, method="kmeans").n_clusters == 12


def test_a_tilted_cloud_and_unrelated_categories_are_weak():
    random = np.random.default_rng(0)
    cloud = pl.DataFrame(random.normal(size=(800, 3)) @ random.normal(size=(3, 3)))
    assert covey.cluster(cloud).strength == "weak"
    labelled = cloud.with_columns(a=random.choice(list("ab"), 800), b=random.integers(0, 2, 800))
    assert covey.cluster(labelled).strength == "weak"


@pytest.mark.parametrize(
    "change",
    [
        lambda t: t.with_columns(pl.col("spend") + 1.7e9),
        lambda t: t.with_columns(pl.col("spend", "age") * 1e-9),
        lambda t: t.with_columns(one=1),
        lambda t: t.select(reversed(t.columns)),
        lambda t: t.with_columns(pl.col("plan").cast(pl.Categorical)),
        lambda t: t.to_pandas(),
        lambda t: t.to_arrow(),
        lambda t: t.lazy(),
    ],
)
def test_the_form_of_the_table_changes_nothing(change):
    expected = covey.cluster(TABLE, 3, exclude="segment").labels
    assert_series_equal(covey.cluster(change(TABLE), 3, exclude="segment").labels, expected)


def test_shuffled_rows_and_other_thread_counts_give_the_same_groups():
    x = np.random.default_rng(0).uniform(size=(1500, 4))
    order = np.random.default_rng(1).permutation(len(x))
    first = covey.cluster(x, 9)
    with covey.config(threads=3):
        second = covey.cluster(x[order], 9)
    assert_series_equal(first.labels[order], second.labels)
    assert first.dispersion == second.dispersion


def test_a_typo_wins_no_cluster_but_is_seen(groups):
    typo = TABLE.with_columns(TABLE["spend"].clone().scatter(5, TABLE["spend"][5] * 1000))
    result = covey.cluster(typo, id="customer", response="segment")
    assert (result.labels != groups.labels).sum() <= 1
    labelled = result.label(typo)
    assert_series_equal(labelled["cluster"], result.labels)
    assert labelled["distance"][5] > 100 * labelled["distance"].median()
    assert groups.check(typo).select("column", "rows").rows() == [("spend", 1)]


def test_a_small_distant_segment_gets_its_cluster():
    whales = pl.DataFrame({"spend": np.linspace(19_000, 21_000, 10), "visits": [90] * 10})
    table = pl.concat([customers(1990).select(whales.columns), whales])
    assert covey.cluster(table).sizes[-1] == 10


def test_a_row_without_values_has_no_label():
    table = pl.concat([NUMBERS.clear(1), NUMBERS])
    result = covey.cluster(table, 3)
    assert result.labels.is_null().arg_true().to_list() == [0]
    assert result.label(table).row(0) == (None, None, None, None)
    assert sum(result.sizes) == NUMBERS.height


def test_label_keeps_the_table_and_agrees_with_expr(groups):
    labelled = groups.label(TABLE)
    assert_frame_equal(labelled.drop("cluster", "distance"), TABLE)
    assert_series_equal(labelled["cluster"], groups.labels)
    lazy = groups.label(TABLE.lazy())
    assert isinstance(lazy, pl.LazyFrame)
    assert_frame_equal(lazy.collect(), labelled)
    for engine in ("streaming", "in-memory"):
        found = TABLE.lazy().with_columns(groups.expr()).collect(engine=engine)
        assert_series_equal(found["cluster"], groups.labels)
    assert groups.label(labelled).columns[-4:] == ["cluster", "distance", "cluster_2", "distance_2"]
    assert groups.label(TABLE[7]).row(0) == labelled.row(7)
    assert groups.label(TABLE.clear()).schema == labelled.schema


def test_any_name_can_be_a_column():
    table = TABLE.select("spend", "visits", "plan", "segment")
    table.columns = ["*", "^a$", "size", "cluster"]
    result = covey.cluster(table, 3, response="cluster")
    assert result.profile()["size"].to_list() == result.sizes
    assert result.label(table.lazy()).collect()["cluster_2"].equals(result.labels)
    assert table.select(result.expr()).to_series().equals(result.labels)
    assert result.check(table).is_empty()


def test_a_saved_model_labels_alike_and_holds_no_rows(groups, tmp_path):
    groups.save(tmp_path / "m.covey")
    for loaded in (pickle.loads(pickle.dumps(groups)), covey.load(tmp_path / "m.covey")):
        assert_frame_equal(loaded.label(LATER), groups.label(LATER))
        assert_frame_equal(loaded.profile(), groups.profile())
        assert str(loaded) == str(groups)
    with pytest.raises(AttributeError, match="holds no labels"):
        _ = loaded.labels
    with zipfile.ZipFile(tmp_path / "m.covey") as archive:
        arrays = [np.load(archive.open(n)) for n in archive.namelist() if n.endswith(".npy")]
        assert b"00017" not in archive.read("model.json").replace(b".00017", b"")
    assert max(map(len, arrays)) < TABLE.height


DAILY_FAULTS = {
    "missing": LATER.drop("spend"),
    "retyped": LATER.with_columns(pl.col("spend").cast(pl.String)),
    "other units": LATER.with_columns(pl.col("spend") * 100),
    "null more often": LATER.with_columns(spend=None),
}


@pytest.mark.parametrize("fault", DAILY_FAULTS)
def test_check_names_a_daily_fault_and_label_refuses_the_worst(groups, fault):
    table = DAILY_FAULTS[fault]
    ((column, problem, rows),) = groups.check(table).rows()
    assert (column, rows) == ("spend", LATER.height)
    assert fault in problem
    for given in (table, table.lazy()):
        if fault in ("missing", "retyped"):
            with pytest.raises(ValueError, match="'spend'"):
                groups.label(given)
        else:
            assert groups.label(given).lazy().collect()["cluster"].count() == LATER.height


def test_check_sees_new_categories_and_codes_in_place_of_words(groups):
    renamed = LATER.with_columns(pl.col("plan").replace("gold", "platinum"), region=1)
    problems = groups.check(renamed)
    assert problems["column"].to_list() == ["plan", "region"]
    assert problems["problem"].str.head(7).to_list() == ["new or ", "retyped"]


@pytest.mark.parametrize("rows", [1, 10, 100, 5000])
def test_check_is_quiet_on_another_sample(groups, rows):
    for seed in range(2, 8):
        table = customers(rows, seed)
        table[0, "visits"], table[0, "spend"] = None, 1500.0
        assert groups.check(table).is_empty()


@pytest.mark.parametrize("method", ["genetic", peers.Birch(n_clusters=3)])
def test_a_refit_keeps_the_numbers_when_the_sizes_change(method):
    old = covey.cluster(TABLE, 3, response="segment", method=method)
    later = pl.concat([LATER, *[LATER.filter(segment="old")] * 4])
    new = old.refit(later)
    assert new.sizes[2] == max(new.sizes)
    assert (new.labels != old.label(later)["cluster"]).mean() < 0.01
    assert_series_equal(new.label(later)["cluster"], new.labels)


def test_memory_weighs_the_old_centres():
    x = np.repeat([[0.0], [100.0]], [60, 40], axis=0) + np.tile([[-1], [1]], (50, 1))
    old = covey.cluster(x, 2, scale=None)
    for memory, moved in ((0, 6), (0.5, 4), (2, 2)):
        centres = old.refit(x + 6, memory).estimator.cluster_centers_
        np.testing.assert_allclose(centres[:, 0], [moved, 100 + moved])
    assert old.refit(x[:60]).sizes == [60, 0]


def test_a_refit_of_noise_moves_few_rows():
    first, second = np.random.default_rng(0).normal(size=(2, 3000, 4))
    old = covey.cluster(first, 8)
    assert (old.refit(second).labels != old.label(second)["cluster"]).mean() < 0.1


@pytest.mark.parametrize("method", METHODS)
def test_every_named_method_fits_saves_and_labels(method, tmp_path):
    result = covey.cluster(TABLE, 3, response="segment", method=method)
    result.save(tmp_path / "m.covey")
    loaded = covey.load(tmp_path / "m.covey")
    assert_series_equal(loaded.label(TABLE)["cluster"], result.labels)
    assert agreement(result.labels, TABLE["segment"]) > 0.3
    assert loaded.refit(LATER).n_clusters == 3


def test_an_estimator_is_copied_and_keeps_its_own_k():
    given = covey.KMeans(4)
    assert covey.cluster(NUMBERS, method=given).n_clusters == 4
    assert covey.cluster(NUMBERS, 2, method=given).n_clusters == 2
    assert given.n_clusters == 4
    assert not hasattr(given, "labels_")


def test_another_librarys_estimator_labels_by_its_neighbours_but_is_not_saved(tmp_path):
    table = pl.concat([NUMBERS, pl.DataFrame({"spend": [600.0], "visits": [25]})])
    result = covey.cluster(table, method=peers.DBSCAN(0.25))
    assert result.labels[-1] == -1
    assert_series_equal(result.label(table)["cluster"], result.labels)
    with pytest.raises(TypeError, match="cannot hold sklearn"):
        result.save(tmp_path / "m.covey")


def test_a_large_file_gives_what_its_frame_gives(tmp_path, monkeypatch):
    monkeypatch.setattr(source, "_SAMPLE_ROWS", 2000)
    monkeypatch.setattr("covey.table.splitting._SMALL_CELLS", 0)
    monkeypatch.setattr("covey.table.parts._MOST_ROWS", 4096)
    table = customers(10_000).drop("segment")
    table.write_parquet(tmp_path / "t.parquet", row_group_size=3000)
    result = covey.cluster(tmp_path / "t.parquet", 3)
    assert_series_equal(result.labels, covey.cluster(table, 3).labels)
    assert_series_equal(result.label(tmp_path / "t.parquet")["cluster"], result.labels)


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (TABLE.clear(), {}, "no rows"),
        (TABLE, {"n_clusters": 0}, "at least 1"),
        (TABLE, {"n_clusters": 2.5}, "whole number"),
        (TABLE.select("plan"), {"n_clusters": 4}, "4.*3|3.*4"),
        (TABLE, {"method": "magic"}, "method must be one of"),
        (TABLE, {"method": covey.Scaler()}, "gives no labels"),
        (TABLE, {"colums": ["age"]}, "colums"),
        (TABLE, {"missing_values": {"agee": -1}}, "no column 'agee'"),
        ([[1.0], [2.0]], {}, "too few"),
        (7, {}, "expected an array"),
    ],
)
def test_bad_input_is_named(table, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        covey.cluster(table, **options)


def test_tiny_tables_and_one_cluster():
    assert covey.cluster([0, 1, 10, 11, 12]).labels.to_list() == [1, 1, 0, 0, 0]
    assert covey.cluster([0, 1, 5], 3).dispersion == 0
    assert "1 cluster of" in str(covey.cluster(NUMBERS, 1))


def test_an_empty_row_costs_no_other_row_its_label():
    table = pl.DataFrame({"a": [1.0, 1.5, None, 8.0, 8.5], "b": [2.0, 2.5, None, 9.0, 9.5]})
    result = covey.cluster(table, 2)
    assert result.label(table)["cluster"].to_list() == result.labels.to_list()
    assert result.labels.is_null().arg_true().to_list() == [2]
