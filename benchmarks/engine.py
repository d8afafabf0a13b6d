"""The overhead of the search on an objective of negligible cost, against pymoo and pygmo.

python -m benchmarks.engine [PYGMO_PYTHON]

PYGMO_PYTHON is the interpreter of a Python 3.14 environment with pygmo.
"""

import json
import subprocess
import sys
from functools import partial
from pathlib import Path

import moocore
import numpy as np
import pymoo.optimize
from pymoo.algorithms.moo.moead import MOEAD, ParallelMOEAD
from pymoo.algorithms.moo.nsga2 import NSGA2
from pymoo.algorithms.moo.spea2 import SPEA2
from pymoo.core.problem import Problem
from pymoo.problems import get_problem
from pymoo.util.ref_dirs import get_reference_directions

import minimoo as mm
from benchmarks.figures import format_range, print_table, time_call

SEEDS = range(5)
BASES = {"NSGA-II": mm.NSGA2(), "SPEA2": mm.SPEA2(), "MOEA/D": mm.MOEAD()}


def evaluate_zdt1(x):
    g = 1 + 9 * x[:, 1:].mean(axis=1)
    return np.column_stack((x[:, 0], g - np.sqrt(x[:, 0] * g)))


class BenchmarkFunction:
    """A vectorised function on the unit cube, with adapters for minimoo and pymoo."""

    def __init__(self, function, variable_count, objective_count):
        self.function = function
        self.variable_count, self.objective_count = variable_count, objective_count

    @classmethod
    def from_pymoo(cls, name):
        problem = get_problem(name, **({"n_var": 12, "n_obj": 3} if name == "wfg4" else {}))
        span = problem.xu - problem.xl
        return cls(lambda x: problem.evaluate(problem.xl + x * span), problem.n_var, problem.n_obj)

    def build_problem(self, row_count=1):
        names = [f"f{i}" for i in range(self.objective_count)]
        return mm.Problem(
            lambda params, rows: dict(zip(names, self.function(params["x"]).T, strict=True)),
            space={"x": mm.Float(0, 1, size=self.variable_count)},
            data=np.zeros(row_count),
            objectives=dict.fromkeys(names, "min"),
            vectorized=True,
        )

    def run_minimoo(self, base, population, generations, seed, callback=None):
        problem = self.build_problem()
        method = mm.FullData(base=BASES[base], population=population)
        passes = population * generations
        mm.optimize(problem, method=method, passes=passes, seed=seed, callback=callback)

    def run_pymoo(self, algorithm, generations, seed):
        """Return the objectives of the final population."""
        problem = Problem(n_var=self.variable_count, n_obj=self.objective_count, xl=0.0, xu=1.0)
        problem._evaluate = lambda x, out, **_: out.update(F=self.function(x))
        result = pymoo.optimize.minimize(problem, algorithm, ("n_gen", generations), seed=seed)
        return result.pop.get("F")

    def create_pymoo_algorithms(self, base, population):
        """Return each of pymoo's implementations of `base`."""
        if base != "MOEA/D":
            return [{"NSGA-II": NSGA2, "SPEA2": SPEA2}[base](pop_size=population)]
        weights = get_reference_directions("energy", self.objective_count, population, seed=1)
        return [MOEAD(weights), ParallelMOEAD(weights)]


def time_pygmo(python, population, generations):
    """Return the milliseconds per generation for each seed, run by the interpreter `python`."""
    script = Path(__file__).with_name("pygmo_peer.py")
    arguments = map(str, (population, generations, len(SEEDS)))
    return json.loads(subprocess.check_output([python, script, *arguments]))


def time_generations(run, generations):
    """Return the milliseconds per generation of `run(generations, seed)` for each seed."""
    return [time_call(run, generations, seed)[0] / generations * 1000 for seed in SEEDS]


def measure_speed(pygmo_python=None, generations=100):
    zdt1 = BenchmarkFunction(evaluate_zdt1, 30, 2)
    for base, population in [("NSGA-II", 100), ("NSGA-II", 1000), ("SPEA2", 100), ("MOEA/D", 100)]:
        times = time_generations(partial(zdt1.run_minimoo, base, population), generations)
        pymoo_times = [
            time_generations(partial(zdt1.run_pymoo, algorithm), generations)
            for algorithm in zdt1.create_pymoo_algorithms(base, population)
        ]
        peers = {"pymoo": min(pymoo_times, key=np.median)}
        if base == "NSGA-II" and pygmo_python:
            peers["pygmo"] = time_pygmo(pygmo_python, population, generations)
        for name, peer_times in peers.items():
            ratio = f"{np.median(peer_times) / np.median(times):.1f}x"
            yield base, population, format_range(times), name, format_range(peer_times), ratio


def compare_hypervolumes(function, base, population, generations):
    """Return the median hypervolumes of minimoo and of pymoo's best implementation of `base`.

    It compares final populations, since the larger front that minimoo reports would favour it.
    """
    minimoo_fronts = []
    for seed in SEEDS:
        snapshots = []
        function.run_minimoo(base, population, generations, seed, snapshots.append)
        objectives = snapshots[-1].populations["target"].values
        minimoo_fronts.append(np.column_stack(list(objectives.values())))
    groups = [minimoo_fronts]
    for algorithm in function.create_pymoo_algorithms(base, population):
        groups.append([function.run_pymoo(algorithm, generations, seed) for seed in SEEDS])
    pooled = moocore.filter_dominated(np.vstack([front for fronts in groups for front in fronts]))
    low, high = np.quantile(pooled, (0, 0.99), axis=0)  # an outlier must not set the scale
    hypervolumes = [
        np.median([moocore.hypervolume((front - low) / (high - low), ref=1.1) for front in fronts])
        for fronts in groups
    ]
    return hypervolumes[0], max(hypervolumes[1:])


def measure_quality(generations=200, population=100):
    for name in ("zdt1", "zdt3", "zdt4", "dtlz1", "dtlz2", "dtlz7", "wfg4"):
        function = BenchmarkFunction.from_pymoo(name)
        pairs = [compare_hypervolumes(function, base, population, generations) for base in BASES]
        yield name.upper(), *("{:.4f} / {:.4f}".format(*pair) for pair in pairs)


if __name__ == "__main__":
    header = ["Base", "Population", "minimoo, ms", "Peer", "Peer, ms", "Speed-up"]
    print_table(header, measure_speed(*sys.argv[1:2]))
    print_table(["Problem", *BASES], measure_quality())
