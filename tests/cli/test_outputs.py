"""Output files survive failures, and never replace an input."""

import os
import pickle
import subprocess
import sys
from pathlib import Path

import pytest

from minimoo.atomic import write_atomically
from minimoo.cli import main
from tests.cli.test_modelling import build_customers

resource = pytest.importorskip("resource")
TUNE = "tune a.csv --target plan --passes 3 --seed 0 --best loss"


@pytest.fixture(autouse=True)
def training_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    build_customers().to_csv("a.csv", index=False)


def run_limited(arguments, limit, value):
    return subprocess.run(
        [sys.executable, *arguments],
        capture_output=True,
        text=True,
        env=os.environ | {"OMP_NUM_THREADS": "1", "POLARS_MAX_THREADS": "1"},
        preexec_fn=lambda: resource.setrlimit(limit, (value, value)),
    )


def test_failed_writes_keep_previous_files_and_the_other_outputs():
    for name in ("m.pkl", "r.html"):
        Path(name).write_text("previous")
    arguments = f"-m minimoo {TUNE} --save-model m.pkl --save-front f.csv --report r.html"
    process = run_limited(arguments.split(), resource.RLIMIT_FSIZE, 1500)
    assert "Cannot write 'm.pkl'" in process.stderr
    assert "Cannot write 'r.html'" in process.stderr
    assert "Traceback" not in process.stderr
    assert "The chosen model" in process.stdout
    assert Path("m.pkl").read_text() == Path("r.html").read_text() == "previous"
    assert sorted(os.listdir()) == ["a.csv", "f.csv", "m.pkl", "r.html"]


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces RLIMIT_AS")
def test_virtual_memory_limit_does_not_abort_the_process():
    code = (
        "import contextlib, minimoo as mm\n"
        "result = mm.optimize(mm.Problem(lambda p, rows: {'a': p['x']}, "
        "space={'x': mm.Float(0, 1)}, data=[1], objectives={'a': 'min'}), passes=5)\n"
        "result.report('r.html')\n"
        "with contextlib.suppress(OSError): result.plot('p.png')"
    )
    assert run_limited(["-c", code], resource.RLIMIT_AS, 6 * 10**9).returncode == 0
    assert "vega" in Path("r.html").read_text(encoding="utf-8")


@pytest.mark.parametrize("create_link", [os.link, os.symlink])
@pytest.mark.parametrize("option", ["--save-front", "--save-model", "--report", "--store"])
def test_link_to_the_input_is_refused(option, create_link):
    create_link("a.csv", "link.html")
    with pytest.raises(SystemExit, match="would be overwritten"):
        main(f"{TUNE} {option} link.html".split())


def test_report_does_not_replace_its_run_file():
    Path("run.html").write_text("a run file")
    with pytest.raises(SystemExit, match="would be overwritten"):
        main(["report", "run.html"])


def test_atomic_write_follows_links_and_keeps_permissions():
    Path("a.csv").chmod(0o600)
    os.symlink("a.csv", "link")
    write_atomically(Path("link"), "é")
    assert Path("link").is_symlink()
    assert (Path("a.csv").read_bytes(), Path("a.csv").stat().st_mode & 0o777) == (
        b"\xc3\xa9",
        0o600,
    )


@pytest.mark.parametrize(
    ("options", "expected"), [("", 0), ("--model forest", None), ("--target member,sex", 0)]
)
def test_saved_model_has_no_fixed_thread_count(options, expected):
    arguments = TUNE.replace("--target plan", "") if "target" in options else TUNE
    with pytest.raises(SystemExit, match="0"):
        main(f"{arguments} {options} --save-model m.pkl".split())
    estimator = pickle.loads(Path("m.pkl").read_bytes()).estimator
    models = estimator.estimators_ if "target" in options else [estimator]
    assert {model.n_jobs for model in models} == {expected}
