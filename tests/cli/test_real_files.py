import json

import pytest

from minimoo.cli import app

FILES = {
    "tabular/adult.parquet": ("income", 48_842, 8),
    "tabular/bank-full.csv.gz": ("y", 45_211, 9),
    "tabular/census_income_kdd.parquet": ("income", 299_285, 28),
    "tabular/covertype_subset.parquet": ("Cover_Type", 92_962, 0),
    "tabular/electricity.parquet": ("class", 45_312, 0),
    "tabular/flights_3m.parquet": ("delay", 3_000_000, 2),
    "tabular/kddcup99_10pct.parquet": ("target", 494_020, 0),
    "awkward/ENB2012_data.xlsx": ("Y1", 768, 0),
    "awkward/bank.csv": ("y", 4521, 9),
    "awkward/labor.arff": ("class", 57, 8),
    "awkward/medical.arff": ("Class-0-593_70", 978, 1449),
    "awkward/winequality-white.csv": ("quality", 4898, 0),
}


@pytest.mark.parametrize("command", ["tune", "select"])
@pytest.mark.parametrize("file", FILES)
def test_real_file(command, file, data_directory, capsys):
    target, rows, categorical = FILES[file]
    arguments = [command, str(data_directory / file), "--target", target, "--passes", "2", "--json"]
    app([*arguments, "--seed", "0"], result_action="return_value")
    output = json.loads(capsys.readouterr().out)
    assert (output["data"]["rows"], len(output["data"]["categorical"])) == (rows, categorical)
    assert output["front"]
    assert not output["failures"]
