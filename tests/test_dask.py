"""Fits on the worker processes of a local Dask cluster."""

import os
import signal
import socket

import dask.array
import dask.dataframe
import numpy as np
import pytest
from distributed import Client, LocalCluster
from numpy.testing import assert_allclose, assert_array_equal
from polars.testing import assert_frame_equal

import covey
from covey import workers
from covey.cli import main
from covey.table.parted import Passes
from customers import customers
from parted import FRAME, START, X, assert_same_fit, write_parts

LOOPBACK = {
    "host": "127.0.0.1",
    "dashboard_address": "127.0.0.1:0",
    "scheduler_kwargs": {"dashboard": False},
}

# Dask closes some of its sockets only when they are collected.
pytestmark = pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")


@pytest.fixture(scope="module")
def client():
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **LOOPBACK) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return write_parts(FRAME, tmp_path_factory.mktemp("numbers"))


def tasks_done(client):
    return client.run(lambda dask_worker: dask_worker.state.executed_count)


@pytest.mark.parametrize("name", ["lloyd", "em full", "pca", "fuzzy", "map", "scaler robust"])
def test_every_worker_helps_to_the_model_in_memory(name, folder, client):
    before = tasks_done(client)
    assert_same_fit(name, folder, {"dask": client})
    assert all(done > before[worker] for worker, done in tasks_done(client).items())


@pytest.mark.parametrize("limit", [None, "500kB"])
@pytest.mark.parametrize("kind", ["path", "array", "frame"])
def test_rows_are_kept_or_read_again(kind, limit, folder, client):
    table = {
        "path": folder,
        "array": dask.array.from_array(X, chunks=(7000, 2)),
        "frame": dask.dataframe.read_parquet(folder),
    }[kind]
    assert_same_fit("three steps", table, {"dask": client, "memory_limit": limit})


def test_a_collection_needs_no_cluster():
    table = dask.array.from_array(X, chunks=(7000, 4))
    assert_same_fit("three steps", table, {"memory_limit": "500kB"})
    model = covey.KMeans(5, init=START).fit(table)
    assert not hasattr(model, "feature_names_in_")
    assert_array_equal(model.labels_, model.predict(X))


def test_the_job_and_its_command_run_on_the_workers(client, tmp_path):
    table = customers(6000).drop("segment", "region")
    parts, held = write_parts(table, tmp_path / "parts", 3, "csv"), covey.cluster(table, 3)
    out, before = tmp_path / "out.parquet", tasks_done(client)
    line = f"cluster {parts} -k 3 -o {out} --dask {client.scheduler.address}"
    assert main(line.split()) == 0
    assert tasks_done(client) != before
    assert_frame_equal(covey.read(out), held.label(table))
    frame = dask.dataframe.from_pandas(table.to_pandas(), npartitions=3)
    with covey.config(dask=client):
        assert covey.cluster(frame, 3, method="prototypes").sizes == pytest.approx(held.sizes, 0.1)
        assert held.check(frame).is_empty()


def test_a_worker_that_is_killed_changes_nothing(folder, client, monkeypatch):
    def centres():
        with covey.config(dask=client):
            return covey.KMeans(5, init=START).fit(folder).cluster_centers_

    undisturbed, ask, calls = centres(), Passes.__call__, []
    victim = max(client.run(os.getpid).values())

    def kill_then_ask(*arguments):
        calls.append(None)
        if len(calls) == 3:
            os.kill(victim, signal.SIGKILL)
        return ask(*arguments)

    monkeypatch.setattr(Passes, "__call__", kill_then_ask)
    assert_array_equal(centres(), undisturbed)
    assert len(calls) > 3
    client.wait_for_workers(2)


def test_a_worker_names_the_bad_cell(client, tmp_path):
    write_parts(FRAME.with_columns(b=np.where(np.arange(len(X)) == 15_000, np.inf, 1)), tmp_path)
    with covey.config(dask=client), pytest.raises(ValueError, match="'b', row 15000 "):
        covey.GeneticKMeans(2).fit(tmp_path)


def test_a_worker_with_another_version_is_named(folder, client):
    def set_version(version):
        import covey

        covey.__version__ = version

    odd = min(client.nthreads())
    client.run(set_version, "0.0.1", workers=[odd])
    try:
        with covey.config(dask=client), pytest.raises(ValueError, match=rf"0\.0\.1 on .*{odd}"):
            covey.PCA().fit(folder)
    finally:
        client.run(set_version, covey.__version__)


def test_a_scheduler_out_of_reach_or_without_workers_is_named(folder, monkeypatch):
    monkeypatch.setattr(workers, "_CONNECT_SECONDS", 0.5)
    monkeypatch.setattr(workers, "_EMPTY_SECONDS", 0)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{deaf.getsockname()[1]}"
        with covey.config(dask=address):
            assert_allclose(covey.PCA().fit(X).mean_, X.mean(axis=0))  # which needs no cluster
            with pytest.raises(ConnectionError, match=f"cannot reach .* {address}"):
                covey.PCA().fit(folder)
    with (
        LocalCluster(n_workers=0, **LOOPBACK) as cluster,
        covey.config(dask=cluster.scheduler_address),
        pytest.raises(ConnectionError, match="no workers"),
    ):
        covey.PCA().fit(folder)
    with pytest.raises(TypeError, match="dask must be"):
        covey.config(dask=8786)
