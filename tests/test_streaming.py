"""Tables beyond `memory_limit`."""

import gzip
import pickle

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from polars.testing import assert_frame_equal, assert_series_equal

import covey
from covey.cli import main
from covey.job.clustering import Clustering
from covey.table import chunks
from covey.table.parts import Slice
from covey.table.source import Source
from customers import customers
from parted import FRAME, SAME_START, START, X, assert_same_fit, write_parts
from samples import blobs

LOW = {"memory_limit": "500kB"}
CUSTOMERS = customers(20_000).sort("segment")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return write_parts(FRAME, tmp_path_factory.mktemp("numbers"))


@pytest.fixture(scope="module")
def customer_parts(tmp_path_factory):
    return write_parts(CUSTOMERS, tmp_path_factory.mktemp("customers"))


@pytest.mark.parametrize("name", SAME_START)
def test_the_same_start_gives_the_model_in_memory(name, folder):
    assert_same_fit(name, folder, LOW)


@pytest.mark.parametrize("name", ["lloyd", "em full", "pca", "scaler robust"])
def test_weights_follow_their_rows(name, folder):
    weights = np.random.default_rng(0).integers(0, 4, len(X)) * (np.arange(len(X)) > 3000)
    assert_same_fit(name, folder, LOW, weights)


@pytest.mark.parametrize("kind", ["glob", "scan", "query", "csv", "ndjson", "ipc", "npy"])
def test_every_source_streams(kind, folder, tmp_path, monkeypatch):
    monkeypatch.setattr(chunks, "CHUNK_BYTES", 200_000)
    monkeypatch.setattr("covey.table.parts._MOST_ROWS", 3000)
    table = tmp_path / f"t.{kind}"
    if kind == "npy":
        np.save(table, X)
    elif kind in ("scan", "query"):
        table = pl.scan_parquet(folder)
        table = table.filter(pl.col("a") < 99) if kind == "query" else table
    elif kind == "glob":
        table = f"{folder}/*.parquet"
    else:
        getattr(FRAME, f"write_{kind}")(table)
    assert_same_fit("lloyd", table, LOW)


@pytest.mark.parametrize(
    "model",
    [
        covey.KMeans(5),
        covey.KMeans(5, metric="cosine"),
        covey.GeneticKMeans(5),
        covey.FuzzyCMeans(5, tol=1e-6),
        covey.GaussianMixture(5, covariance_type="diag", tol=1e-4),
    ],
    ids=repr,
)
def test_a_search_on_sorted_parts_is_as_good(model, tmp_path, monkeypatch):
    monkeypatch.setattr("covey.table.parted._SUMMARY_ROWS", 0)
    x = blobs(30_000, 3, groups=5, spread=8).astype(np.float32)
    x = x[x[:, 0].argsort()]
    parts = write_parts(pl.DataFrame(x), tmp_path)
    best = model.fit(x).score(x)
    with covey.config(**LOW):
        assert not hasattr(pickle.loads(pickle.dumps(model.fit(parts))), "labels_")
        labels = model.labels_
    assert model.score(x) >= best - 1e-3 * abs(best)
    assert_array_equal(labels, model.predict(x))
    assert (np.diff(np.bincount(labels)) <= 0).all()


def test_a_few_distant_rows_get_a_centre_and_init_is_never_worsened(tmp_path, monkeypatch):
    monkeypatch.setattr("covey.table.parted._SUMMARY_ROWS", 0)
    x = blobs(100_000, 2)
    x[70_000:70_003] = 5000
    parts, best = write_parts(pl.DataFrame(x), tmp_path), covey.GeneticKMeans(4).fit(x)
    with covey.config(**LOW):
        model = covey.GeneticKMeans(4).fit(parts)
        resumed = covey.GeneticKMeans(4, init=best.cluster_centers_[::-1]).fit(parts)
    assert model.sample_size_ < 10_000
    assert model.inertia_ == pytest.approx(best.inertia_, rel=1e-3)
    assert resumed.inertia_ <= best.inertia_ * (1 + 1e-9)
    assert_allclose(resumed.cluster_centers_[0], 5000)


