"""A saved model encodes each new row as it would have encoded it in training."""

import pickle
from datetime import date

import numpy as np
import pandas as pd
import polars as pl
import pytest
import xlsxwriter
from sklearn.linear_model import Ridge

from minimoo.files import read_table
from minimoo.tabular.dataset import prepare_dataset
from minimoo.tabular.saved import SavedModel

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

COLUMNS = {
    "zero-padded codes": (["01", "02", "10", ""], ","),
    "decimal codes": (["250.10", "V57", "E8", "401"], ","),
    "padded text": ([" North", "South ", " NA", "?"], ","),
    "merged spellings": (["Acme", "Bolt", "Acme", "ACME"], ","),
    "region codes": (["EU", "APAC", "US", "eu"], ","),
    "thousands points": (["300", "4.250", "900", "7.500"], ";"),
    "thousands commas": (["1,250", "2.5", "1,000,000", "n/a"], ","),
    "decimal commas": (["1,250", "2,5", "3", "-"], ";"),
    "units": (["12 kg", "7.5 kg", "1,200 kg", ""], "\t"),
    "day first": (["23/02/2024", "01/02/2024", "2024-02-03", ""], ","),
    "month first": (["02/23/2024", "02/01/2024 13:30", "2/3/24", ""], ","),
    "booleans": (["yes", "No", "Y", ""], ","),
    "footer labels": (["Total", "Sum", "Note this", "Source: web"], ","),
    "quotes": (["'tis", 'a "b", c', "'n'", "C:\\new\\"], ","),
}


@pytest.fixture(autouse=True)
def use_temporary_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write_file(text, name="new.csv", encoding="utf-8"):
    with open(name, "w", encoding=encoding) as file:
        file.write(text)
    return name


