"""Settings, limits, progress and interruption."""

import _thread
import subprocess
import sys
import threading

import numpy as np
import pytest

import covey
from samples import blobs


def python(script):
    return subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    )


def test_a_block_restores_the_settings():
    before = repr(covey.config())
    with covey.config(threads=3, memory_limit="1.5 KiB"), covey.config(progress=False) as inner:
        assert (inner.threads, inner.memory_limit) == (3, 1536)
    assert repr(covey.config()) == before


def test_the_environment_sets_the_default_threads(monkeypatch):
    monkeypatch.setenv("COVEY_THREADS", "5")
    assert covey.config().threads == 5
    monkeypatch.setenv("COVEY_THREADS", "many")
    with pytest.raises(ValueError, match="COVEY_THREADS"):
        covey.KMeans(2).fit(blobs())


@pytest.mark.skipif(sys.platform != "linux", reason="sets CPU affinity")
def test_the_default_respects_affinity(monkeypatch):
    monkeypatch.delenv("COVEY_THREADS", raising=False)
    pin = "import os; os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])"
    assert python(f"{pin}; import covey; print(covey.config().threads)").stdout == "1\n"


@pytest.mark.parametrize(
    "bad", [{"threads": 0}, {"threads": 1.5}, {"memory_limit": "lots"}, {"progress": "yes"}]
)
def test_a_bad_setting_is_named_and_changes_nothing(bad):
    before = repr(covey.config())
    with pytest.raises((ValueError, TypeError), match=next(iter(bad))):
        covey.config(**bad)
    assert repr(covey.config()) == before


def test_work_over_the_memory_limit_is_refused_with_its_size():
    x = blobs(100_000, 2)
    model = covey.KMeans(50).fit(x[:500])
    with covey.config(memory_limit="1MB"):
        with pytest.raises(MemoryError, match=r"needs 3\.\d MB.*sample"):
            covey.KMeans(3).fit(x)
        with pytest.raises(MemoryError, match=r"needs 40\.0 MB.*batches"):
            model.transform(x)


def test_a_float_array_is_not_copied():
    x = blobs()
    with covey.table.Table(x).numbers() as matrix:
        assert matrix is x


def endless_search():
    x = np.random.default_rng(0).normal(size=(20_000, 20))
    return covey.KMeans(200, n_init=10**6, sample_size=None), x


def test_ctrl_c_stops_a_fit_and_leaves_the_model_unfitted():
    model, x = endless_search()
    threading.Timer(0.2, _thread.interrupt_main).start()  # runs only if the GIL is released
    with pytest.raises(KeyboardInterrupt):
        model.fit(x)
    assert not hasattr(model, "labels_")


def test_only_long_work_draws_a_progress_bar(capsys, monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    model, x = endless_search()
    drawn = []

    def stop_once_drawn():
        while "KMeans" not in "".join(drawn) and len(drawn) < 600:
            threading.Event().wait(0.1)
            drawn.append(capsys.readouterr().err)
        _thread.interrupt_main()

    with covey.config(progress=True):
        covey.KMeans(3).fit(blobs())
        assert capsys.readouterr().err == ""
        threading.Thread(target=stop_once_drawn).start()
        with pytest.raises(KeyboardInterrupt):
            model.fit(x)
    assert "KMeans" in "".join(drawn)


def test_arrays_need_no_heavy_import():
    script = (
        "import covey, sys; covey.GeneticKMeans(2).fit([[0], [1], [5]]);"
        "print({'polars', 'matplotlib', 'rich', 'sklearn', 'pandas'} & set(sys.modules))"
    )
    assert python(script).stdout == "set()\n"