@pytest.mark.parametrize("kind", [covey.KModes, covey.KPrototypes])
def test_categories_have_one_coding_in_all_parts(kind, tmp_path):
    table = CUSTOMERS.select("plan", "segment", "region", "age")
    parts, start = write_parts(table, tmp_path), table.drop_nulls()[[0, 9000, 19_000]]
    options = {"gamma": 30} if kind is covey.KPrototypes else {}
    held = kind(3, init=start, **options).fit(table)
    with covey.config(**LOW):
        streamed, searched = (
            kind(3, init=start, **options).fit(parts),
            kind(3, **options).fit(parts),
        )
    assert_frame_equal(streamed.cluster_centers_, held.cluster_centers_)
    assert_array_equal(streamed.labels_, held.labels_)
    assert searched.inertia_ == pytest.approx(-searched.score(table))
    assert searched.inertia_ <= 1.02 * kind(3, **options).fit(table).inertia_


def test_results_for_each_row_come_in_order(folder):
    model, pca = covey.FuzzyCMeans(2, tol=1e-3).fit(FRAME), covey.PCA(1)
    with covey.config(memory_limit="1MB"):
        streamed = model.predict_proba(folder), *model.nearest(folder), pca.fit_transform(folder)
        with pytest.raises(MemoryError, match="result for every row"), covey.config(**LOW):
            covey.Scaler().fit_transform(folder)
    held = model.predict_proba(X), *model.nearest(X), pca.transform(X)
    for found, expected in zip(streamed, held, strict=True):
        assert_allclose(found, expected, atol=1e-9)


def test_the_bits_do_not_depend_on_the_threads(folder):
    def centres(threads):
        with covey.config(threads=threads, **LOW):
            return covey.KMeans(5).fit(folder).cluster_centers_

    assert_array_equal(centres(1), centres(7))


@pytest.mark.parametrize("method", ["auto", "prototypes", "mixture"])
def test_the_job_finds_what_it_finds_in_memory(method, customer_parts):
    options = {"method": method, "response": "segment", "exclude": "region"}
    held = covey.cluster(CUSTOMERS, 3, **options)
    with covey.config(**LOW):
        streamed = covey.cluster(customer_parts, 3, **options)
        assert isinstance(streamed._labels, Source)
        assert_series_equal(streamed.labels, held.labels)
    assert streamed.preparation.features == held.preparation.features
    assert streamed.dispersion == pytest.approx(held.dispersion)
    assert_frame_equal(streamed.profile(), held.profile())


def test_the_daily_work_streams(customer_parts, tmp_path, monkeypatch):
    monkeypatch.setattr("covey.table.source._SAMPLE_ROWS", 4000)
    options = {"response": "spend", "exclude": ["segment", "region"]}
    held, later = covey.cluster(CUSTOMERS, **options), customers(20_000, seed=1)
    later = later.with_columns(pl.col("age") + 4)
    later_parts = write_parts(later, tmp_path / "later")
    with covey.config(**LOW):
        streamed = covey.cluster(customer_parts, **options)
        labelled, problems = held.label(later_parts), held.check(later_parts)
        scanned = held.label(pl.scan_parquet(later_parts))
        refitted = held.refit(later_parts)
    assert streamed.sizes == held.sizes
    assert_frame_equal(streamed.profile(), held.profile())
    assert_allclose(streamed.candidates["dispersion"][:3], held.candidates["dispersion"][:3], 0.1)
    for query in (labelled, scanned):
        assert_frame_equal(query.collect(), held.label(later))
    narrow = labelled.filter(cluster=1).select("cluster", "age").head(5)
    assert_frame_equal(narrow.collect(), held.label(later).filter(cluster=1)["cluster", "age"][:5])
    assert_frame_equal(problems, held.check(later))
    expected = held.refit(later).estimator.cluster_centers_
    assert_allclose(refitted.estimator.cluster_centers_, expected, atol=0.01)
    streamed.report(tmp_path / "report.html")
    streamed.save(tmp_path / "m.covey")
    assert covey.load(tmp_path / "m.covey").sizes == held.sizes