def prepare_column(cells, delimiter=","):
    """Return the encoder, the encoding of `cells` in training, and the training frame."""
    frame = pd.DataFrame({"value": list(cells) * 10}).assign(y=lambda f: f.index * 0.5 // 1)
    frame.to_csv("train.csv", index=False, sep=delimiter)
    data = prepare_dataset(read_table("train.csv"), ["y"], "regression")
    return pickle.loads(pickle.dumps(data.encoder)), np.asarray(data.X, float), frame


def assert_encoded(encoder, source, expected):
    np.testing.assert_array_equal(np.asarray(encoder(source), float), np.asarray(expected, float))


@pytest.mark.parametrize(("cells", "delimiter"), COLUMNS.values(), ids=COLUMNS)
def test_single_rows_are_encoded_as_in_training(cells, delimiter):
    encoder, expected, frame = prepare_column(cells, delimiter)
    assert_encoded(encoder, "train.csv", expected)
    assert_encoded(encoder, read_table("train.csv").frame, expected)
    for rows in ([0], [1], [2], [3], [3, 2, 0], [1, 0]):
        for batch in (frame.loc[rows, ["value"]], frame.loc[rows].assign(y="", other="a")):
            batch.to_csv("new.csv", index=False, sep=delimiter)
            for source in ("new.csv", batch, pl.from_pandas(batch)):
                assert_encoded(encoder, source, expected[rows])


@pytest.mark.parametrize("name", ["zero-padded codes", "decimal codes", "padded text", "booleans"])
@pytest.mark.parametrize("read_frame", [pd.read_csv, pl.read_csv])
def test_frames_with_inferred_dtypes(name, read_frame):
    encoder, expected, frame = prepare_column(*COLUMNS[name])
    for rows in ([0], [3], [0, 3], [1, 2]):
        frame.loc[rows].to_csv("new.csv", index=False)
        assert_encoded(encoder, read_frame("new.csv"), expected[rows])


def test_other_unambiguous_formats():
    rows = "".join(f"{day}/02/2024;1.00{day % 10},5;{day}\n" for day in range(1, 29))
    encoder = prepare_dataset(
        read_table(write_file("day;price;y\n" + rows)), ["y"], "regression"
    ).encoder
    typed = pl.DataFrame({"price": [1.125], "day": [date(2024, 2, 1)]})
    typed.write_parquet("new.parquet")
    with xlsxwriter.Workbook("new.xlsx") as book:
        typed.write_excel(book)
    expected = [[19754, 32, 4, 0, 1.125]]
    for source in (
        typed,
        typed.to_pandas().set_index("day"),
        "new.parquet",
        "new.xlsx",
        write_file("day;price\n01/02/2024;1,125\n"),
        write_file("Price,Day\n1.125,2024-02-01\n", "comma.csv"),
        write_file("Title\n\nday\tprice\n1 Feb 2024\t1,125\n", "tab.csv"),
    ):
        assert_encoded(encoder, source, expected)


def test_ambiguous_dates_after_iso_training_are_rejected():
    encoder, expected, _ = prepare_column(["2024-02-01", "2024-02-13"])
    assert_encoded(encoder, write_file("value\n02/01/2024\n02/13/2024\n"), expected[:2])
    with pytest.raises(ValueError, match="year first"):
        encoder(write_file("value\n02/01/2024\n"))


@pytest.mark.parametrize(
    ("cells", "new_cell", "message"),
    [
        (["red", "green"], "blue", "categories not seen in training in 2 of its rows.*'blue'"),
        (["1 kg", "2 kg"], "3 lb", "not readable as numbers in 2 of its rows.*'3 lb'"),
        (["13/02/2024", "01/02/2024"], "02/13/2024", "as dates in 2 of its rows.*'02/13/2024'"),
        (["yes", "no"], "maybe", "as yes/no in 2 of its rows.*'maybe'"),
    ],
)
def test_invalid_cells_are_missing_and_reported(cells, new_cell, message):
    encoder, expected, _ = prepare_column(cells)
    batch = pl.DataFrame({"value": [new_cell, cells[0], None, new_cell]})
    missing = expected[0] * np.nan
    with pytest.warns(UserWarning, match=f"'value'.*{message}"):
        assert_encoded(encoder, batch, [missing, expected[0], missing, missing])


def test_conflicting_decimal_marks_are_reported():
    encoder, _, _ = prepare_column(["1,5", "2,25"], ";")
    with pytest.warns(UserWarning, match="ambiguous numbers such as '1.125'"):
        assert_encoded(encoder, write_file("value;id\n1.125;a\n2.5;b\n"), [[1125], [2.5]])


def test_title_units_and_footer_of_the_training_file():
    rows = "".join(f"{n},{n + 1},{n + 2}\n" for n in range(20))
    text = "Report\n\na,b,y\nkg,cm,EUR\n" + rows + ",,\nTotal,210,230\nSource: survey\n"
    data = prepare_dataset(read_table(write_file(text, "train.csv")), ["y"], "regression")
    assert_encoded(data.encoder, "train.csv", data.X)
    for text in ("a,b\nkg,cm\n1,2\nTotal,2\n", "b,a\n2,1\n", "kg,cm\n1,2\n"):
        assert_encoded(data.encoder, write_file(text), [[1, 2]])
    assert_encoded(data.encoder, write_file("a,b\n,\n\n-,2\n"), [[np.nan, np.nan], [np.nan, 2]])
    with pytest.raises(ValueError, match=r"new\.csv: Unknown column 'b'"):
        data.encoder(write_file("a,c\n1,2\n"))


def test_unnamed_and_duplicate_columns():
    rows = "".join(f",{n % 7},{n % 5},{n % 4},{n % 3}\n" for n in range(20))
    data = prepare_dataset(read_table(write_file(",a,,a,y\n" + rows, "train.csv")), ["y"])
    assert_encoded(data.encoder, write_file(",a,,a,y\n,1,2,3,\n"), [[1, 2, 3]])
    assert_encoded(data.encoder, pd.read_csv(write_file("a,,a\n1,2,3\n")), [[1, 2, 3]])


def test_file_without_a_header():
    rows = "".join(f"{n % 7}.5,5,{n % 3}\n" for n in range(20))
    data = prepare_dataset(read_table(write_file(rows, "train.csv")), ["column_1"], "regression")
    assert_encoded(data.encoder, "train.csv", data.X)
    for source in (write_file("1,2\n"), pd.DataFrame([[9, 1, 2]])):
        assert_encoded(data.encoder, source, [[1, 2]])


def test_legacy_encoding_of_the_training_file_applies_to_short_files():
    rows = "Zürich,1\nGenève,2\nMünchen,3\nMálaga,4\n" * 10
    data = prepare_dataset(read_table(write_file("city,y\n" + rows, "train.csv", "cp1252")), ["y"])
    source = write_file("city\nGenève\n", encoding="cp1252")
    assert_encoded(data.encoder, source, data.X[1:2])


@pytest.mark.parametrize("option", ["time", "group", "targets"])
def test_named_pandas_index_is_selectable_but_not_a_feature(option):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"x": rng.random(200), "y": rng.random(200), "key": np.arange(200) // 4})
    frame.set_index("key").to_parquet("train.parquet")
    options = {"targets": ["key"], "drop": ["y"]} if option == "targets" else {option: "key"}
    data = prepare_dataset(
        read_table("train.parquet"), **{"targets": ["y"]} | options, task="regression"
    )
    model = SavedModel(data.encoder, Ridge().fit(data.X, data.y), data.target)
    assert model.features == ["x"]
    np.testing.assert_array_equal(model.predict("train.parquet"), model.predict(frame[["x"]]))
