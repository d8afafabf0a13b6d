from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal

import pandas as pd
import polars as pl
import pytest
import xlsxwriter

from minimoo.files import read_table

ARFF = """% A comment
@RELATION test
@attribute 'the size' integer
@attribute grade {3,1,2}
@attribute day date "dd/MM/yyyy"
@attribute remark string
@attribute hot {1,0}
@attribute wet{0,1}
@data
"""
DENSE = ARFF + "1.5,2,01/02/2024,'a, b',0,1\n% between\n0,3,?,?,1,0\n?,?,?,007,?,?\n"
SPARSE = ARFF + "{0 1.5,1 2,2 01/02/2024,3 'a, b',4 0,5 1}\n{}\n{0 ?,1 ?,3 007,4 ?,5 ?}\n"
XML = '<labels xmlns="urn:labels"><label name="wet"><label name="hot"/></label></labels>'


@pytest.mark.parametrize("text", [DENSE, SPARSE])
def test_arff(read_content, text):
    table = read_content(text, "a.arff")
    assert table.frame.columns[0] == "the size"
    assert table.frame.rows() == [
        (1.5, "2", date(2024, 2, 1), "a, b", False, True),
        (0.0, "3", None, None, True, False),
        (None, None, None, "007", None, None),
    ]
    assert table.labels == ()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (DENSE + "1,9,?,?,0,0\n0,3,?,?,1,0\n", "bad nominal value in line 14"),
        (DENSE + "x,1,?,?,0,0\n", "bad numerical value in line 14"),
        (DENSE + "1,1\n", "line 14"),
        (SPARSE + "{9 1}\n", "line 13"),
        (DENSE.replace("string", "relational"), "bad attribute type in line 6"),
        (ARFF, "no rows"),
    ],
)
def test_invalid_arff(read_content, text, message):
    with pytest.raises(ValueError, match=message):
        read_content(text, "a.arff")


def test_mulan_labels(read_content, tmp_path):
    (tmp_path / "rain.xml").write_text(XML)
    (tmp_path / "rain-2.xml").write_text(XML.replace("hot", "cold"))
    assert read_content(DENSE, "rain-sparse.arff").labels == ("hot", "wet")
    assert read_content(DENSE, "rainbow.arff").labels == ()
    assert read_content(DENSE, "rain-2.arff", labels=tmp_path / "rain.xml").labels == ("hot", "wet")
    with pytest.raises(ValueError, match=r"rain-2\.xml has labels with no column: 'cold'"):
        read_content(DENSE, "rain-2.arff")


def test_parquet_dtypes_are_simplified(tmp_path):
    path = tmp_path / "part[0]*.parquet"
    columns = {
        " price ": [Decimal("1.50"), None],
        "ratio": [0.5, float("nan")],
        "code": pl.Series(["1", "2"], dtype=pl.Categorical),
        "text": ["1,5", "NA"],
        "at": pl.Series([datetime(2024, 1, 1, tzinfo=UTC)] * 2).dt.convert_time_zone("Asia/Tokyo"),
        "wait": [timedelta(minutes=1), None],
        "clock": [time(1), None],
        "list": [[1], [2]],
        "nothing": [None, None],
        "*": pl.Series([1, 2**70], dtype=pl.Int128),
    }
    with path.open("wb") as file:
        pl.DataFrame(columns).write_parquet(file)
    table = read_table(path)
    frame = table.frame.drop(table.column("*"))
    assert frame.columns == ["price", "ratio", "code", "text", "at", "wait", "clock"]
    assert frame.rows() == [
        (1.5, 0.5, "1", 1.5, datetime(2024, 1, 1), 60, 3600),
        (None, None, "2", None, datetime(2024, 1, 1), None, None),
    ]


def test_workbook(tmp_path):
    path = tmp_path / "book.xlsx"
    with xlsxwriter.Workbook(path, {"default_date_format": "yyyy-mm-dd"}) as book:
        book.add_worksheet("About").write_column(0, 0, ["topic", "prices"])
        book.add_chartsheet("Chart").set_chart(chart := book.add_chart({"type": "line"}))
        chart.add_series({"values": "=Data!$C$5:$C$7"})
        sheet = book.add_worksheet("Data")
        sheet.write(1, 1, "Prices")
        sheet.write_row(3, 2, [2024, "day", "sold", "size"])
        sheet.write_row(4, 2, [1e-12, date(2024, 1, 2), True, 1.125])
        sheet.write_row(5, 2, ["0.5", "2024-01-03", False, 2])
        sheet.write_row(6, 2, [1 / 3, None, True, 3])
        book.add_worksheet("Stray").write_column(2, 1, ["size", 1, 2, "3x"])
    table = read_table(path)
    assert table.frame.to_dict(as_series=False) == {
        "2024": [1e-12, 0.5, 1 / 3],
        "day": [date(2024, 1, 2), date(2024, 1, 3), None],
        "sold": [True, False, True],
        "size": [1.125, 2, 3],
    }
    assert "'Data'" in table.notes[0]
    assert read_table(path, sheet="about").frame.columns == ["topic"]
    for sheet, message in [("Dta", "mean 'Data'"), ("Stray", "'3x' in row 6"), ("Chart", "empty")]:
        with pytest.raises(ValueError, match=message):
            read_table(path, sheet=sheet)


