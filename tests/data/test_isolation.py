"""An `evaluate` that modifies its arguments changes neither other values nor the user's data."""

import copy
import dataclasses
import subprocess
import sys
import threading
from types import SimpleNamespace

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse

import minimoo as mm
from minimoo.data import isolation, write_guard
from minimoo.data.containers import ReadOnlyError
from minimoo.data.isolation import RowCopier

VALUES = np.arange(1.0, 201)
MATRIX = VALUES[:, None]


def import_torch():
    return pytest.importorskip("torch")


@dataclasses.dataclass
class Record:
    value: float


@dataclasses.dataclass(slots=True)
class SlottedRecord:
    value: float


class PlainRecord:
    def __init__(self, value):
        self.value = value


def increment_values(values):
    values += 1
    return values


def increment_item(container, key):
    container[key] += 1
    return container[key]


def increment_column(frame):
    frame["v"] = frame["v"] + 1
    return frame["v"]


def increment_items(rows):
    return [increment_item(rows, index) for index in range(len(rows))]


def increment_rows(key):
    return lambda rows: [float(increment_item(row, key)) for row in rows]


def increment_attributes(rows):
    for row in rows:
        row.value += 1
    return [row.value for row in rows]


def increment_locations(frame):
    frame.loc[:, "v"] += 1
    return frame["v"]


def increment_polars_series(series):
    return series.scatter(range(len(series)), series + 1)


def replace_sparse_data(matrix):
    matrix.data = matrix.data + 1
    return matrix.data


def mask_rows(rows):
    incremented = (rows + 1).filled(np.nan)
    rows.mask[:] = True
    return incremented


def increment_with_torch(values):
    return increment_values(import_torch().from_numpy(np.asarray(values)))


def create_array_records():
    """Each array views a buffer that NumPy does not own."""
    return [PlainRecord(np.frombuffer(bytearray(row.tobytes()))) for row in MATRIX]


def create_tensor():
    return import_torch().tensor(VALUES)


def create_tensor_dataset():
    return import_torch().utils.data.TensorDataset(import_torch().tensor(MATRIX))


def create_custom_dataset():
    class CustomDataset(import_torch().utils.data.Dataset):
        def __init__(self):
            self.features = import_torch().tensor(MATRIX)

        def __len__(self):
            return len(self.features)

        def __getitem__(self, index):
            return (self.features[index],)

    return CustomDataset()


def increment_dataset(rows):
    return [float(increment_values(rows[index][0])) for index in range(len(rows))]


