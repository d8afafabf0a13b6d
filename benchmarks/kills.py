"""Kill runs at random times, resume them, and compare their fronts with uninterrupted runs.

python -m benchmarks.kills [KILL_COUNT] [SIGKILL_FRACTION]

SIGKILL_FRACTION of the signals are SIGKILL, by default all, and the others are SIGINT.
"""

import itertools
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

import numpy as np

import minimoo as mm
from benchmarks.figures import print_table
from minimoo.store.file import RunFile

WRITE_DELAY = 1  # the documented seconds from the end of an evaluation until it is in the file

# The options of `optimize`, and the mean seconds that a call sleeps. A run lasts a few seconds.
CASES = {
    "evolutionary": ({"passes": 150}, 1e-3),
    "Bayesian": ({"passes": 30}, 0.06),
    "minions": ({"method": mm.Minions(), "passes": 500}, 5e-4),
    "evolutionary, 3 workers": ({"passes": 150, "workers": 3}, 4e-3),
    "Bayesian, 3 workers": ({"passes": 30, "workers": 3}, 0.2),
}


def run_case(case, seed, store=None):
    """Return the result. Without `store`, this is the reference run: no delay and no workers."""
    options, delay = CASES[case]
    if not store:
        options = options | {"workers": None}

    def evaluate(params, rows, sample):
        if store:  # durations vary, so that the workers interleave jobs
            time.sleep(np.random.default_rng().exponential(delay))
            with Path(f"{store}.calls").open("a") as log:
                log.write(f"{time.time()} {len(rows)} {params['weights'].tobytes().hex()}\n")
        gains = rows @ params["weights"]
        return {"gain": gains.mean(), "risk": gains.std(), "loss": (gains < 0).mean()}

    rows = np.random.default_rng(0).normal(np.arange(5) / 9, np.arange(1, 6) / 4, (8000, 5))
    problem = mm.Problem(
        evaluate,
        space={"weights": mm.Simplex(5)},
        data=rows,
        objectives={"gain": "max", "risk": "min"},
        constraints={"loss": (None, 0.36)},
        validation=rows if case.startswith("Bayesian") else None,
    )
    return mm.optimize(problem, seed=seed, store=store, **options)


def count_lost_evaluations(store, kill_time):
    """Return how many calls ended in time to be stored but are missing, and clear their log."""
    log, stored = Path(f"{store}.calls"), set()
    calls = [line.split() for line in log.read_text().splitlines()] if log.exists() else []
    log.unlink(missing_ok=True)
    if store.exists():
        with closing(RunFile(store)) as file:
            for record in file.iter_records():
                stored |= {(str(record.rows), point.tobytes().hex()) for point in record.points}
    return sum(
        float(end_time) < kill_time - WRITE_DELAY and (row_count, point) not in stored
        for end_time, row_count, point in calls
    )


def kill_at_random(case, directory, rng, max_kills, sigkill_fraction=1):
    """Kill and resume one run until it finishes.

    Return the numbers of kills, unreadable files and lost evaluations, and 1 if the run failed or
    its front differs from the reference, else 0.
    """
    seed = int(rng.integers(1000))
    store = Path(tempfile.mkdtemp(dir=directory)) / "run.db"
    arguments = case, seed, str(store)
    code = f"from benchmarks.kills import run_case; print(flush=True); run_case{arguments}"
    kill_count = unreadable_count = lost_count = 0
    while True:
        with subprocess.Popen([sys.executable, "-c", code], stdout=subprocess.PIPE) as process:
            process.stdout.readline()  # the imports are complete
            try:
                process.wait(rng.uniform(0, 2.5) if kill_count < max_kills else None)
                break
            except subprocess.TimeoutExpired:
                kill_time, use_sigkill = time.time(), rng.random() < sigkill_fraction
                process.send_signal(signal.SIGKILL if use_sigkill else signal.SIGINT)
        kill_count += 1
        try:
            if store.exists():
                mm.load(store)
            lost_count += count_lost_evaluations(store, kill_time)
        except ValueError:
            unreadable_count += 1
    differs = process.returncode != 0 or mm.load(store).front != run_case(case, seed).front
    return kill_count, unreadable_count, lost_count, int(differs)


if __name__ == "__main__":
    requested_kills = int(sys.argv[1]) if sys.argv[1:] else 200
    sigkill_fraction = float(sys.argv[2]) if sys.argv[2:] else 1
    rng = np.random.default_rng(0)
    totals = {case: np.zeros(5, int) for case in CASES}
    with tempfile.TemporaryDirectory() as directory:
        for case in itertools.cycle(CASES):
            if sum(kill_count for _, kill_count, *_ in totals.values()) >= requested_kills:
                break
            totals[case] += 1, *kill_at_random(case, directory, rng, 20, sigkill_fraction)
    header = ["Run", "Runs", "Kills", "Unreadable files", "Lost evaluations", "Differing fronts"]
    print_table(header, ([case, *counts] for case, counts in totals.items()))
