"""Row operations for every supported container type."""

import sys
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray
lazy import narwhals  # imported only if the data may be a table

from minimoo.arrays import Ints, as_read_only
from minimoo.data.arrow import take_arrow_rows
from minimoo.validation import format_brief, validate_choice


class ReadOnlyError(ValueError):
    """`evaluate` tried to modify data that is too large to copy. This ends the run."""


def count_rows(data: Any, name: str) -> int:
    """Return the row count, which must be positive and equal in all members of a tuple or dict."""
    if isinstance(data, tuple | Mapping):
        members = data.items() if isinstance(data, Mapping) else enumerate(data)
        members_by_path = {f"{name}[{key!r}]": member for key, member in members}
        counts = {path: count_rows(member, path) for path, member in members_by_path.items()}
        if len(set(counts.values())) > 1:
            details = ", ".join(f"{path} has {count:,}" for path, count in counts.items())
            raise ValueError(f"The members of `{name}` must have equal row counts; {details}.")
        count = max(counts.values(), default=0)
    elif is_sparse(data):
        count = data.shape[0]
    elif _has_rows(data):
        count = len(data)
    else:
        raise TypeError(
            f"`{name}` must have rows: an array, a table in memory, a list, a torch Dataset, or a "
            f"tuple or dict of these; got {type(data).__name__} {format_brief(data)}."
        )
    if not count:
        raise ValueError(f"`{name}` is empty; expected at least one row.")
    return int(count)


def take_rows(data: Any, rows: Ints | None) -> Any:
    """Return `rows` of `data`, or all rows without a copy for `None`, in the same container type.

    NumPy arrays are returned read-only. `evaluate` gets the result through a `RowCopier`.
    """
    if isinstance(data, Mapping):
        return {key: take_rows(member, rows) for key, member in data.items()}
    if isinstance(data, tuple):
        members = [take_rows(member, rows) for member in data]
        return getattr(type(data), "_make", tuple)(members)  # a named tuple keeps its names
    if isinstance(data, np.ndarray):
        return as_read_only(data if rows is None else _take_array(data, rows))
    if rows is None:
        return data
    if is_sparse(data):
        return (data if data.format == "csc" else data.tocsr())[rows].asformat(data.format)
    if is_instance(data, "torch", "Tensor"):
        return data[sys.modules["torch"].tensor(rows, device=data.device)]
    if is_instance(data, "torch.utils.data", "Dataset"):
        if type(data) is sys.modules["torch.utils.data"].TensorDataset:
            return type(data)(*take_rows(data.tensors, rows))
        return sys.modules["torch.utils.data"].Subset(data, rows.tolist())
    if is_arrow(data):
        return take_arrow_rows(data, rows)
    if (table := to_table(data)) is not None:
        return table[rows].to_native()
    return [data[row] for row in rows.tolist()]


def resolve_column(data: Any, column: Any, name: str) -> NDArray[Any]:
    """Return the argument `name` as an array. `column` is a column name of `data` or the values."""
    if not isinstance(column, str):
        return to_array(column)
    table = data if isinstance(data, Mapping) else to_table(data)
    column_names = list(data) if isinstance(data, Mapping) else getattr(table, "columns", None)
    if column_names is None:
        raise ValueError(
            f"`{name}` is {column!r}, but `data` has no named columns. Pass the values instead."
        )
    validate_choice(f"column for `{name}`:", column, column_names)
    return to_array(table[column])


def to_array(values: Any) -> NDArray[Any]:
    """Return a NumPy array. A tensor may have any device and data type, and a gradient."""
    if is_instance(values, "torch", "Tensor"):
        values = values.detach().cpu().to_dense()
        values = values.float() if values.is_floating_point() and values.itemsize < 4 else values
    return np.asarray(values)


def join_rows(blocks: list[Any]) -> Any:
    """Return the concatenation of NumPy arrays, Arrow tables or pandas objects."""
    if isinstance(blocks[0], np.ndarray):
        return np.concatenate(blocks)
    if is_instance(blocks[0], "pyarrow", "Table"):
        return sys.modules["pyarrow"].concat_tables(blocks).combine_chunks()
    return sys.modules["pandas"].concat(blocks)


def count_bytes(block: Any) -> int:
    return int(block.nbytes if hasattr(block, "nbytes") else block.memory_usage(deep=True).sum())


def get_numeric_blocks(data: Any) -> list[NDArray[Any]]:
    """Return the numeric data of in-memory arrays and tables as views of shape (rows, columns)."""
    if isinstance(data, tuple | Mapping):
        members = data.values() if isinstance(data, Mapping) else data
        return [block for member in members for block in get_numeric_blocks(member)]
    if is_instance(data, "torch", "Tensor"):
        is_readable = data.is_cpu and not data.is_sparse and data.element_size() >= 4
        return get_numeric_blocks(data.detach().numpy()) if is_readable else []
    if isinstance(data, np.ndarray):
        is_numeric = data.dtype.kind in "biuf" and not np.ma.isMaskedArray(data)
        can_view = data.ndim < 3 or data.flags.c_contiguous  # otherwise `reshape` copies
        return [np.asarray(data).reshape(len(data), -1)] if is_numeric and can_view else []
    if (table := to_table(data)) is None:
        return []
    columns = table.iter_columns() if hasattr(table, "columns") else [table]
    usable = (column for column in columns if column.dtype.is_numeric() and not column.null_count())
    return [block for column in usable for block in get_numeric_blocks(column.to_numpy())]


def _take_array(array: NDArray[Any], rows: Ints) -> NDArray[Any]:
    # Preserve the memory layout that `evaluate` is tuned for. `take` is fastest, but it would first
    # copy all of a non-contiguous array.
    if array.flags.c_contiguous:
        return array.take(rows, axis=0)
    return array.T.take(rows, axis=-1).T if array.flags.f_contiguous else array[rows]


def is_instance(value: Any, module: str, *class_names: str) -> bool:
    """Return `isinstance` without an import: an instance implies that its module is loaded."""
    if module in sys.modules:
        for class_name in class_names:
            if isinstance(value, getattr(sys.modules[module], class_name)):
                return True
    return False


def is_sparse(data: Any) -> bool:
    return is_instance(data, "scipy.sparse", "sparray", "spmatrix")


def is_arrow(data: Any) -> bool:
    return is_instance(data, "pyarrow", "Table", "RecordBatch", "Array", "ChunkedArray")


def _has_rows(data: Any) -> bool:
    is_indexable = hasattr(data, "__len__") and hasattr(data, "__getitem__")
    return is_indexable and not isinstance(data, str | bytes) and getattr(data, "ndim", 1) > 0


def to_table(data: Any) -> Any:
    """Return `data` as an eager Narwhals frame or series, or `None` if it is neither."""
    table = narwhals.from_native(data, eager_only=True, allow_series=True, pass_through=True)
    return None if table is data else table