# How to create each container, and a function that modifies it and returns its values plus 1.
COPIED = {
    "list": (VALUES.tolist, increment_items),
    "lists": (MATRIX.tolist, increment_rows(0)),
    "dicts": (lambda: [{"v": value} for value in VALUES], increment_rows("v")),
    "nested": (
        lambda: [({"v": [value], "w": MATRIX},) for value in VALUES],
        lambda rows: [increment_item(row[0]["v"], 0) for row in rows],
    ),
    "data classes": (lambda: list(map(Record, VALUES)), increment_attributes),
    "slots": (lambda: list(map(SlottedRecord, VALUES)), increment_attributes),
    "namespaces": (lambda: [SimpleNamespace(value=v) for v in VALUES], increment_attributes),
    "objects": (lambda: list(map(PlainRecord, VALUES)), increment_attributes),
    "objects with arrays": (
        create_array_records,
        lambda rows: [increment_values(row.value)[0] for row in rows],
    ),
    "array as tensor": (VALUES.copy, increment_with_torch),
    "strided array as tensor": (lambda: np.repeat(VALUES, 2)[::2], increment_with_torch),
    "series as tensor": (lambda: pd.Series(VALUES), increment_with_torch),
    "csr as tensor": (
        lambda: sparse.csr_array(MATRIX),
        lambda rows: increment_with_torch(rows.data),
    ),
    "object array": (lambda: np.array([{"v": value} for value in VALUES]), increment_rows("v")),
    "mask": (lambda: np.ma.array(VALUES, mask=False), mask_rows),
    "dict": (lambda: {"v": VALUES}, increment_column),
    "tuple": (lambda: (VALUES, {"v": VALUES.tolist()}), lambda rows: increment_items(rows[1]["v"])),
    "csr": (lambda: sparse.csr_array(MATRIX), replace_sparse_data),
    "lil": (lambda: sparse.lil_array(MATRIX), lambda rows: increment_rows(0)(rows.data)),
    "frame": (lambda: pd.DataFrame({"v": VALUES}), increment_locations),
    "nullable frame": (lambda: pd.DataFrame({"v": VALUES}, dtype="Int64"), increment_locations),
    "series": (lambda: pd.Series(VALUES), increment_values),
    "series of lists": (lambda: pd.Series(MATRIX.tolist()), increment_rows(0)),
    "polars frame": (
        lambda: pl.DataFrame({"v": VALUES}),
        lambda rows: rows.replace_column(0, rows["v"] + 1)["v"],
    ),
    "polars series": (lambda: pl.Series(VALUES.tolist()), increment_polars_series),
    "tensor": (create_tensor, increment_values),
    "tensor from numpy": (lambda: import_torch().from_numpy(VALUES.copy()), increment_values),
    "tensor as numpy": (create_tensor, lambda rows: increment_values(rows.numpy())),
    "tensors": (lambda: list(import_torch().tensor(MATRIX)), increment_rows(0)),
    "tensor dataset": (create_tensor_dataset, increment_dataset),
    "custom dataset": (create_custom_dataset, increment_dataset),
}
READ_ONLY = {
    "array": (VALUES.copy, increment_values),
    "ufunc.at": (VALUES.copy, lambda rows: np.add.at(rows, [0], 1)),
    "arrays": (lambda: list(MATRIX.copy()), increment_rows(0)),
    "masked array": (lambda: np.ma.array(VALUES.copy(), mask=False), increment_values),
    "csr": (lambda: sparse.csr_array(MATRIX), lambda rows: increment_item(rows, (0, 0))),
    "coo": (lambda: sparse.coo_array(MATRIX), lambda rows: increment_values(rows.data)),
    "series array": (lambda: pd.Series(VALUES), lambda rows: increment_item(rows.array, 0)),
    "nullable": (
        lambda: pd.Series(VALUES, dtype="Int64"),
        lambda rows: increment_values(rows.to_numpy()),
    ),
    "categorical": (
        lambda: pd.Series(VALUES, dtype="category"),
        lambda rows: increment_item(rows.values, 0),
    ),
}


def create_problem(evaluate, data, **options):
    options = {"space": {"x": mm.Float(0, 1)}, "objectives": {"a": "min", "b": "min"}} | options
    return mm.Problem(evaluate, data=data, **options)


def assert_incremented(values, indices=slice(None)):
    assert np.asarray(values).tolist() == (VALUES[indices] + 1).tolist()


def run_optimize(problem, **options):
    result = mm.optimize(problem, method=mm.Minions(population=4), passes=9, seed=0, **options)
    assert not result.failures
    return result


def run_ask_tell(problem):
    optimizer = mm.Optimizer(problem, method=mm.Minions(population=4), passes=9, seed=0)
    while (request := optimizer.ask()) is not None:
        results = [problem.evaluate(p, request.rows, request.sample) for p in request.candidates]
        optimizer.tell(request, results)


@pytest.mark.filterwarnings("ignore:The given NumPy array is not writable")
@pytest.mark.parametrize("run", [run_optimize, run_ask_tell])
@pytest.mark.parametrize("kind", COPIED)
def test_each_call_gets_unmodified_rows(kind, run):
    create_data, modify = COPIED[kind]
    data, validation, holdout = create_data(), create_data(), create_data()

    def evaluate(params, rows, sample):
        assert_incremented(modify(rows), sample.indices)
        assert_incremented(modify(sample.validation))
        return {"a": params["x"], "b": -params["x"]}

    run(create_problem(evaluate, data, validation=validation, holdout=holdout))
    for original in (data, validation, holdout):
        assert_incremented(modify(original))


