"""Toy problems, and brute-force reference implementations of dominance."""

import numpy as np

import minimoo as mm

ROWS = np.random.default_rng(0).normal(size=(2000, 2))


def evaluate_wells(params, rows):
    """Return the mean squared distances of the shifted rows from (0, 0) and from (2, 0)."""
    x, y = rows[:, 0] + params["x"], rows[:, 1] + params["y"]
    return {"a": np.mean(x**2 + y**2), "b": np.mean((x - 2) ** 2 + y**2)}


def build_problem(evaluate=evaluate_wells, **options):
    defaults = {
        "space": {"x": mm.Float(-3, 3), "y": mm.Float(-3, 3)},
        "data": ROWS,
        "objectives": {"a": "min", "b": "min"},
    }
    return mm.Problem(evaluate, **defaults | options)


def evaluate_stacked(params, rows):
    """Return `evaluate_wells` for each candidate of a vectorised call."""
    points = zip(*params.values(), strict=True)
    results = [evaluate_wells(dict(zip(params, point, strict=True)), rows) for point in points]
    return {name: np.array([result[name] for result in results]) for name in "ab"}


def evaluate_with_failures(params, rows):
    if params["y"] > 2:
        raise ArithmeticError("too high")
    return evaluate_wells(params, rows) | {"rows": len(rows)}


def evaluate_on_validation(params, rows, sample):
    return evaluate_wells(params, rows[: len(sample.validation)] + sample.validation.mean())


def evaluate_batch_dependent(params, rows):
    """Return values whose rounding depends on the batch size, as that of a matrix product does."""
    results = evaluate_stacked(params, rows)
    return {name: values + 1e-12 * len(values) for name, values in results.items()}


CONSTRAINED_OPTIONS = {"constraints": {"a": (None, 5)}, "holdout": ROWS[:50]}
LARGE_ROWS = np.tile(ROWS, (5, 1)) + np.linspace(0, 0.1, 10_000)[:, None]
#: Factories of (problem, options) whose result must not depend on the workers or on resumes.
RUNS = {
    "ladder": lambda: (
        build_problem(evaluate_with_failures, **CONSTRAINED_OPTIONS),
        {"passes": 100, "seed": 0},
    ),
    "vectorised": lambda: (
        build_problem(evaluate_batch_dependent, data=LARGE_ROWS, vectorized=True, averaged=True),
        {"passes": 150, "seed": 1},
    ),
    "trained": lambda: (
        build_problem(evaluate_on_validation, data=LARGE_ROWS, validation=LARGE_ROWS),
        {"passes": 25, "seed": 2},
    ),
    "minions": lambda: (
        build_problem(evaluate_with_failures),
        {"method": mm.Minions(population=20, transfer_interval=3), "passes": 150, "seed": 3},
    ),
    "full data": lambda: (
        build_problem(),
        {"method": mm.FullData(population=9), "passes": 200, "seed": 4},
    ),
    "no budget": lambda: (build_problem(), {"method": mm.FullData(population=9), "seed": 5}),
}


class Spy:
    """An `evaluate` function that records the `params` and `sample` of every call."""

    def __init__(self, evaluate=evaluate_wells):
        self.evaluate, self.calls = evaluate, []

    def __call__(self, params, rows, sample):
        self.calls.append((params, sample))
        return self.evaluate(params, rows)

    def list_call_keys(self):
        """Return a hashable key of the candidate and the sample of each call."""
        return [(freeze_params(params), sample.indices.tobytes()) for params, sample in self.calls]

    def count_passes(self):
        return sum(sample.fraction for _, sample in self.calls)


def freeze_params(params):
    return tuple((name, repr(np.asarray(value).tolist())) for name, value in params.items())


def is_dominated(point, by):
    return all(a <= b for a, b in zip(by, point, strict=True)) and tuple(by) != tuple(point)


def is_better(points, violation, i, j):
    """Return whether solution `i` dominates solution `j` under constraints."""
    if violation[i] or violation[j]:
        return violation[i] < violation[j]
    return is_dominated(points[j], by=points[i])


def filter_dominated(points):
    return [point for point in points if not any(is_dominated(point, by=other) for other in points)]


class RandomWeights:
    """A user-defined base algorithm."""

    def offspring(self, parents, count, encoding, rng):
        genes = parents.genes[rng.integers(len(parents), size=count)]
        return genes + rng.normal(0, 0.1, genes.shape)

    def survivors(self, pool, count, rng):
        weights = rng.dirichlet(np.ones(pool.objectives.shape[1]))
        rank = mm.evolution.ranks(pool.objectives, pool.violation)
        return np.lexsort((pool.objectives @ weights, rank))[:count]
