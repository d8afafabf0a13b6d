"""Times pygmo's NSGA-II on ZDT1 for `benchmarks.engine`, and prints the milliseconds as JSON.

pygmo has no build for Python 3.15, so this file runs in an environment of its own and imports
nothing from minimoo. Arguments: POPULATION GENERATIONS SEED_COUNT.
"""

import json
import sys
import time

import numpy as np
import pygmo

VARIABLE_COUNT = 30


class BatchedZdt1:
    """pygmo's fastest interface to a Python function: one call for each generation."""

    def fitness(self, x):
        return self.batch_fitness(x)

    def batch_fitness(self, x):
        x = x.reshape(-1, VARIABLE_COUNT)
        g = 1 + 9 * x[:, 1:].mean(axis=1)
        return np.column_stack((x[:, 0], g - np.sqrt(x[:, 0] * g))).ravel()

    def get_bounds(self):
        return [0] * VARIABLE_COUNT, [1] * VARIABLE_COUNT

    def get_nobj(self):
        return 2


def time_generation(population_size, generations, seed):
    start_time = time.perf_counter()
    algorithm = pygmo.nsga2(gen=generations - 1, seed=seed)
    algorithm.set_bfe(pygmo.bfe())
    initial = pygmo.population(BatchedZdt1(), population_size, b=pygmo.bfe(), seed=seed)
    pygmo.algorithm(algorithm).evolve(initial)
    return (time.perf_counter() - start_time) / generations * 1000


if __name__ == "__main__":
    population_size, generations, seed_count = map(int, sys.argv[1:])
    times = [time_generation(population_size, generations, seed) for seed in range(seed_count)]
    print(json.dumps(times))
