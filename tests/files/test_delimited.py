import csv
import gzip
import io

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

from minimoo.files import limits, read_table

HEADER = "city,size,price\n"
BODY = "Zürich,1,2.5\nRome,2,3.5\nOslo,3,4.5\nRome,4,5.5\n"
CLEAN = HEADER + BODY


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.encode("cp1252"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", ", "),
        CLEAN.replace("\n", ",\n,,,\n"),
        "sep=;\n" + CLEAN.replace(",", ";").replace(".", ","),
        "Prices\nSource,survey\n\n" + CLEAN,
        "Prices, by city, 2024\n\n" + CLEAN,
        "# made by, for, whom\n" + CLEAN,
        "Place,Measures,\n" + CLEAN,
        HEADER + ",m2,EUR\n" + BODY,
        CLEAN + "Total,10,16\n\nSource: survey, 2024\nAll prices are net\n",
        HEADER + BODY.replace("Oslo", HEADER + "Oslo"),
        "".join(f",{line}\n" for line in CLEAN.splitlines()),
    ],
)
def test_common_variants_equal_the_clean_file(read_content, content):
    assert_frame_equal(read_content(content).frame, read_content(CLEAN).frame)


CELLS = {
    pl.Int64: st.integers(-(10**9), 10**9),
    pl.Float64: st.integers(-(10**6), 10**6).map(lambda n: n + 0.25),
    pl.String: st.sampled_from(["red", "a, b", "x;y", '5" disk', "O'Neil", "two\nlines", "Ünï"]),
    pl.Boolean: st.booleans(),
    pl.Date: st.dates(),
}


@st.composite
def generate_frames(draw):
    height = draw(st.integers(3, 12))
    columns = {"id": pl.Series(range(height))}
    for n, dtype in enumerate(draw(st.lists(st.sampled_from(list(CELLS)), min_size=2, max_size=5))):
        rest = st.lists(st.none() | CELLS[dtype], min_size=height - 1, max_size=height - 1)
        columns[f"field {n}"] = pl.Series([draw(CELLS[dtype]), *draw(rest)], dtype=dtype)
    return pl.DataFrame(columns)