@pytest.mark.parametrize(
    ("name", "shape", "text_count", "label_count"),
    [
        ("awkward/ENB2012_data.xlsx", (768, 10), 0, 0),
        ("awkward/bank.csv", (4521, 17), 6, 0),
        ("awkward/labor.arff", (57, 17), 6, 0),
        ("awkward/medical.arff", (978, 1494), 0, 45),
        ("awkward/winequality-white.csv", (4898, 12), 0, 0),
        ("mulan/Corel5k-sparse.arff.gz", (5000, 873), 0, 374),
        ("mulan/yeast.arff.gz", (2417, 117), 0, 14),
        ("tabular/adult.parquet", (48842, 15), 9, 0),
        ("tabular/bank-full.csv.gz", (45211, 17), 6, 0),
        ("tabular/flights_3m.parquet", (3_000_000, 5), 2, 0),
    ],
)
def test_real_files(data_directory, name, shape, text_count, label_count):
    table = read_table(data_directory / name)
    assert (table.frame.shape, table.frame.dtypes.count(pl.String)) == (shape, text_count)
    assert table.labels == tuple(table.frame.columns[shape[1] - label_count :])
    assert table.notes == ()


@pytest.mark.parametrize(
    ("pattern", "cell", "expected"),
    [
        ('"yy-MM-dd"', "09-03-04", date(2009, 3, 4)),
        ("yyyy-dd-MM", "2009-04-03", date(2009, 3, 4)),
        ("yyyyMMdd", "20090304", date(2009, 3, 4)),
        ("'MMM yyyy'", "'Mar 2009'", date(2009, 3, 1)),
        ("\"yyyy-MM-dd'T'HH:mmZ\"", "2009-03-04T10:00+0530", datetime(2009, 3, 4, 4, 30)),
        ("", "2009-03-04T10:00:01", datetime(2009, 3, 4, 10, 0, 1)),
    ],
)
def test_arff_date_pattern(read_content, pattern, cell, expected):
    text = f"@relation r\n@attribute x date {pattern} % note\n@data\n{cell}\n?\n"
    assert read_content(text, "a.arff").frame["x"].to_list() == [expected, None]
    with pytest.raises(ValueError, match=r"'x'.*'2009-13-13'"):
        read_content(text + cell + "\n2009-13-13\n" + ("" if pattern else "2009-01-01\n"), "a.arff")


def test_arff_comments_and_trailing_commas(read_content):
    text = "@relation\tr % it's\n@attribute a {5%,'x % y'} % kinds\n@attribute b real%cm\n@data %\n"
    table = read_content(text + "5%,1 % it's odd\n'x % y',2,\n5%,\n", "a.arff")
    assert table.frame.rows() == [("5%", 1), ("x % y", 2), ("5%", None)]


def test_parquet_fixed_offset(tmp_path):
    pd.DataFrame({"t": pd.to_datetime(["2024-01-01 10:00+05:30"])}).to_parquet(tmp_path / "a.pq")
    assert read_table(tmp_path / "a.pq").frame.rows() == [(datetime(2024, 1, 1, 4, 30),)]


def test_parquet_keeps_only_named_index_levels(tmp_path):
    index = pd.MultiIndex.from_arrays([[7, 3], ["a", "b"]], names=[None, "shop"])
    months = pd.period_range("2024-01", periods=2, freq="M")
    pd.DataFrame({"x": [1, 2], "extension": months}, index).to_parquet(tmp_path / "a.pq")
    table = read_table(tmp_path / "a.pq")
    assert table.frame.columns == ["x", "shop"]
    assert "shop" in table.schema.index_columns


def test_numeric_workbook_cells_keep_their_values_beside_text(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "a.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_column(0, 0, ["numeric", 1.125, 2.375, 3])
        sheet.write_column(0, 1, ["text", "1,50", "1.000", "2,25"])
        sheet.write_column(0, 2, ["mixed", 1.125, "2,50", "1.250"])
        sheet.write_column(0, 3, [0.5, 1.125, "red", "green"])
    assert read_table(tmp_path / "a.xlsx").frame.to_dict(as_series=False) == {
        "numeric": [1.125, 2.375, 3],
        "text": [1.5, 1000, 2.25],
        "mixed": [1.125, 2.5, 1250],
        "0.5": ["1.125", "red", "green"],
    }