@pytest.mark.parametrize("threads", ["1", "2"])
def test_the_command_writes_every_row_in_order(threads, customer_parts, tmp_path):
    out = tmp_path / "out.csv"
    line = f"cluster {customer_parts} -k 3 -o {out} --memory-limit 500kB --threads {threads}"
    assert main(line.split()) == 0
    written = covey.read(out)
    assert_frame_equal(written.drop("cluster", "distance"), CUSTOMERS)
    assert_series_equal(written["cluster"], covey.cluster(CUSTOMERS, 3).labels.cast(int))


CELLS = ["1", "007", "2.5", "", "NA", "word", "true", '"two\nlines"', '"a,b"', "-3"]


@settings(max_examples=25)
@given(st.lists(st.lists(st.sampled_from(CELLS), min_size=3, max_size=3), min_size=2, max_size=2))
def test_text_in_chunks_reads_as_it_does_whole(tmp_path_factory, stretches):
    rows = [
        f"{i},{cells[0][i // 200]},{cells[1][i // 200]},"
        for i in range(600)
        for cells in [stretches]
    ]
    path = tmp_path_factory.mktemp("text") / "t.csv"
    path.write_text("Quarterly figures\n\nrow,first,second,\n" + "\n".join(rows))
    whole = Source(path).data
    with pytest.MonkeyPatch.context() as patch, covey.config(memory_limit=1000):
        patch.setattr(chunks, "CHUNK_BYTES", 1200)
        parted = Source(path)
    assert len(parted.parts.parts) > 2
    for found, expected in zip(parted.data.collect(), whole, strict=True):
        known = expected.cast(pl.String) != "NA"
        assert_series_equal(found.filter(known), expected.filter(known))


@pytest.mark.parametrize(("last", "rows"), [("Total,1000\r\n,\r\n", 400), ('"Total",7', 401)])
def test_a_last_row_of_totals_is_dropped_if_it_adds_up(last, rows, tmp_path, monkeypatch):
    monkeypatch.setattr(chunks, "CHUNK_BYTES", 599)
    lines = ["row,amount", *(f"{i},2.5" for i in range(400)), last]
    (tmp_path / "t.csv").write_bytes("\r\n".join(lines).encode())
    with covey.config(memory_limit=1000):
        parted = Source(tmp_path / "t.csv")
    assert len(parted.parts.parts) > 2
    assert parted.height == rows
    assert_frame_equal(parted.data.collect(), Source(tmp_path / "t.csv").data)


def test_two_decimal_marks_in_one_column_are_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(chunks, "CHUNK_BYTES", 599)
    (tmp_path / "t.csv").write_text("a;bcd\n" + "1;2,5\n" * 99 + "1;2.5\n" * 100)
    with covey.config(memory_limit=1000), pytest.raises(ValueError, match="'bcd' has decimal"):
        covey.KMeans(2).fit(tmp_path / "t.csv")


@pytest.mark.parametrize(
    "call",
    [
        covey.KMedoids(2).fit,
        covey.KMeans(2, metric="manhattan").fit,
        covey.linkage,
        lambda table: covey.outliers(table, method="neighbors"),
        lambda table: covey.cluster(table, 2, method="ward"),
    ],
)
def test_a_method_that_cannot_stream_names_one_that_can(call, folder):
    with covey.config(**LOW), pytest.raises(MemoryError, match="GeneticKMeans"):
        call(folder)


def test_a_packed_file_too_large_to_unpack_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(chunks, "CHUNK_BYTES", 1000)
    (tmp_path / "t.csv.gz").write_bytes(gzip.compress(FRAME.write_csv().encode(), 1))
    with covey.config(**LOW), pytest.raises(MemoryError, match=r"t\.csv\.gz.*unpack it"):
        covey.KMeans(2).fit(tmp_path / "t.csv.gz")