@given(
    frame=generate_frames(),
    delimiter=st.sampled_from(",;\t|"),
    mark=st.sampled_from(".,"),
    missing=st.sampled_from(["", "N/A", "?", "null"]),
    title=st.sampled_from(["", "Report\n\n"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
)
def test_round_trip(tmp_path_factory, frame, delimiter, mark, missing, title, encoding):
    text = io.StringIO()
    rows = [
        [missing if cell is None else str(cell).replace(".", mark) for cell in row]
        for row in frame.iter_rows()
    ]
    csv.writer(text, delimiter=delimiter).writerows([frame.columns, *rows])
    path = tmp_path_factory.getbasetemp() / "any.csv.gz"
    path.write_bytes(gzip.compress((title + text.getvalue()).encode(encoding)))
    assert_frame_equal(read_table(path).frame, frame)


@pytest.mark.parametrize(
    ("text", "names", "height"),
    [
        (",a,b\n0,1,2\n1,3,4\n", ["column_1", "a", "b"], 2),
        (" a ,a,a_2\n1,2,3\n", ["a", "a_2_", "a_2"], 1),
        ("a,,b,\n1,2,3,4\n5,6,7,8\n", ["a", "column_2", "b", "column_4"], 2),
        ("Title\nland,2019,2020\nPeru,7,5\nMali,3,4\n", ["land", "2019", "2020"], 2),
        ("0,1,y\n5,3,a\n2,4,b\n", ["0", "1", "y"], 2),
        ("5.1,3.5,a\n4.9,3.0,a\n", ["column_1", "column_2", "column_3"], 2),
        ("a,b\nx,p\n\ny,q\n", ["a", "b"], 2),
        ("a,b\nx,NA\n\ny,NA\nz,1\n", ["a", "b"], 3),
        ("a,b\nAnn,NA\nBob,2\nCy,3\n", ["a", "b"], 3),
        ("a,b\nx,1\nTotal,2\ny,3\nTotal,4\n", ["a", "b"], 4),
        ("a,b\nx,1\ny,2\nMean Girls,3\n", ["a", "b"], 3),
        ("a,b\ngood,1\nbad,2\naverage,7\n", ["a", "b"], 3),
        ("a,b\nAnn,1\nBob,2\nCy,\n", ["a", "b"], 3),
        ("^a.*$,*,row\n1,x,3\n", ["^a.*$_", "*_", "row"], 1),
        ("a\n1\n2\n", ["a"], 2),
    ],
)
def test_header_and_row_detection(read_content, text, names, height):
    frame = read_content(text).frame
    assert (frame.columns, frame.height) == (names, height)


def test_assumptions_are_noted(read_content):
    assert read_content(CLEAN).notes == ()
    assert read_content("Prices\na;b;c\nx;1,5;\ny;2,5;\nTotal;4;\n").notes == (
        "Skipped what is above the table: row 1 ('Prices').",
        "Skipped totals and footnotes below the table: row 5 ('Total').",
        "Read commas as decimal marks: 'b'.",
        "Dropped columns that have no values: 'c'.",
    )
    assert "short rows" in read_content(CLEAN + "Bern,5").notes[0]


def test_rows_beyond_the_sniffed_sample(read_content):
    frame = read_content("a,b\n" + "x,1\n" * 60_000 + '"Zürich, ZH",1.5\n').frame
    assert frame.row(-1) == ("Zürich, ZH", 1.5)


@pytest.mark.parametrize(
    ("content", "name", "message"),
    [
        ("", "a.csv", "empty"),
        ("\n,,\n", "a.csv", "empty"),
        (HEADER, "a.csv", "no rows"),
        (CLEAN + "Bern,1,2,5\n" + BODY, "a.csv", "Row 6 has more cells"),
        (CLEAN + '"Bern,1,2\n' + BODY, "a.csv", "quotes do not pair up"),
        (bytes(range(256)) * 4, "a.csv", "not text"),
        (CLEAN, "a.csv.gz", "gzip"),
        (gzip.compress(CLEAN.encode())[:-12], "a.csv.gz", "gzip"),
        (CLEAN, "a.json", "Unknown extension .json"),
        (CLEAN, "a.xlsx", "not a readable workbook"),
        (CLEAN, "a.parquet", "not readable Parquet"),
        (CLEAN, "a.arff", "not valid ARFF"),
        ("", "a.arff", "not valid ARFF"),
    ],
)
def test_invalid_file_error_names_the_cause(read_content, content, name, message):
    with pytest.raises(ValueError, match=f"{name}: .*{message}"):
        read_content(content, name)


@pytest.mark.parametrize("limit", ["MAX_BYTES", "MAX_COLUMNS", "MAX_CELLS"])
def test_limits(read_content, monkeypatch, limit):
    monkeypatch.setattr(limits, limit, 2)
    with pytest.raises(ValueError, match="limit"):
        read_content(CLEAN)


def test_path_is_not_a_glob(read_content, tmp_path):
    read_content(CLEAN)
    with pytest.raises(ValueError, match="There is no file"):
        read_table(tmp_path / "*.csv")


def test_column_lookup(read_content):
    table = read_content("INCOME,Age,age,blank\n1,2,3,\n")
    assert [table.column(name) for name in (" income ", "age")] == ["INCOME", "age"]
    for query, message in [
        ("incme", "Did you mean 'INCOME'"),
        ("AGE", "'Age' or 'age'"),
        ("blank", "has no values"),
    ]:
        with pytest.raises(ValueError, match=message):
            table.column(query)


@pytest.mark.parametrize("delimiter", ",;\t|")
@pytest.mark.parametrize("padding_count", [3, 5000])
@pytest.mark.parametrize(
    "cells",
    [
        ['"', "small", '"'],
        ['"', '"'],
        ['"'],
        ['"Best Of" Live', '12" single'],
        ["'80s", "rockin'"],
        ["'tis", "O'Neil", "'n'"],
        ["C:\\new\\", "\\\\host\\share"],
    ],
)
def test_literal_quotes_and_backslashes(read_content, delimiter, padding_count, cells):
    expected = [("key", cell, n) for n, cell in enumerate(["plain"] * padding_count + cells)]
    text = "".join(delimiter.join(map(str, row)) + "\n" for row in [("a", "b", "c"), *expected])
    assert read_content(text).frame.rows() == expected


def test_apostrophes_in_adjacent_columns_do_not_merge_them(read_content):
    frame = read_content("era,style,n\n" + "'80s,rockin',1\n" * 9).frame
    assert frame.rows() == [("'80s", "rockin'", 1)] * 9


@pytest.mark.parametrize("padding_count", [3, 5000])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"quoting": csv.QUOTE_ALL},
        {"delimiter": "\t"},
        {"doublequote": False, "escapechar": "\\"},
        {"quoting": csv.QUOTE_NONNUMERIC, "quotechar": "'"},
    ],
)
def test_dialects_of_the_csv_module(read_content, options, padding_count):
    cells = ["plain"] * padding_count + ['say "hi", ok', ",", "a\tb", "it's", "x\ny, z", '"']
    expected = [(n, cell, "end") for n, cell in enumerate(cells)]
    text = io.StringIO()
    csv.writer(text, **options).writerows([("a", "b", "c"), *expected])
    assert read_content(text.getvalue()).frame.rows() == expected


def test_escape_is_literal_before_an_ordinary_character(read_content):
    frame = read_content('a,b\n1,"say \\"hi\\", ok"\n2,C:\\new\n').frame
    assert frame["b"].to_list() == ['say "hi", ok', "C:\\new"]


def test_quoted_delimiter_after_a_multiline_cell(read_content):
    frame = read_content('a\tb\tc\n1\t"x\ny"\t"p\tq"\n2\tz\tr\n').frame
    assert frame.rows() == [(1, "x\ny", "p\tq"), (2, "z", "r")]


def test_space_before_a_quoted_cell(read_content):
    assert read_content('a, b\n1, "x, y" \n2, z\n').frame.rows() == [(1, "x, y"), (2, "z")]


def test_long_cell(read_content):
    cell = "word, " * 300_000 + "end"
    assert read_content(f'a,b\n1,"{cell}"\n2,x\n').frame["b"].to_list() == [cell, "x"]


@pytest.mark.parametrize(
    ("header", "row", "names"),
    [
        (",X1,X2,Y\nID,LIMIT,AGE,late", "1,2000,41,0", ("Y", "late")),
        ("ID,Owns?,,Gender\n,Bike,Car,Response", "9,Bike,Car,Female", ("Gender", "Response")),
    ],
)
def test_column_lookup_in_either_header_row(read_content, header, row, names):
    table = read_content("\n".join([header, *[row] * 9]))
    assert {table.column(name) for name in names} == {table.frame.columns[-1]}
