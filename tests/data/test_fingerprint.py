import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy.sparse import csr_array

from minimoo.data import Fingerprint


def import_torch():
    return pytest.importorskip("torch")


class CyclicRecord:
    def __init__(self, demand):
        self.demand, self.self_reference = demand, self


def to_columns(rows):
    return {"x": rows[:, 0], "text": [f"{value}" for value in rows[:, 1]]}


CONTAINERS = {
    "array": np.array,
    "columns": np.asfortranarray,
    "objects": lambda rows: rows.astype(object),
    "dates": lambda rows: rows.astype("datetime64[D]"),
    "lists": np.ndarray.tolist,
    "list of arrays": list,
    "dict": to_columns,
    "sparse": csr_array,
    "pandas": lambda rows: pd.DataFrame(to_columns(rows)).astype({"text": "category"}),
    "categorical": lambda rows: pd.Categorical(rows[:, 1]),
    "index": lambda rows: pd.DataFrame(np.zeros((3000, 2)), rows[:, 1], ["duplicate", "duplicate"]),
    "instances": lambda rows: list(map(CyclicRecord, rows)),
    "series": lambda rows: pd.Series(rows[:, 1]),
    "polars": lambda rows: pl.DataFrame(to_columns(rows)),
    "arrow": lambda rows: pa.table(to_columns(rows)),
    "arrow array": lambda rows: pa.array(rows[:, 1]),
    "record batch": lambda rows: pa.record_batch(to_columns(rows)),
    "tensor": lambda rows: import_torch().tensor(rows).bfloat16(),
    "tensor data set": lambda rows: import_torch().utils.data.TensorDataset(
        import_torch().tensor(rows)
    ),
}


@pytest.mark.parametrize("kind", CONTAINERS)
def test_fingerprint_detects_changed_cell_and_order(kind):
    rows = np.random.default_rng(0).integers(50, size=(3000, 2))
    changed = rows.copy()
    changed[1500, 1] += 1
    fingerprints = [
        str(Fingerprint(CONTAINERS[kind](variant)))
        for variant in (rows, rows.copy(), changed, rows[::-1].copy())
    ]
    assert fingerprints[0] == fingerprints[1]
    assert len(set(fingerprints)) == 3


def test_fingerprint_ignores_memory_layout():
    rows = np.arange(12.0).reshape(4, 3)
    assert str(Fingerprint(rows)) == str(Fingerprint(np.asfortranarray(rows)))