@pytest.mark.parametrize("kind", READ_ONLY)
def test_writes_to_shared_buffers_raise(kind):
    create_data, modify = READ_ONLY[kind]
    data = create_data()
    fingerprint = str(mm.data.Fingerprint(data))
    with pytest.raises(ValueError, match="read-only"):
        modify(RowCopier(data).copy_rows())
    assert str(mm.data.Fingerprint(data)) == fingerprint
    modify(data)  # the original stays writable


def evaluate_mean(params, rows):
    return {"a": params["x"], "b": np.mean(increment_column(rows)) - params["x"]}


@pytest.mark.parametrize("workers", [None, 1])
@pytest.mark.parametrize("is_streamed", [False, True])
def test_streams_holdout_and_intervals_get_unmodified_rows(is_streamed, workers):
    frame = pd.DataFrame({"v": VALUES})
    data = dd.from_pandas(frame, npartitions=2) if is_streamed else frame
    problem = create_problem(evaluate_mean, data, averaged=True, holdout=frame)
    result = run_optimize(problem, workers=workers)
    for solution, intervals in zip(result.front, result.intervals(problem), strict=True):
        expected = pytest.approx(VALUES.mean() + 1 - solution.params["x"])
        assert solution.values["b"] == expected
        assert solution.holdout_values["b"] == expected
        assert np.mean(intervals["b"]) == expected


def test_streamed_blocks_of_a_request_are_read_only():
    problem = create_problem(evaluate_mean, da.from_array(VALUES, chunks=100), averaged=True)
    assert [block.flags.writeable for block in problem.get_rows(problem.full)] == [False, False]


@pytest.mark.parametrize("vectorized", [False, True])
def test_modified_params_change_no_candidate(vectorized):
    choices = [np.zeros(1), np.ones(1)]

    def evaluate(params, rows):
        weights = params["weight"] if vectorized else [params["weight"]]
        offsets = np.array([increment_values(weight)[0] for weight in weights])
        values = increment_values(params["x"])[..., 0] + (offsets if vectorized else offsets[0])
        return {"a": values, "b": -values}

    space = {"x": mm.Float(0, 1, size=2), "weight": mm.Choice(choices)}
    result = run_optimize(create_problem(evaluate, VALUES, space=space, vectorized=vectorized))
    assert np.ravel(choices).tolist() == [0, 1]
    for solution in result.front:
        expected = solution.params["x"][0] + solution.params["weight"][0] + 2
        assert solution.values["a"] == pytest.approx(expected)


def test_rows_cannot_be_made_writable():
    with pytest.raises(ValueError, match="WRITEABLE"):
        RowCopier(VALUES).copy_rows().setflags(write=True)


def test_frame_is_writable_after_copier_is_released():
    rows = RowCopier(pd.DataFrame({"v": VALUES})).copy_rows()
    assert_incremented(increment_locations(rows))


def test_threads_do_not_share_containers():
    copier = RowCopier([[1.0]])
    rows = copier.copy_rows()
    thread = threading.Thread(target=lambda: copier.copy_rows()[0].clear())
    thread.start()
    thread.join()
    assert rows == [[1.0]]


def test_object_identity_and_cycles():
    record, cycle = PlainRecord(1), [[]]
    cycle.append(cycle)
    rows = RowCopier([record, cycle]).copy_rows()
    assert rows[0] is record
    assert rows[1][1] is rows[1] is not cycle


