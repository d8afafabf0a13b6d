"""An adapter from minimoo problems to pymoo, configured as an expert user of pymoo would."""

import time
from typing import NamedTuple

import numpy as np
from pymoo.algorithms.moo.nsga2 import NSGA2
from pymoo.core.problem import Problem
from pymoo.core.repair import Repair

import minimoo as mm
from benchmarks.figures import time_call


def evaluate_points(problem, points, rows, batch_size=8):
    """Call `problem.evaluate` directly, and return an array of shape (points, output_names)."""
    space, names = problem.space, problem.output_names
    if not problem.vectorized:
        results = (problem.evaluate(params, rows) for params in space.to_params(points))
        return np.array([[result[name] for name in names] for result in results], float)
    starts = range(0, len(points), batch_size)
    batches = (space.to_batch(points[start : start + batch_size]) for start in starts)
    results = [problem.evaluate(params, rows) for params in batches]
    return np.vstack([np.column_stack([result[name] for name in names]) for result in results])


def draw_points(problem, count, seed=0):
    rng = np.random.default_rng(seed)
    return problem.space.decode_genes(problem.space.draw_genes(count, rng), rng).points


def to_points(problem, candidates):
    """Return one row of points for each dict of parameters in `candidates`."""
    points = [
        np.concatenate([problem.space[name].to_point(value) for name, value in params.items()])
        for params in candidates
    ]
    return np.array(points)


def find_fastest_batch_size(problem, rows):
    if not problem.vectorized:
        return 1
    points = draw_points(problem, 100)

    def measure_seconds(size):
        return min(time_call(evaluate_points, problem, points, rows, size)[0] for _ in range(2))

    return min((1, 2, 4, 7, 13, 25, 50, 100), key=measure_seconds)


class PymooProblem(Problem):
    """pymoo searches the unit cube, and uses minimoo's decoding."""

    def __init__(self, problem, rows, batch_size, seed):
        super().__init__(
            n_var=len(problem.space.encoding),
            n_obj=len(problem.objectives),
            n_ieq_constr=len(problem.constraint_columns),
            xl=0.0,
            xu=1.0,
        )
        self.problem, self.rows, self.batch_size = problem, rows, batch_size
        self.rng = np.random.default_rng(seed)

    def decode_genes(self, genes):
        return self.problem.space.decode_genes(genes, self.rng)

    def _evaluate(self, genes, out):
        points = self.decode_genes(genes).points
        values = evaluate_points(self.problem, points, self.rows, self.batch_size)
        out["F"] = self.problem.to_minimized(values)
        out["G"] = self.problem.compute_constraint_values(values)


class SimplexRepair(Repair):
    """Zeroes tiny weights and normalises the others, as pymoo's portfolio guide advises."""

    def _do(self, problem, genes, **_):
        return problem.decode_genes(np.where(genes < 1e-3, 0, genes)).genes


class Generation(NamedTuple):
    seconds: float  # cumulative, without the time that the consumer of the generator takes
    points: np.ndarray
    feasible_objectives: np.ndarray


def iter_generations(problem, rows, batch_size, seed, generations=100):
    """Run pymoo's NSGA-II on `rows`, and yield each `Generation`."""
    pymoo_problem = PymooProblem(problem, rows, batch_size, seed)
    has_simplex = any(isinstance(parameter, mm.Simplex) for parameter in problem.space.values())
    seconds = 0.0
    start_time = time.perf_counter()
    algorithm = NSGA2(
        pop_size=100,
        sampling=problem.space.draw_genes(100, pymoo_problem.rng),  # minimoo's initial design
        repair=SimplexRepair() if has_simplex else None,
    )
    algorithm.setup(pymoo_problem, termination=("n_gen", generations), seed=seed)
    while algorithm.has_next():
        algorithm.next()
        seconds += time.perf_counter() - start_time
        genes, objectives, is_feasible = algorithm.pop.get("X", "F", "FEAS")
        points = pymoo_problem.decode_genes(genes).points
        yield Generation(seconds, points, objectives[is_feasible.ravel()])
        start_time = time.perf_counter()
