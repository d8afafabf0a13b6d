"""Data that stays on disk or in a cluster, and is read one partition at a time."""

import glob
import itertools
import math
import os
import sys
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from minimoo.data.containers import is_instance
from minimoo.data.isolation import RowCopier
from minimoo.validation import require_extra

PARTITION_ROWS = 2**20  # small row groups are merged up to this, to amortise a task's overhead
BLOCK_ROWS, BLOCK_CELLS = 2**17, 2**23  # the maxima for one call of `evaluate`


class PartitionedDataset(ABC):
    """One worker reads a *partition*, and passes its rows to `evaluate` in *blocks*."""

    def __init__(self, column_count: int) -> None:
        self.sizes: list[int] = []  # the row count of each partition
        self._max_block_rows = max(1, min(BLOCK_ROWS, BLOCK_CELLS // max(1, column_count)))

    @abstractmethod
    def iter_blocks(self, partition: int) -> Iterator[Any]:
        """Yield the blocks of the partition with this index, in order."""

    def __iter__(self) -> Iterator[Any]:
        for partition in range(len(self.sizes)):
            for block in self.iter_blocks(partition):
                # A Dask block can be a view of the user's data.
                yield RowCopier(block).copy_rows()

    def _get_block_rows(self, partition: int) -> int:
        """Return a size that divides the partition evenly, so that its last block is not tiny."""
        block_count = math.ceil(self.sizes[partition] / self._max_block_rows)
        return math.ceil(self.sizes[partition] / block_count)


class ParquetDataset(PartitionedDataset):
    """Parquet files, whose blocks are Arrow tables."""

    def __init__(self, dataset: Any) -> None:
        super().__init__(len(dataset.schema))
        self._schema = dataset.schema
        self._partitions: list[tuple[Any, list[int]]] = []
        for file in dataset.get_fragments():
            if not hasattr(file, "row_groups"):
                raise TypeError(f"`data` must be a Parquet dataset; got {type(file).__name__}.")
            is_new_file = True
            for group in file.row_groups:
                if not group.num_rows:
                    continue
                if is_new_file or self.sizes[-1] >= PARTITION_ROWS:
                    self._partitions.append((file, []))
                    self.sizes.append(0)
                is_new_file = False
                self._partitions[-1][1].append(group.id)
                self.sizes[-1] += group.num_rows

    def iter_blocks(self, partition: int) -> Iterator[Any]:
        import pyarrow as pa
        from pyarrow import dataset, parquet

        file, groups = self._partitions[partition]
        block_rows = self._get_block_rows(partition)
        # Arrow's scanner would read ahead of a slow `evaluate` without limit.
        with parquet.ParquetFile(file.open(), buffer_size=2**20, pre_buffer=False) as reader:
            for batch in reader.iter_batches(block_rows, groups, use_threads=False):
                table = pa.Table.from_batches([batch])
                for name, value in dataset.get_partition_keys(file.partition_expression).items():
                    if name not in table.column_names:
                        table = table.append_column(name, pa.repeat(value, len(table)))
                if missing := set(self._schema.names) - set(table.column_names):
                    raise ValueError(f"{file.path} lacks the columns {sorted(missing)}.")
                yield table.select(self._schema.names).cast(self._schema)


class DaskDataset(PartitionedDataset):
    """A Dask collection, whose blocks are NumPy arrays or pandas objects."""

    def __init__(self, collection: Any) -> None:
        import dask

        # A persisted collection is stored in a cluster, and only that scheduler can fetch it.
        distributed = sys.modules.get("distributed")
        self._is_persisted = bool(distributed and distributed.futures_of(collection))
        super().__init__(math.prod(collection.shape[1:]))
        if is_instance(collection, "dask.array", "Array"):
            if math.isnan(collection.shape[0]):
                collection = collection.copy().compute_chunk_sizes()
            collection = collection.rechunk(dict.fromkeys(range(1, collection.ndim), -1))
            partitions, sizes = collection.to_delayed().ravel().tolist(), collection.chunks[0]
        else:
            partitions = collection.to_delayed()
            sizes = dask.compute(*map(dask.delayed(len), partitions))
        self._partitions = list(itertools.compress(partitions, sizes))
        self.sizes = [int(size) for size in sizes if size]

    def iter_blocks(self, partition: int) -> Iterator[Any]:
        rows = self._partitions[partition].compute(scheduler=None if self._is_persisted else "sync")
        block_rows = self._get_block_rows(partition)
        for start in range(0, len(rows), block_rows):
            yield getattr(rows, "iloc", rows)[start : start + block_rows]


def is_partitioned(data: Any) -> bool:
    """Return whether `data` is a path, an Arrow dataset or a Dask collection."""
    return (
        isinstance(data, str | os.PathLike)
        or is_instance(data, "pyarrow.dataset", "Dataset")
        or is_instance(data, "dask.array", "Array")
        or is_instance(data, "dask.dataframe", "DataFrame", "Series")
    )


def open_partitions(data: Any) -> PartitionedDataset:
    """Return the reader for `data`, which must satisfy `is_partitioned`."""
    if isinstance(data, str | os.PathLike):
        data = _open_parquet(Path(data).expanduser().absolute())
    if is_instance(data, "pyarrow.dataset", "Dataset"):
        return ParquetDataset(data)
    return DaskDataset(data)


def _open_parquet(path: Path) -> Any:
    with require_extra("parquet"):
        from pyarrow import ArrowInvalid, ArrowTypeError, dataset

    source = str(path) if path.exists() else sorted(glob.glob(str(path), recursive=True))
    if not source:
        raise ValueError(
            f"`data` names {str(path)!r}, which matches no file. Pass a Parquet file, a "
            "directory of them or a pattern such as 'scenarios/*.parquet'."
        )
    try:
        # Arrow cannot merge a column that is in the files too, as Polars writes it, with the
        # type that it infers from the directory names.
        with suppress(ArrowTypeError):
            return dataset.dataset(source, format="parquet", partitioning="hive")
        files = dataset.dataset(source, format="parquet")
        partitioning = _infer_partitioning(files, base_directory=path if path.is_dir() else None)
        return dataset.dataset(source, format="parquet", partitioning=partitioning)
    except ArrowInvalid as error:
        raise ValueError(f"`data` must name Parquet files and no others. {error}") from None


def _infer_partitioning(files: Any, base_directory: Path | None) -> Any:
    """Return the hive partitioning of the dataset `files`, without the columns that it has."""
    import pyarrow as pa
    from pyarrow import dataset

    options = dataset.FileSystemFactoryOptions(
        base_directory and base_directory.as_posix(), dataset.HivePartitioning.discover()
    )
    factory = dataset.FileSystemDatasetFactory(files.filesystem, files.files, files.format, options)
    inferred = factory.inspect_schemas()[-1]  # the earlier schemas are those of the files
    fields = [field for field in inferred if field.name not in files.schema.names]
    return dataset.partitioning(pa.schema(fields), flavor="hive")
