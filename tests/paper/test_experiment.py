import csv
import json
import re

import pytest

from minimoo.cli import app


def read_pages(directory):
    return {path.name: path.read_text() for path in directory.glob("*.md")}


def read_final_hypervolumes(path, method):
    with path.open() as file:
        return [
            float(row["hypervolume"])
            for row in csv.DictReader(file)
            if (row["problem"], row["passes"], row["method"]) == ("DTLZ5D", "500", method)
        ]


def test_smoke_preset_writes_outputs_and_resumes(mock_data_directory, tmp_path, capsys):
    pytest.importorskip("torch")
    output_directory = tmp_path / "out"
    methods_file = tmp_path / "methods.py"
    methods_file.write_text("import minimoo as mm\nmethods = {'small': mm.FullData(population=8)}")
    arguments = f"paper --scale smoke --data {mock_data_directory} --json".split()
    arguments += ["--out", str(output_directory), "--compare", str(methods_file)]
    app(arguments, result_action="return_value")
    assert len(json.loads(capsys.readouterr().out)["pages"]) == 4
    pages = read_pages(output_directory)
    images = re.findall(r"\]\((.*\.png)\)", "".join(pages.values()))
    assert len(images) == 11
    assert all((output_directory / name).read_bytes().startswith(b"\x89PNG") for name in images)
    assert all("small (yours)" in pages[name] for name in ("table2.md", "networks.md"))
    baseline = read_final_hypervolumes(output_directory / "table2.csv", "NSGA-II")
    with_minions = read_final_hypervolumes(output_directory / "table2.csv", "EMT-RA, NSGA-II")
    assert max(baseline) < min(with_minions)

    mtimes = {path: path.stat().st_mtime_ns for path in output_directory.glob("runs/*/*.json")}
    deleted = next(output_directory.glob("runs/correlations/*.json"))
    deleted.unlink()
    app([*arguments, "--workers", "2"], result_action="return_value")
    assert [path for path, mtime in mtimes.items() if path.stat().st_mtime_ns != mtime] == [deleted]
    assert read_pages(output_directory) == pages
