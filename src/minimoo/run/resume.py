"""Reading a run's history back from its file."""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any

from minimoo.problem import Problem
from minimoo.records import EvaluationRecord, Unit
from minimoo.run.checkpoint import Checkpoint, read_checkpoint
from minimoo.run.history import RunHistory
from minimoo.run.result import Result
from minimoo.store.file import RunFile
from minimoo.store.metadata import build_stub_problem
from minimoo.store.writer import StorePath

#: Sample key -> candidate key -> the values beside the objectives and constraints.
type ExtraValues = dict[str, dict[int, dict[str, Any]]]
NO_CHECKPOINT: dict[str, Any] = {"job": 0, "archived": (), "unfinished": ()}


def load(path: StorePath) -> Result:
    """Return the result so far of the run in a run file, which may still be running.

    No code is run. A parameter or returned value that is not plain data becomes its label.
    """
    with closing(RunFile(Path(path).expanduser())) as file:
        description, end = file.read_fact("run"), file.read_fact("end")
        with file.translate_errors():
            problem, population_size = build_stub_problem(description), description["population"]
            problem.units = {name: Unit(*x) for name, x in (file.read_fact("units") or {}).items()}
        history = read_history(file, problem, population_size)
    if end and end["seconds"] >= history.elapsed:
        return history.build_result(end["seconds"], end["ending"])
    return history.build_result(history.elapsed, "interrupted")


def read_history(file: RunFile, problem: Problem, population_size: int) -> RunHistory:
    """Return the history and the front of all records in `file`."""
    history, checkpoint = RunHistory(problem, population_size), read_checkpoint(file)
    for record, is_restored in restore_history(file, checkpoint, history, file.read_fact("extras")):
        if not is_restored:
            history.add_record(record)
    return history


def restore_history(
    file: RunFile, checkpoint: Checkpoint | None, history: RunHistory, extras: ExtraValues | None
) -> Iterator[tuple[EvaluationRecord, bool]]:
    """Add the jobs up to `checkpoint` to `history`. Yield every record, and whether it was added.

    Args:
        extras: Replaces the stored extra values of the candidates that it names.
    """
    fields = checkpoint or NO_CHECKPOINT
    archived_keys = set(map(int, fields["archived"]))
    for record in file.iter_records():
        if extras and record.sample in extras:
            record = _replace_extras(record, extras[record.sample])
        if is_restored := record.job <= fields["job"]:
            # The checkpoint's front does not cover results that arrived after it.
            was_unfinished = record.job in fields["unfinished"]
            history.add_record(record, None if was_unfinished else archived_keys)
        yield record, is_restored


def _replace_extras(
    record: EvaluationRecord, extras: dict[int, dict[str, Any]]
) -> EvaluationRecord:
    result = record.result
    pairs = zip(result.indices.tolist(), record.keys.tolist(), strict=True)
    replacements = {index: extras[key] for index, key in pairs if key in extras}
    if not result.extras and not any(replacements.values()):
        return record
    return replace(record, result=replace(result, extras=result.extras | replacements))
