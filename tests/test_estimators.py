"""The rules that every estimator follows. `estimators.py` lists them."""

import inspect
import multiprocessing
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.utils import estimator_checks

import covey
from covey.estimator import Estimator
from covey.supervised.base import Classifier, Supervised
from estimators import ESTIMATORS
from samples import blobs

pytestmark = pytest.mark.filterwarnings("ignore:the graph of neighbours")

X = blobs()
NAMES = ["a", "b", "c", "d"]
FRAME = pl.DataFrame(X, schema=NAMES, orient="row")


def each(condition=lambda listed: True):
    chosen = [listed for listed in ESTIMATORS if condition(listed)]
    return pytest.mark.parametrize("listed", chosen, ids=lambda listed: repr(listed.model))


def having(rule):
    return each(lambda listed: rule not in listed.lacks)


def with_method(*names):
    return each(lambda listed: any(hasattr(listed.model, name) for name in names))


def takes_weights(listed):
    return "sample_weight" in inspect.signature(listed.model.fit).parameters


def counts_clusters(listed):
    return "n_clusters" in listed.model.get_params()


def response(model, table):
    """A class or a value for each row, if the model needs one."""
    if not isinstance(model, Supervised):
        return None
    x = blobs(len(table) if isinstance(table, np.ndarray) and len(table) else len(X))
    values = abs(x[:, 0]) + x[:, 1] + np.sin(np.arange(len(x)))
    return (values > np.median(values)) * 1 if isinstance(model, Classifier) else values


def fitted(model, table, **options):
    return clone(model).fit(table, response(model, table), **options)


def result(listed, table):
    """A clusterer's labels, a transformer's output, or a supervised model's answers."""
    model = clone(listed.model)
    if isinstance(model, Supervised):
        table = pa.table(table) if isinstance(table, pa.RecordBatchReader) else table
        return answer(fitted(model, table), table)
    return model.fit_predict(table) if hasattr(model, "fit_predict") else model.fit_transform(table)


def answer(model, table):
    return model.predict(table) if hasattr(model, "predict") else model.transform(table)


def bits(model):
    state = {name: value for name, value in sorted(vars(model).items()) if name.endswith("_")}
    return {
        name: value.rows() if isinstance(value, pl.DataFrame) else np.asarray(value).tobytes()
        for name, value in state.items()
        if value is not None and not hasattr(value, "fit")
    }


def assert_same_up_to_scale(actual, expected, tolerance):
    if expected.dtype.kind == "i":
        assert_array_equal(actual, expected)
    else:
        assert_allclose(actual / actual.std(), expected / expected.std(), atol=tolerance)


@having("offset")
@pytest.mark.parametrize(("dtype", "offset"), [(np.float64, 1.7e9), (np.float32, 1e4)])
def test_an_offset_changes_nothing(listed, dtype, offset):
    shift = np.array([offset, 0, 0, 0], dtype)
    shifted = X.astype(dtype) + shift
    assert_same_up_to_scale(result(listed, shifted), result(listed, shifted - shift), 1e-3)


@having("scale")
@pytest.mark.parametrize("factor", [1e-9, 1e9])
def test_units_change_nothing(listed, factor):
    assert_same_up_to_scale(result(listed, X * factor), result(listed, X), 1e-3)


@having("constant column")
def test_a_constant_column_changes_nothing(listed):
    expected = result(listed, X)
    actual = result(listed, np.column_stack([X, np.full(len(X), 0.1)]))
    if actual.shape != expected.shape:
        assert_allclose(actual[:, -1], 0, atol=1e-9)
        actual = actual[:, :-1]
    assert_same_up_to_scale(actual, expected, 1e-3)


@having("refuses nulls")
@pytest.mark.parametrize("bad", [None, np.nan, np.inf, -np.inf, 1e200])
def test_an_unusable_cell_is_named(listed, bad):
    damaged = FRAME.with_columns(FRAME["c"].clone().scatter([17, 90], bad))
    with pytest.raises(ValueError, match="column 'c', row 17"):
        result(listed, damaged)
    with pytest.raises(ValueError, match="column 2, row 17"):
        result(listed, damaged.to_numpy())
    if hasattr(listed.model, "predict") or hasattr(listed.model, "transform"):
        with pytest.raises(ValueError, match="column 'c', row 17"):
            answer(fitted(listed.model, FRAME), damaged)


