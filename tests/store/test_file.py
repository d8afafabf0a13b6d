"""Run files that are locked, unreadable, or hold their rows in any order."""

import sqlite3
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path, PureWindowsPath
from urllib.parse import urlsplit

import numpy as np
import pytest

import minimoo as mm
from minimoo.records import EvaluationResult
from minimoo.store import file
from tests import toys
from tests.evaluation.test_process_executor import summarize_result


@contextmanager
def hold_read_lock(path):
    with closing(sqlite3.connect(path)) as reader:
        cursor = reader.execute("SELECT * FROM entries")
        cursor.fetchone()
        yield


def execute_sql(path, statement):
    with closing(sqlite3.connect(path)) as db, db:
        db.execute(statement)


def run_search(passes, store):
    return mm.optimize(toys.build_problem(), passes=passes, seed=0, store=store)


def test_open_reader_loses_no_evaluation(tmp_path):
    store = tmp_path / "a #1?.db"
    unlocked = tmp_path / "unlocked" / "run.db"
    unlocked.parent.mkdir()
    expected = [summarize_result(run_search(passes, unlocked)) for passes in (20, 40, 60, 80)]
    run_search(20, store)
    with hold_read_lock(store):
        assert summarize_result(run_search(40, store)) == expected[1]
        assert summarize_result(run_search(60, store)) == expected[2]
        assert summarize_result(mm.load(store)) == expected[2]
    assert (
        summarize_result(run_search(80, store)) == summarize_result(mm.load(store)) == expected[3]
    )
    assert sorted(tmp_path.iterdir()) == [store, unlocked.parent]


def test_pending_file_of_deleted_run_is_discarded(store):
    run_search(20, store)
    with hold_read_lock(store):
        run_search(40, store)
    store.unlink()
    assert summarize_result(run_search(10, store)) == summarize_result(mm.load(store))


def test_locked_file_raises_timeout(store, monkeypatch):
    run_search(20, store)
    monkeypatch.setattr(file, "READ_TIMEOUT", 0.01)
    with closing(sqlite3.connect(store)) as writer:
        writer.execute("BEGIN EXCLUSIVE")
        for open_run in (mm.load, lambda path: run_search(40, path)):
            with pytest.raises(TimeoutError, match="locked by another program"):
                open_run(store)


def test_unc_path_has_no_uri_authority(tmp_path):
    uri = urlsplit(file.build_uri(PureWindowsPath(r"\\server\share\run 1.db")))
    assert (uri.netloc, uri.path) == ("", "//server/share/run%201.db")
    assert file.build_uri(PureWindowsPath(r"C:\runs\a.db")).startswith("file:///C:/runs/a.db")
    result = run_search(20, tmp_path / "run.db")
    assert mm.load(Path(f"/{tmp_path}/run.db")).front == result.front


def replace_with_other_database(path):
    path.unlink()
    execute_sql(path, "CREATE TABLE t (x)")


@pytest.mark.parametrize(
    ("corrupt_file", "message"),
    [
        (lambda path: path.write_text("name,age\n"), "not a minimoo run file"),
        (replace_with_other_database, "not a minimoo run file"),
        (lambda path: execute_sql(path, "PRAGMA user_version = 3"), "version 3, which is newer"),
        (lambda path: path.write_bytes(path.read_bytes()[:40_000]), "damaged"),
        (lambda path: execute_sql(path, "UPDATE entries SET scores = x'00'"), "damaged"),
    ],
)
def test_unreadable_file_is_rejected_without_writing(corrupt_file, message, store):
    mm.optimize(toys.build_problem(), passes=20, store=store)
    corrupt_file(store)
    content = store.read_bytes()
    with pytest.raises(ValueError, match=message):
        mm.optimize(toys.build_problem(), passes=40, store=store)
    with pytest.raises(ValueError, match=message):
        mm.load(store)
    assert store.read_bytes() == content


def split_record(record):
    """Yield a separate record for each candidate of `record`."""
    result = record.result
    for row, index in enumerate(result.indices.tolist()):
        candidate_result = EvaluationResult(
            result.indices[[row]],
            result.values[[row]],
            result.seconds[[row]],
            extras={index: result.extras[index]} if index in result.extras else {},
            reasons={index: result.reasons[index]} if index in result.reasons else {},
        )
        yield replace(
            record, keys=record.keys[[row]], points=record.points[[row]], result=candidate_result
        )


def test_interleaved_and_repeated_rows_load_completely(store):
    problem, options = toys.RUNS["ladder"]()  # it has failures, extra values and a holdout
    expected = mm.optimize(problem, store=store, **options)
    with closing(file.RunFile(store)) as run_file:
        records = [part for record in run_file.iter_records() for part in split_record(record)]
        records += records[::3]
        np.random.default_rng(0).shuffle(records)
        execute_sql(store, "DELETE FROM entries")
        run_file.write_records(records, {})
    assert len(records) > file.BATCH_ROWS  # reading takes several queries
    assert expected.failures

    loaded = mm.load(store)
    assert summarize_result(loaded) == summarize_result(expected)
    for loaded_batch, batch in zip(loaded.history, expected.history, strict=True):
        np.testing.assert_equal(loaded_batch.values, batch.values)
        assert loaded_batch.summary() == batch.summary() | {"seconds": pytest.approx(batch.seconds)}