@pytest.mark.parametrize("fit", [covey.KMeans(2).fit, covey.cluster])
@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda file: file.write_bytes(file.read_bytes()[:5000]), "cannot read .*part-4"),
        (lambda file: FRAME.drop("c").write_parquet(file), "only one of .*part-4.* has 'c'"),
        (lambda file: FRAME.cast({"c": str}).write_parquet(file), "'c' is .* String in .*part-4"),
    ],
)
def test_a_bad_part_is_named(fit, spoil, message, tmp_path):
    spoil(write_parts(FRAME, tmp_path) / "part-4.parquet")
    with covey.config(**LOW), pytest.raises(ValueError, match=message):
        fit(tmp_path)


def test_bad_rows_are_counted_from_the_start_of_the_table(tmp_path):
    x = X.copy()
    x[17_001, 2] = np.nan
    write_parts(pl.DataFrame(x, schema=list("abcd")), tmp_path)
    with covey.config(**LOW):
        for model in (covey.KMeans(5, init=START), covey.PCA()):
            with pytest.raises(ValueError, match="column 'c', row 17001 "):
                model.fit(tmp_path)
        with pytest.raises(FileNotFoundError, match=r"\*\.arrow"):
            covey.cluster(f"{tmp_path}/*.arrow")


def test_too_few_distinct_rows_are_refused(tmp_path):
    write_parts(pl.DataFrame({"a": [0.1, 0.7, 0.9] * 100_000}), tmp_path)
    with covey.config(**LOW), pytest.raises(ValueError, match=r"n_clusters=4.* only 3 distinct"):
        covey.KMeans(4).fit(tmp_path)


def test_labels_are_not_taken_from_a_file_that_has_changed(tmp_path):
    with covey.config(**LOW):
        model = covey.KMeans(2).fit(write_parts(FRAME, tmp_path))
    FRAME.reverse().write_parquet(tmp_path / "part-0.parquet")
    with pytest.raises(ValueError, match=r"part-0\.parquet has changed"):
        model.labels_  # noqa: B018


@pytest.mark.parametrize(("fault", "status"), [(KeyboardInterrupt(), 130), (ValueError("bad"), 1)])
def test_a_failure_midway_leaves_the_old_output(
    fault, status, customer_parts, tmp_path, monkeypatch, capfd
):
    assign = Clustering._assign

    def failing(self, start, part):
        if start > 10_000:
            raise fault
        return assign(self, start, part)

    monkeypatch.setattr(Clustering, "_assign", failing)
    (out := tmp_path / "out.parquet").write_text("old")
    assert main(f"cluster {customer_parts} -k 3 -o {out} --memory-limit 500kB".split()) == status
    assert capfd.readouterr().err in ("covey: interrupted\n", "covey: error: bad\n")
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_a_large_file_that_fits_is_decoded_once_for_the_fit(tmp_path, monkeypatch):
    FRAME.write_parquet(path := tmp_path / "table.parquet")
    monkeypatch.setattr("covey.table.splitting._SMALL_CELLS", 0)
    cells, load = [], Slice.load

    def counting(part, names):
        cells.append(part.rows * len(names))
        return load(part, names)

    monkeypatch.setattr(Slice, "load", counting)
    found = covey.cluster(path, 3)
    assert sum(cells) == FRAME.height * FRAME.width
    assert_series_equal(found.labels, covey.cluster(FRAME, 3).labels)


def test_a_full_disk_leaves_the_old_output(customer_parts, tmp_path, capfd):
    resource = pytest.importorskip("resource")
    (out := tmp_path / "out.csv").write_text("old")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (500_000, limits[1]))
    try:
        status = main(f"cluster {customer_parts} -k 3 -o {out} --memory-limit 500kB".split())
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert status == 1
    assert "out.csv: File too large" in capfd.readouterr().err
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]