@each()
def test_an_empty_table_is_refused(listed):
    for table, cause in [(X[:0], "no rows"), (X[:, :0], "no columns"), (FRAME.clear(), "no rows")]:
        with pytest.raises(ValueError, match=cause):
            result(listed, table)


@each(counts_clusters)
@pytest.mark.parametrize("n_clusters", [0, -1, 2.5, "3", True, 10**30])
def test_a_senseless_cluster_count_is_refused(listed, n_clusters):
    with pytest.raises((ValueError, TypeError), match="n_clusters"):
        fitted(clone(listed.model).set_params(n_clusters=n_clusters), X)


@each(counts_clusters)
def test_more_clusters_than_distinct_rows_is_refused_with_both_numbers(listed):
    with pytest.raises(ValueError, match=r"(?=.*\b7\b)(?=.*\b4\b)"):
        fitted(clone(listed.model).set_params(n_clusters=7), np.tile(X[:4], (25, 1)))


@each(lambda listed: counts_clusters(listed) and hasattr(listed.model, "fit_predict"))
def test_over_256_clusters(listed):
    labels = clone(listed.model).set_params(n_clusters=260).fit_predict(blobs(300))
    assert len(np.unique(labels)) > 256
    assert labels.min() == 0


@each(takes_weights)
@pytest.mark.parametrize("weights", [[-1.0] + [1] * 239, [np.nan] * 240, [1, 2], [0] * 240, 1e99])
def test_senseless_weights_are_refused(listed, weights):
    with pytest.raises(ValueError, match="sample_weight"):
        fitted(listed.model, X, sample_weight=weights)


@each(takes_weights)
def test_whole_weights_act_as_repeated_rows(listed):
    model = clone(listed.model)
    if "init" in model.get_params() and not isinstance(model, covey.BisectingKMeans):
        model.set_params(init=covey.KMeans(3).fit(X).cluster_centers_ + 0.5)
    weights = np.random.default_rng(0).integers(0, 4, len(X))
    weighted = fitted(model, X, sample_weight=weights)
    y = response(model, X)
    repeated = clone(model).fit(X.repeat(weights, axis=0), y if y is None else y.repeat(weights))
    method = "transform" if hasattr(model, "transform") else "predict"
    assert_allclose(getattr(weighted, method)(X), getattr(repeated, method)(X), atol=1e-7)


@each()
def test_every_container_gives_the_same_result(listed, tmp_path):
    whole = (X * 10).round()
    frame = pl.DataFrame(whole, schema=NAMES, orient="row")
    frozen = whole.copy()
    frozen.flags.writeable = False
    np.save(tmp_path / "x.npy", whole)
    frame.write_csv(tmp_path / "x.csv")
    frame[:100].write_parquet(tmp_path / "part1.parquet")
    frame[100:].write_parquet(tmp_path / "part2.parquet")
    containers = {
        "fortran": np.asfortranarray(whole),
        "negative strides": whole[::-1, ::-1].copy()[::-1, ::-1],
        "read-only": frozen,
        "big-endian": whole.astype(">f8"),
        "unaligned": np.frombuffer(b"\0" + whole.tobytes(), offset=1).reshape(whole.shape),
        "integers": whole.astype(np.int16),
        "mapped": np.load(tmp_path / "x.npy", mmap_mode="r"),
        "lists": whole.tolist(),
        "chunked": pl.concat([frame[:77], frame[77:]], rechunk=False),
        "lazy": frame.lazy().cast(pl.Int32),
        "pandas": pd.DataFrame(whole, columns=NAMES, index=np.arange(len(X)) * 3),
        "arrow stream": pa.table(frame).to_reader(),
        "path": tmp_path / "x.csv",
        "glob": str(tmp_path / "part*.parquet"),
    }
    expected = result(listed, whole)
    assert_array_equal(whole, frozen, "the input was changed")
    for name, container in containers.items():
        assert_array_equal(result(listed, container), expected, name)


