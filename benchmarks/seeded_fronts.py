"""Prints a hash of the seeded front of each method, mode, estimator and command.

    python -m benchmarks.seeded_fronts > before.txt

A change that should not alter any result must leave the output the same on the same machine.
"""

import hashlib
import json
import logging
import tempfile
from contextlib import redirect_stderr
from io import StringIO
from pathlib import Path

import minimoo as mm
from tests import toys
from tests.released import cases


def hash_front(front):
    text = json.dumps(front, default=lambda array: array.tolist())
    return f"{len(front)} solutions, {hashlib.sha256(text.encode()).hexdigest()[:16]}"


def iter_results(directory):
    for name, search in cases.SEARCHES.items():
        if "seconds" not in name:
            yield name, search(directory / f"{name}.db", 2, lambda: None)
    for name, build_run in toys.RUNS.items():
        problem, options = build_run()
        yield f"toy {name}", mm.optimize(problem, **options)
    problem = mm.problems.get("DTLZ2D", rows=20_000)
    for base in (mm.Hybrid(), mm.NSGA2(), mm.SPEA2(), mm.MOEAD()):
        for passes in (3, 400):
            result = mm.optimize(problem, method=mm.Ladder(base=base), passes=passes, seed=0)
            yield f"ladder {type(base).__name__} {passes}", result
    yield "ladder without a budget", mm.optimize(mm.problems.get("DGT1M2P1", rows=9000), seed=0)


def print_hashes():
    with tempfile.TemporaryDirectory() as directory:
        for name, result in iter_results(Path(directory)):
            print(f"{name}: {hash_front([[item.params, item.values] for item in result.front])}")
    for name, command in cases.MODELS.items():
        print(f"command {name}: {hash_front(cases.run_command(f'{command} --passes 16')['front'])}")


if __name__ == "__main__":
    logging.disable()
    with redirect_stderr(StringIO()):
        print_hashes()
