"""The serialization of containers, mapped files and lazy imports for workers."""

import os
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import minimoo as mm
from minimoo.evaluation.serialization import deserialize_problem, serialize_problem
from tests import toys

ROWS = np.random.default_rng(0).random((20_000, 4))


def send_data(data, use_descriptors=False):
    """Return the data as a worker gets it, and the number of bytes sent."""
    serialized = serialize_problem(toys.build_problem(data=data), use_descriptors)
    message = bytearray().join(serialized.buffers)
    return deserialize_problem(memoryview(message)).data, len(message)


def create_mapped_array(path, rows=ROWS, mode="r"):
    np.save(path, rows)
    return np.load(path, mmap_mode=mode)


CONTAINERS = {
    "array": lambda rows, _: rows,
    "fortran": lambda rows, _: np.asfortranarray(rows),
    "strided": lambda rows, _: rows[::2],
    "mapped": lambda rows, directory: create_mapped_array(directory / "rows.npy", rows),
    "pandas": lambda rows, _: pd.DataFrame(rows),
    "polars": lambda rows, _: pl.DataFrame(rows),
    "arrow": lambda rows, _: pa.table({"a": rows[:, 0], "b": rows[:, 1]}),
    "torch": lambda rows, _: pytest.importorskip("torch").tensor(rows),
}


@pytest.mark.parametrize("container", CONTAINERS)
def test_numeric_data_is_sent_out_of_band(container, tmp_path):
    data = CONTAINERS[container](np.random.default_rng(0).random((50_000, 2)), tmp_path)
    header = serialize_problem(toys.build_problem(data=data)).buffers[0]
    assert len(header) < 20_000
    received, size = send_data(data)
    assert size < 900_000
    assert type(received) is type(data)
    assert np.array_equal(np.asarray(received), np.asarray(data))


@pytest.mark.parametrize("use_descriptors", [False, True])
@pytest.mark.parametrize(
    "create_view",
    [
        lambda array: array[5000:],
        lambda array: array[::-3, 1:3],
        lambda array: array.T[2],
        lambda array: np.asarray(array)[7:].view(np.int32),
        lambda array: pd.DataFrame(array, copy=False),
    ],
)
def test_views_of_mapped_files_are_not_copied(create_view, use_descriptors, tmp_path):
    view = create_view(create_mapped_array(tmp_path / "rows.npy"))
    received, size = send_data(view, use_descriptors)
    assert size < 20_000
    assert type(received) is type(view)
    assert np.array_equal(received, view)


def test_private_modifications_of_a_mapped_file_are_sent(tmp_path):
    array = create_mapped_array(tmp_path / "rows.npy", mode="c")
    array[0] = 5
    assert np.array_equal(send_data(array)[0], array)


@pytest.mark.parametrize("use_descriptors", [False, True])
def test_replaced_file_is_not_read(use_descriptors, tmp_path):
    rows = np.tile(ROWS, (4, 1))
    replacement = create_mapped_array(tmp_path / "new.npy", np.vstack([rows[:-1], ROWS[0]]))
    array = create_mapped_array(tmp_path / "rows.npy", rows)
    os.replace(replacement.filename, array.filename)
    received, size = send_data(array, use_descriptors)
    assert np.array_equal(received, rows)
    assert (size < 20_000) == use_descriptors


def test_file_replaced_after_serialization_is_rejected(tmp_path):
    array = create_mapped_array(tmp_path / "rows.npy")
    message = b"".join(serialize_problem(toys.build_problem(data=array)).buffers)
    os.replace(create_mapped_array(tmp_path / "new.npy", 2 * ROWS).filename, array.filename)
    with pytest.raises(OSError, match="not the file that the problem has mapped"):
        deserialize_problem(memoryview(message))


def test_local_workers_read_a_deleted_file(tmp_path):
    problem = toys.build_problem(data=create_mapped_array(tmp_path / "rows.npy")[100:])
    (tmp_path / "rows.npy").unlink()
    result = mm.optimize(problem, passes=5, seed=0, workers=1)
    assert result.front == mm.optimize(problem, passes=5, seed=0).front


def test_polars_columns_keep_their_names_and_types():
    frame = pl.DataFrame({"": [1.0, 2.0], "large": pl.Series([1, 2**100], dtype=pl.Int128)})
    received = send_data(frame)[0]
    assert received.schema == frame.schema
    assert received.rows() == frame.rows()


LAZY_IMPORT_SCRIPT = """
lazy import numpy as np
lazy import xml.dom.minidom
lazy import xml.sax.saxutils
lazy import missing_module
lazy from statistics import fmean
import minimoo as mm

def evaluate(params, rows):
    if len(rows) > 2:
        missing_module.run()
    tag = xml.dom.minidom.parseString("<a/>").firstChild.tagName
    return {xml.sax.saxutils.escape(tag): np.sum(rows) + fmean(rows)}

problem = mm.Problem(evaluate, space={"x": mm.Float(0, 1)}, data=[1, 3], objectives={"a": "min"})
print(mm.optimize(problem, passes=2, workers=1).front[0].values["a"])
"""


def test_workers_resolve_lazy_imports():
    assert float(subprocess.check_output([sys.executable, "-c", LAZY_IMPORT_SCRIPT])) == 6
