from collections import Counter
from datetime import date

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from kmodes import kmodes, kprototypes
from numpy.testing import assert_allclose, assert_array_equal

import covey
from samples import blobs


def mixed(rows=300, seed=0, gaps=0.1):
    x, random = blobs(rows, 8, spread=1.5, seed=seed), np.random.default_rng(seed)
    x[random.random(x.shape) < gaps] = np.nan
    frame = pl.DataFrame(x, schema=list("abcdefgh"), orient="row", nan_to_null=True)
    grade = (pl.col(*"cdefg") / 2).round().cast(int).cast(str)
    return frame.with_columns(grade + " pt", pl.col("h") > 0)


def costs(frame, centres, gamma):
    def cost(a, b):
        if isinstance(b, float):
            return 0 if a is None else (a - b) ** 2
        return gamma * (a != b)

    return np.array(
        [[sum(map(cost, r, c, strict=True)) for c in centres.rows()] for r in frame.rows()]
    )


@given(st.integers(20, 600), st.integers(0, 99), st.integers(1, 6), st.booleans())
def test_a_fit_is_a_fixed_point_of_the_naive_iteration(rows, seed, k, with_numbers):
    frame = mixed(rows, seed) if with_numbers else mixed(rows, seed).drop("a", "b")
    model = (covey.KPrototypes if with_numbers else covey.KModes)(k, n_init=2).fit(frame)
    centres = model.cluster_centers_
    table = costs(frame, centres, model.gamma_ if with_numbers else 1)
    assert_allclose(table[np.arange(rows), model.labels_], table.min(axis=1))
    assert_allclose([model.inertia_, -model.score(frame)], table.min(axis=1).sum())
    assert_array_equal(model.predict(frame), model.labels_)
    for cluster, centre in enumerate(centres.iter_rows()):
        for column, value in zip(frame.filter(model.labels_ == cluster), centre, strict=True):
            if not column.dtype.is_float():
                counts = Counter(column)
                assert counts[value] == max(counts.values())
            elif column.count():
                assert value == pytest.approx(column.mean(), abs=2e-3)


def test_the_same_start_leads_where_kmodes_goes(simd_level):
    x = blobs(200, 7, spread=2)
    codes = np.sign(x[:, 2:]).astype(int).clip(0) + (x[:, 2:] > 2)
    rows = [int(np.argmax(covey.KMeans(3).fit_predict(x) == i)) for i in range(3)]
    theirs = kmodes.KModes(3, init=codes[rows], n_init=1).fit(codes)
    ours = covey.KModes(3, init=codes[rows]).fit(codes)
    assert ours.inertia_ == theirs.cost_
    assert_array_equal(ours.cluster_centers_.to_numpy(), theirs.cluster_centroids_)

    table, categorical = np.column_stack([x[:, :2], codes]), [2, 3, 4, 5, 6]
    theirs = kprototypes.KPrototypes(3, gamma=2, init=[x[rows, :2], codes[rows]], n_init=1)
    theirs.fit(table, categorical=categorical)
    ours = covey.KPrototypes(3, gamma=2, init=table[rows], categorical=categorical).fit(table)
    # kmodes moves its centres after each row, so the paths differ. Its end must be one of ours.
    assert ours.inertia_ < 1.01 * theirs.cost_
    ours.set_params(init=theirs.cluster_centroids_).fit(table)
    assert_array_equal(ours.labels_, theirs.labels_)
    assert_allclose([ours.inertia_, ours.n_iter_], [theirs.cost_, 1])


def test_categories_match_by_text_whatever_holds_them():
    frame = mixed().drop("a", "b", "h")
    model = covey.KModes(4).fit(frame)
    words = pl.Enum(sorted({word for column in frame for word in column if word}, reverse=True))
    pandas = frame.to_pandas()
    for table in (
        frame.cast(words),
        frame.cast(pl.Categorical),
        pandas,
        pandas.to_numpy(),
        frame.rows(),
    ):
        assert_array_equal(model.predict(table), model.labels_)
        assert_array_equal(covey.KModes(4).fit_predict(table), model.labels_)
    assert_array_equal(model.predict(frame.reverse()), model.labels_[::-1])
    assert model.nearest([["new"] * 5])[1].tolist() == [5]


def test_codes_match_as_whole_numbers_floats_or_text():
    model = covey.KModes(2).fit(np.array([[1], [1], [2**60 + 1]]))
    assert model.nearest(np.array([[2**60 + 1], [2**60]]))[1].tolist() == [0, 1]
    assert model.score([[1.0]]) == model.score([["1"]]) == 0


def test_nulls_and_dates_are_categories_that_a_file_keeps(tmp_path):
    frame = pl.DataFrame({"*": [None, float("nan"), None, 1.5], "day": [date(2020, 1, 2)] * 4})
    covey.KModes(2).fit(frame).save(tmp_path / "modes.covey")
    model = covey.load(tmp_path / "modes.covey")
    assert model.cluster_centers_.rows() == [(None, "2020-01-02"), (1.5, "2020-01-02")]
    assert model.score(frame) == 0


def test_the_default_gamma_balances_the_two_kinds():
    frame = pl.DataFrame({"x": [0, 0, 6, 6], "flat": 1, "kind": list("abab"), "same": "s"})
    assert covey.KPrototypes(2).fit(frame).gamma_ == 9 / 0.5
    frame = mixed()
    rescaled = frame.with_columns(pl.col("a", "b") * 1e9)
    assert_array_equal(*(covey.KPrototypes(3).fit_predict(table) for table in (frame, rescaled)))


def test_a_sample_without_the_rare_rows_does_not_end_the_search():
    codes = np.zeros((40_000, 2), int)
    codes[[5, 9]] = [[1, 1], [2, 2]]
    model = covey.KModes(3, sample_size=100).fit(codes)
    assert (model.inertia_, model.sample_size_) == (0, 40_000)


def test_centres_that_match_nothing_are_refilled():
    frame = mixed().drop("a", "b", "h")
    model = covey.KModes(4, init=[["?"] * 5] * 4).fit(frame)
    assert len(set(model.labels_)) == 4


def test_bad_cells_are_named():
    frame = mixed()
    with pytest.raises(ValueError, match="column 'b', row 7"):
        covey.KPrototypes(2).fit(frame.with_columns(frame["b"].clone().scatter(7, np.inf)))
    typo = frame.with_columns(frame["a"].cast(str).scatter(9, "oops"))
    with pytest.raises(ValueError, match="row 9"):
        covey.KPrototypes(2).fit(typo)
    with pytest.raises(ValueError, match=r"column 'a'.*must hold numbers"):
        covey.KPrototypes(2).fit(frame).predict(typo)
    with pytest.raises(TypeError, match="column 'l'"):
        covey.KModes(1).fit(pl.DataFrame({"l": [[1], [2]]}))
    with pytest.raises(ValueError, match="no column 'z'"):
        covey.KPrototypes(2, categorical=["z"]).fit(frame)
