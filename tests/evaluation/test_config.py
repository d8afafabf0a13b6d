"""The options `workers` and `evaluation_timeout`."""

import joblib
import pytest

import minimoo as mm
from minimoo.evaluation.config import ExecutorConfig, count_cores
from tests import toys


@pytest.mark.parametrize(
    ("workers", "omp_threads", "expected"),
    [(None, "", 8), (None, "3", 3), (2, "3,1", 3), (2, "16", 4), (2, "0", 4), (-1, "", 1)],
)
def test_thread_count(workers, omp_threads, expected, monkeypatch):
    monkeypatch.setattr(joblib, "cpu_count", lambda: 8)
    monkeypatch.setenv("OMP_NUM_THREADS", omp_threads)
    assert count_cores() == 8
    assert ExecutorConfig(workers).thread_count == expected


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"workers": 0}, "from 1 to"),
        ({"workers": 1.5}, "a number of processes"),
        ({"workers": True}, "an integer"),
        ({"evaluation_timeout": 0}, "above 0"),
    ],
)
def test_invalid_options(options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        mm.optimize(toys.build_problem(), **options)
