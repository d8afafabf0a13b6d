import os
import time
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def data_directory():
    if "MINIMOO_DATA" not in os.environ:
        pytest.skip("set MINIMOO_DATA to the directory of real data sets")
    return Path(os.environ["MINIMOO_DATA"])


@pytest.fixture
def clock(monkeypatch):
    """Replace `time.perf_counter` with a fake clock that the test advances through `clock[0]`."""
    now = [0.0]
    monkeypatch.setattr(time, "perf_counter", lambda: now[0])
    return now
