"""Command output: JSON, reports, status messages and validation of output paths."""

import json
import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from typing import Any

from minimoo.records import Solution
from minimoo.report.page import check_report_path
from minimoo.report.text import escape_control_characters, to_serializable
from minimoo.run import Result


def print_json(result: Result, **extra_fields: Any) -> None:
    """Print `result` and `extra_fields` as one JSON object."""
    report = {
        "front": [_serialize_solution(solution) for solution in result.front],
        "nearest": [_serialize_solution(solution) for solution in result.nearest],
        "objectives": result.objectives,
        "passes": result.passes,
        "seconds": result.seconds,
        "overrun": result.overrun,
        "failures": len(result.failures),
        "ending": result.ending,
    }
    print(json.dumps(to_serializable(report | extra_fields), allow_nan=False))


def check_outputs(
    inputs: Iterable[Path | None], report: Path | None, *other_outputs: Path | None
) -> None:
    """Raise ValueError if an output is unwritable, or is also an input or another output."""
    if report:
        check_report_path(report)
    used_paths = [path.expanduser() for path in inputs if path]
    for path in (path.expanduser() for path in (*other_outputs, report) if path):
        # A regular file is replaced by renaming, which needs a writable directory.
        required = [path] if path.exists() else []
        if path.is_file() or not path.exists():
            required.append(path.resolve().parent)
        writable = all(os.access(item, os.W_OK) for item in required)
        if path.is_dir() or not path.parent.is_dir() or not writable:
            raise ValueError(f"Cannot write {str(path)!r}. Name a file in a writable directory.")
        for other in used_paths:
            if _is_same_file(path, other):
                raise ValueError(
                    f"{str(path)!r} is the same file as {str(other)!r}, which would be "
                    "overwritten. Name another output file."
                )
        used_paths.append(path)


def _is_same_file(first: Path, second: Path) -> bool:
    if first.exists() and second.exists():
        return first.samefile(second)
    return first.resolve() == second.resolve()


def write_report(result: Result, path: Path | None, **options: Any) -> None:
    """Write the report if `path` is given. `options` are passed to `Result.report`."""
    if path:
        result.report(path, **options)
        print_status(f"Wrote the report to {path}: {result.format_headline()}.")


def print_status(text: str) -> None:
    print(escape_control_characters(text), file=sys.stderr)


@contextmanager
def redirect_output_to_stderr() -> Iterator[None]:
    """Redirect stdout, from Python and from C, so that user code cannot corrupt the JSON."""
    sys.stdout.flush()
    saved_descriptor = os.dup(1)
    os.dup2(2, 1)
    try:
        with redirect_stdout(sys.stderr):
            yield
    finally:
        sys.stdout.flush()
        os.dup2(saved_descriptor, 1)
        os.close(saved_descriptor)


def _serialize_solution(solution: Solution) -> dict[str, Any]:
    return {name: value for name, value in vars(solution).items() if value is not None}
