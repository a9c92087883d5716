import os
import signal
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from covey import _core

settings.register_profile(
    "quick",
    derandomize=True,
    deadline=None,
    max_examples=40,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("quick")

# A shell starts background jobs with Ctrl-C ignored, and the tests of it would then never end.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def shared_data():
    """The folder of public tables, which the project does not ship."""
    folder = os.environ.get("COVEY_TEST_DATA")
    if not folder:
        pytest.skip("COVEY_TEST_DATA is not set")
    return Path(folder)


@pytest.fixture(params=_core.simd_levels())
def simd_level(request, monkeypatch):
    """Runs a test under each instruction set that this CPU has."""
    monkeypatch.setenv("COVEY_SIMD", request.param)
    return request.param