def test_unsorted_sparse_rows_can_be_read():
    matrix = sparse.csr_array(([1.0, 2.0, 3.0], [1, 0, 1], [0, 3]), shape=(1, 2))
    assert RowCopier(matrix).copy_rows().max() == 4
    assert matrix.indices.tolist() == [1, 0, 1]


def test_unmodified_rows_are_not_copied_for_each_call():
    copier = RowCopier((VALUES, pd.Series(VALUES), MATRIX.tolist(), create_tensor()))
    first, second = copier.copy_rows(), copier.copy_rows()
    assert np.shares_memory(first[0], second[0])
    assert np.shares_memory(first[1], second[1])
    assert first[2][0] is second[2][0]
    assert first[3].const_data_ptr() == second[3].const_data_ptr()


@pytest.mark.parametrize(
    "modify",
    [
        increment_values,
        lambda rows: rows[1:].T.mul_(2),
        lambda rows: increment_item(rows, 0),
        lambda rows: rows.split(5)[0].data.zero_(),
        lambda rows: import_torch().exp(rows, out=rows),
        lambda rows: import_torch().nn.init.zeros_(rows),
        lambda rows: import_torch().nn.functional.hardtanh(rows, inplace=True),
        lambda rows: increment_values(np.asarray(rows)),
    ],
)
def test_large_tensors_are_read_only(modify, monkeypatch):
    monkeypatch.setattr(isolation, "MAX_COPY_BYTES", 0)
    data = import_torch().tensor(MATRIX)
    with pytest.raises(ValueError, match="read-only"):
        modify(RowCopier(data).copy_rows())
    assert data.tolist() == MATRIX.tolist()


def test_write_to_large_tensor_ends_run(monkeypatch):
    monkeypatch.setattr(isolation, "MAX_COPY_BYTES", 0)
    data = create_tensor()
    rows = RowCopier(data).copy_rows()
    assert rows.data_ptr() == data.data_ptr()
    for duplicate in (rows.clone(), rows * 1, copy.deepcopy(rows), rows.numpy().copy()):
        assert_incremented(increment_values(duplicate))
    with pytest.raises(ReadOnlyError, match=r"clone\(\)"):
        run_optimize(create_problem(lambda params, rows: increment_values(rows), data))


@pytest.mark.filterwarnings("ignore:The given NumPy array is not writable")
@pytest.mark.parametrize("is_writing", [False, True])
def test_large_array_is_copied_only_if_samples_were_modified(is_writing, monkeypatch):
    import_torch()
    monkeypatch.setattr(write_guard, "MAX_COPY_BYTES", 0)
    data, is_shared = np.arange(5000.0), []

    def evaluate(params, rows):
        is_shared.append(np.shares_memory(rows, data))
        mean = float(increment_with_torch(rows).mean()) if is_writing else rows.mean() + 1
        return {"a": params["x"], "b": mean - params["x"]}

    problem = create_problem(evaluate, data)
    small_rows = RowCopier(data[:10], problem.write_monitor)
    for _ in range(write_guard.MIN_CHECK_COUNT + 1):
        evaluate({"x": 0}, small_rows.copy_rows())
    result = mm.optimize(problem, passes=20, seed=0)
    assert any(is_shared) != is_writing
    assert data.tolist() == list(range(5000))
    for solution in result.front:
        assert solution.values["b"] == pytest.approx(2500.5 - solution.params["x"])


def test_first_call_that_imports_torch_gets_a_copy():
    import_torch()
    script = """
import numpy as np, minimoo as mm
def evaluate(params, rows):
    import torch
    return {"a": params["x"] + float(torch.from_numpy(rows).mul_(2).mean())}
data = np.ones(10)
problem = mm.Problem(evaluate, space={"x": mm.Float(0, 1)}, data=data, objectives={"a": "min"})
best = mm.optimize(problem, method=mm.FullData(), passes=20, seed=0).front[0]
print(data.max(), round(best.values["a"] - best.params["x"], 9))
"""
    output = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout
    assert output.split() == ["1.0", "2.0"]
