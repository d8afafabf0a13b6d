"""Partitioned data: Parquet files and Dask collections."""

import os

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from pyarrow import dataset, parquet

import minimoo as mm
from minimoo.data import partitions, stream
from tests import toys

ROWS = np.random.default_rng(1).normal(size=(20_000, 2)) + np.linspace(0, 1, 20_000)[:, None]
FRAME = pd.DataFrame(ROWS, columns=["u", "v"])


@pytest.fixture(autouse=True)
def small_limits(monkeypatch):
    monkeypatch.setattr(partitions, "PARTITION_ROWS", 3000)
    monkeypatch.setattr(partitions, "BLOCK_ROWS", 2500)
    monkeypatch.setattr(stream, "CACHE_ROWS", 2000)


@pytest.fixture
def directory(tmp_path):
    for year, (start, end) in enumerate([(0, 13_000), (13_000, 13_000), (13_000, 20_000)]):
        table = pa.Table.from_pandas(FRAME[start:end], preserve_index=False)
        (tmp_path / f"year={year}").mkdir()
        parquet.write_table(table, tmp_path / f"year={year}" / "rows.parquet", 1100)
    return tmp_path


def to_array(rows):
    return rows if isinstance(rows, np.ndarray) else np.column_stack([rows["u"], rows["v"]])


def evaluate(params, rows):
    assert len(rows) <= 2500
    return toys.evaluate_wells(params, to_array(rows))


def create_unknown_chunks(_):
    array = da.from_array(ROWS, chunks=(7000, 2))
    return array[array[:, 0] < 99]


SOURCES = {
    "directory": lambda directory: directory,
    "pattern": lambda directory: str(directory / "*" / "*.parquet"),
    "data set": dataset.dataset,
    "array": lambda _: da.from_array(ROWS, chunks=(7000, 1)),
    "filtered array": create_unknown_chunks,
    "frame": lambda _: dd.from_pandas(FRAME, npartitions=3),
}


@pytest.mark.parametrize("source", SOURCES)
def test_front_values_match_full_data(source, directory):
    problem = toys.build_problem(evaluate, data=SOURCES[source](directory), averaged=True)
    result = mm.optimize(problem, passes=30, seed=0)
    assert len(result.front) > 5
    assert not result.failures
    for solution in result.front:
        assert solution.values == pytest.approx(
            toys.evaluate_wells(solution.params, ROWS), rel=1e-12
        )


def test_samples_use_cache_of_all_partitions(directory):
    problem = toys.build_problem(evaluate, data=directory, averaged=True)
    for file in directory.glob("*/*"):
        file.unlink()
    sample = problem.sampler.draw(400, seed=3)
    rows = problem.get_rows(sample)
    assert np.array_equal(to_array(rows), ROWS[sample.indices])
    assert np.array_equal(rows["year"], 2 * (sample.indices >= 13_000))
    assert np.bincount(sample.indices // 2000) == pytest.approx(np.full(10, 40), abs=2)
    assert sample.weights.sum() == pytest.approx(20_000)
    assert problem.sampler.draw(9000, seed=3).size == 2000


def test_job_reads_each_partition_once(directory, monkeypatch):
    problem = toys.build_problem(evaluate, data=directory, averaged=True)
    iter_blocks, reads = partitions.ParquetDataset.iter_blocks, []

    def record_read(self, partition):
        reads.append(partition)
        return iter_blocks(self, partition)

    monkeypatch.setattr(partitions.ParquetDataset, "iter_blocks", record_read)
    mm.optimize(problem, method=mm.FullData(population=30), passes=30)
    assert reads == list(range(len(problem.stream.partitions.sizes)))


def test_workers_and_run_file(directory, tmp_path_factory):
    def evaluate_batch(params, rows):
        return toys.evaluate_stacked(params, to_array(rows))

    problem = toys.build_problem(evaluate_batch, data=directory, averaged=True, vectorized=True)
    options = {"passes": 25, "seed": 0, "store": tmp_path_factory.mktemp("run") / "run.db"}
    serial = mm.optimize(problem, **options | {"store": None})
    assert mm.optimize(problem, workers=2, **options).front == serial.front
    changed = FRAME[13_000:].copy()
    changed.iloc[5, 0] += 1e-9
    changed.to_parquet(directory / "year=2" / "rows.parquet", index=False, row_group_size=1100)
    with pytest.raises(ValueError, match="other data"):
        mm.optimize(toys.build_problem(evaluate_batch, data=directory, averaged=True), **options)


def test_partition_failure_fails_candidate(directory):
    def evaluate_or_raise(params, rows, sample):
        if params["x"] > 0 and len(rows) > 200 and sample.indices[0] == 13_000:
            raise ArithmeticError("late")
        return evaluate(params, rows)

    problem = toys.build_problem(evaluate_or_raise, data=directory, averaged=True)
    result = mm.optimize(problem, method=mm.FullData(), passes=20, seed=0)
    assert {failure.reason for failure in result.failures} == {"ArithmeticError: late"}
    assert all(solution.params["x"] <= 0 for solution in result.front)


def test_invalid_partitioned_data_raises(directory, tmp_path_factory):
    csv_path = tmp_path_factory.mktemp("other") / "rows.csv"
    csv_path.write_text("u,v\n1,2\n")
    for options, message in [
        ({"averaged": False}, "averaged=True"),
        ({"stratify": "year"}, "`stratify` needs `data` in memory"),
        ({"data": directory / "absent"}, "matches no file"),
        ({"data": csv_path}, "must name Parquet files"),
        ({"data": directory / "year=1"}, "is empty"),
    ]:
        with pytest.raises(ValueError, match=message):
            toys.build_problem(**{"data": directory, "averaged": True} | options)


def test_crashing_candidate_skips_remaining_partitions(directory):
    def evaluate_or_exit(params, rows):
        if params["x"] == 0:
            with (directory / "_attempts").open("a") as file:
                file.write("x")
            os._exit(1)
        return evaluate(params, rows)

    start = [{"x": 1.0}, {"x": 2.0}, {"x": 0.5}, {"x": 0.0}]
    options = {"method": mm.FullData(), "passes": 4.5, "start": start, "workers": 1, "seed": 0}
    result = mm.optimize(
        toys.build_problem(evaluate_or_exit, data=directory, averaged=True), **options
    )
    assert [failure.params["x"] for failure in result.failures] == [0]
    assert (directory / "_attempts").read_text() == "xx"
    for solution in result.front:
        assert solution.values == pytest.approx(
            toys.evaluate_wells(solution.params, ROWS), rel=1e-12
        )
