from datetime import date, datetime

import polars as pl
import pytest

INTEGERS = [str(n) for n in range(1, 41)]


@pytest.fixture
def read_column(read_content):
    def read_cells(cells):
        table = read_content(
            "key\tx\n" + "".join(f"k{n}\t{cell}\n" for n, cell in enumerate(cells))
        )
        return table.frame["x"], " ".join(table.notes)

    return read_cells


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1", "-2", "+3"], [1, -2, 3]),
        (["1.0", "2.0", "3e2"], [1, 2, 300]),
        (["9007199254740993", "NA"], [9007199254740993, None]),
        (["1.5", "", "NA", "n/a", "?", "None", "-", "NaN", "#DIV/0!"], [1.5] + [None] * 8),
        (["1,5", "2", "-0,125"], [1.5, 2.0, -0.125]),
        (["1,234.5", "12", "1,00,000"], [1234.5, 12.0, 100000.0]),
        (["1.234,5", "1.000", "2\xa0000"], [1234.5, 1000.0, 2000.0]),
        (["1,125", "1 203,125"], [1.125, 1203.125]),
        (["1'234.50", "7"], [1234.5, 7.0]),
        (["$1,200.50", "-$3", "($4)", "0"], [1200.5, -3.0, -4.0, 0.0]),
        (["12,5 €", "3 €"], [12.5, 3.0]),
        (["12%", "0.5 %"], [12.0, 0.5]),
        (["12 kg", "7 kg"], [12, 7]),
        (["\u22121", "2-", "\uff13"], [-1, -2, 3]),
        (["05", "1.5"], [5.0, 1.5]),
        (["Yes", "NO", "yes", "NA"], [True, False, True, None]),
        (["TRUE", "false."], [True, False]),
        ([">50K", ">50K.", ">50K"], [">50K"] * 3),
        (["yes", "No", "no", "unknown"], ["yes", "no", "no", "unknown"]),
        (["None", "Some", "n/a", "-"], ["None", "Some", None, "-"]),
        (["NA", "EU", "APAC"], ["NA", "EU", "APAC"]),
        (["NA", "red", "green"], [None, "red", "green"]),
        (["Rome", "ROME", "Rome", "Aa", "AA"], ["Rome", "Rome", "Rome", "Aa", "AA"]),
        (["caf\xe9", "cafe\u0301"], ["caf\xe9", "caf\xe9"]),
        (["00501", "10001", ""], ["00501", "10001", None]),
        (["1" * 25, "2" * 25], ["1" * 25, "2" * 25]),
        (["1.2.10", "1.3.11"], ["1.2.10", "1.3.11"]),
    ],
)
def test_type_inference(read_column, cells, expected):
    column, _ = read_column(cells)
    assert column.to_list() == expected
    assert column.dtype == pl.Series(expected).dtype


@pytest.mark.parametrize(
    "cells",
    [
        ["2024-01-31", "2024-9-3"],
        ["2024/01/31 00:00", "2024/09/03"],
        ["31/01/2024", "03/09/2024"],
        ["1/31/2024", "9/3/24"],
        ["31.01.24", "3.9.2024"],
        ["31 Jan 2024", "3-SEP-24"],
        ["January 31, 2024", "Sept. 3, 2024"],
    ],
)
def test_date_spellings(read_column, cells):
    assert read_column(cells)[0].to_list() == [date(2024, 1, 31), date(2024, 9, 3)]


def test_timestamps_are_converted_to_utc(read_column):
    cells = ["2024-01-31T13:05:00Z", "2024-01-31 18:35+05:30", "2024-01-31 9:35:00.000-0330"]
    cells += ["2024-01-31 1:05 PM", "2024-01-31 15:05:00+02"]
    assert set(read_column(cells)[0]) == {datetime(2024, 1, 31, 13, 5)}


def test_ambiguous_dates_are_rejected(read_column):
    with pytest.raises(ValueError, match=r"'x'.*'01/02/2024'.*year first"):
        read_column(["01/01/2024", "01/02/2024"])
    assert read_column(["01.02.2024"])[0].to_list() == [date(2024, 2, 1)]


@pytest.mark.parametrize("invalid_cell", ["about 12", "<0.5", "12%", "1O"])
def test_invalid_cell_with_digits_is_an_error(read_column, invalid_cell):
    with pytest.raises(ValueError, match=f"'x' holds numbers, but '{invalid_cell}' in row 42"):
        read_column([*INTEGERS, invalid_cell])


@pytest.mark.parametrize("invalid_cell", ["2024-02-30", "2024-02-03 25:00"])
def test_impossible_date_is_an_error(read_column, invalid_cell):
    with pytest.raises(ValueError, match=f"holds dates, but '{invalid_cell}' in row 4"):
        read_column(["2024-01-01", "2024-01-02", invalid_cell])


@pytest.mark.parametrize("count", [1, 60])
def test_words_among_numbers_are_counted_as_missing(read_column, count):
    column, notes = read_column([*INTEGERS, *["pending"] * count])
    assert (column.dtype, column.null_count()) == (pl.Int64, count)
    assert f"{count} in 'x' (such as 'pending' in row 42)" in notes


@pytest.mark.parametrize(
    "cells",
    [
        ["2", "3", "4", "5more"] * 10,
        ["2", "4", "more"] * 10,
        ["$1", "€2", "$3", "€4"] * 10,
        [str(n) for n in range(1000)] + [f"C{n}" for n in range(30)],
        [f"250.{n}" for n in range(100)] + ["V57", "E849.1"],
        [str(n) for n in range(100)] + ["12B", "12B", "7A"],
    ],
)
def test_text_that_is_mostly_numbers_is_noted(read_column, cells):
    column, notes = read_column(cells)
    assert column.to_list() == cells
    assert "Kept as text" in notes


def test_infinity_is_counted_as_missing(read_column):
    column, notes = read_column(["1.5", "inf", "-inf"])
    assert column.to_list() == [1.5, None, None]
    assert "2 in 'x'" in notes


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("x;y\n1.234;0,5\n", 1234),
        ("x;y\n1.234;0.5\n", 1.234),
        ("x;y\n1.234;5\n", 1.234),
        ("x;y\n1,234;0.5\n", 1234),
        ("x;y\n1,234;5\n", 1.234),
        ("x;y\n1,234;5\n987;6\n", 1234),
        ("x;y\n1.234;5\n987;6\n", 1234),
        ('x,y\n"1,234",5\n', 1234),
    ],
)
def test_other_columns_resolve_an_ambiguous_decimal_mark(read_content, text, value):
    assert read_content(text).frame["x"][0] == value