@each(lambda listed: hasattr(listed.model, "transform") and "float32" not in listed.lacks)
def test_float32_stays_float32(listed):
    y = response(listed.model, X)
    for table in (X.astype(np.float32), FRAME.cast(pl.Float32)):
        assert clone(listed.model).fit_transform(table, y).dtype == np.float32
    assert clone(listed.model).fit_transform((X * 10).astype(np.int32), y).dtype == np.float64


@with_method("predict", "transform")
def test_columns_are_found_by_name(listed):
    model = fitted(listed.model, FRAME)
    assert list(model.feature_names_in_) == NAMES
    rearranged = FRAME.select(pl.lit("text").alias("note"), *reversed(NAMES))
    for table in (rearranged, rearranged.lazy(), rearranged.to_pandas(), X):
        assert_array_equal(answer(model, table), answer(model, FRAME))
    with pytest.raises(ValueError, match="no column 'b'"):
        answer(model, FRAME.drop("b"))
    with pytest.raises(ValueError, match="3 features"):
        answer(model, X[:, :3])


@with_method("predict", "transform")
def test_an_unfitted_model_says_so(listed):
    with pytest.raises(covey.NotFittedError, match="call fit"):
        answer(clone(listed.model), X)


@with_method("fit_predict")
def test_labels(listed):
    for table in (X, (X / 3).round()):
        model = fitted(listed.model, table)
        assert model.labels_.dtype == np.int32
        if "largest first" not in listed.lacks:
            assert (np.diff(np.bincount(model.labels_)) <= 0).all()
        if hasattr(model, "predict"):
            assert_array_equal(model.predict(table), model.labels_)


@each()
def test_threads_change_no_bit(listed):
    table = blobs(listed.rows, 6, spread=3)

    def fit(_=None):
        return bits(fitted(listed.model, table))

    with covey.config(threads=1):
        expected = fit()
    with covey.config(threads=7):
        assert fit() == expected
    with covey.config(threads=2), ThreadPoolExecutor(2) as pool:
        assert list(pool.map(fit, range(2))) == [expected, expected]


@having("instruction set")
def test_every_instruction_set_agrees(listed, simd_level, monkeypatch):
    actual = result(listed, X)
    monkeypatch.delenv("COVEY_SIMD")
    assert_same_up_to_scale(actual, result(listed, X), 1e-2)


@each()
@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_can_fit(listed):
    table = blobs(listed.rows, 6, spread=3)
    with covey.config(threads=2):
        model = fitted(listed.model, table)
        child = multiprocessing.get_context("fork").Process(target=fitted, args=(model, table))
        child.start()
    child.join(120)
    child.kill()
    assert child.exitcode == 0


@each()
def test_saving_and_pickling_keep_everything(listed, tmp_path):
    model = fitted(listed.model, FRAME)
    model.save(tmp_path / "model.covey")
    for copy in (covey.load(tmp_path / "model.covey"), pickle.loads(pickle.dumps(model))):
        assert repr(copy) == repr(model)
        assert bits(copy) == bits(model)
        if hasattr(model, "predict") or hasattr(model, "transform"):
            assert_array_equal(answer(copy, FRAME[NAMES[::-1]]), answer(model, FRAME))


@each()
@pytest.mark.filterwarnings("ignore")
def test_scikit_learns_checks(listed):
    model, name, expected = listed.model, type(listed.model).__name__, listed.sklearn_exceptions
    estimator_checks.check_estimator(model, expected_failed_checks=expected, on_skip=None)
    # It runs these by itself only for subclasses of its own ClusterMixin.
    if hasattr(model, "fit_predict") and "check_clustering" not in expected:
        estimator_checks.check_clustering(name, model)
        estimator_checks.check_clustering(name, model, readonly_memmap=True)


def test_every_public_estimator_is_listed():
    members = (getattr(covey, name) for name in covey.__all__)
    public = {it for it in members if isinstance(it, type) and issubclass(it, Estimator)}
    assert public == {type(listed.model) for listed in ESTIMATORS}
