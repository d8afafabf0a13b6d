"""Arrow data and Parquet files as Polars writes them."""

import numpy as np
import polars as pl
import pyarrow as pa
import pytest
from pyarrow import parquet

from minimoo.data import Fingerprint, take_rows
from tests import toys

FRAME = pl.DataFrame({"number": np.arange(400)}).with_columns(
    year=2000 + pl.col("number") // 200,
    group=pl.format("g{}", pl.col("number") % 2),
    text=pl.format("longer than an inline view {}", "number"),
)
FRAME = FRAME.with_columns(
    binary=pl.col("text").cast(pl.Binary),
    category=pl.col("group").cast(pl.Categorical),
    struct=pl.struct("text"),
    list=pl.concat_list("text"),
    array=pl.concat_arr("text"),
)
TABLE = pa.table(FRAME)


@pytest.mark.parametrize(
    "data", [TABLE, TABLE.to_batches()[0], *TABLE.columns, TABLE["text"].chunk(0)[1:]]
)
def test_view_types_are_sampled_and_fingerprinted(data):
    rows = take_rows(data, np.array([1, 7]))
    assert type(rows) is type(data)
    assert pa.chunked_array(rows).type == pa.chunked_array(data).type
    assert rows.to_pylist() == [data.to_pylist()[1], data.to_pylist()[7]]
    assert str(Fingerprint(data[:5])) != str(Fingerprint(data[197:202]))


def write_nested_partitions(directory):
    for (year,), frame in FRAME.group_by("year"):
        frame.drop("year").write_parquet(directory / f"year={year}", partition_by="group")


WRITERS = {
    "views": lambda directory: parquet.write_table(
        pa.table(FRAME.cast({"category": pl.String})), directory / "rows.parquet"
    ),
    "text key": lambda directory: FRAME.write_parquet(directory, partition_by="group"),
    "two keys": lambda directory: FRAME.write_parquet(directory, partition_by=["year", "category"]),
    "key outside the files": write_nested_partitions,
}


@pytest.mark.parametrize("pattern", ["", "**/*.parquet"])
@pytest.mark.parametrize("writer", WRITERS)
def test_parquet_round_trip(writer, pattern, tmp_path):
    WRITERS[writer](tmp_path)
    problem = toys.build_problem(data=tmp_path / pattern, averaged=True)
    expected = FRAME.to_dicts()
    sampled = problem.get_rows(problem.sampler.draw(20, seed=0)).to_pylist()
    assert sampled == [expected[row["number"]] for row in sampled]
    streamed = pa.concat_tables(problem.get_rows(problem.full)).to_pylist()
    assert sorted(streamed, key=lambda row: row["number"]) == expected
