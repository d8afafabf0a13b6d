"""Parent selection, crossover and mutation."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from minimoo.arrays import Floats, Ints
from minimoo.evolution.base import Population
from minimoo.space import GeneEncoding
from minimoo.validation import validate_positive


def tournament(size: int, count: int, rng: np.random.Generator) -> Ints:
    """Return the winning indices of `count` binary tournaments among `size` rows, best first."""
    # The minimum of two uniform numbers has the distribution of 1 - sqrt(u).
    winners: Ints = np.minimum((size * (1 - np.sqrt(rng.random(count)))).astype(int), size - 1)
    return winners


def crossover(
    first_parents: Floats,
    second_parents: Floats,
    encoding: GeneEncoding,
    rng: np.random.Generator,
    probability: float = 0.9,
    index: float = 20,
) -> Floats:
    """Return one child per pair of rows, by simulated binary crossover (Deb and Agrawal, 1995).

    A pair is crossed with `probability`, in half of its genes; unordered genes are only swapped.
    A larger distribution `index` keeps the child's genes closer to a parent's.
    """
    gene_count = first_parents.size
    table_indices = rng.bit_generator.random_raw(gene_count // 4 + 1).view(np.uint16)[:gene_count]
    blend = _build_blend_table(index).take(table_indices).reshape(first_parents.shape)
    if not encoding.continuous:
        blend[:, encoding.unordered] = blend[:, encoding.unordered] > 0.5
    is_skipped = rng.random(len(first_parents)) >= probability
    blend[is_skipped] = 0
    children = second_parents - first_parents
    children *= blend
    children += first_parents
    return children


@lru_cache(maxsize=8)
def _build_blend_table(index: float) -> Floats:
    """Return 2**16 equiprobable weights of the second parent. A lookup is faster than a power."""
    quantiles = (np.arange(2**13) + 0.5) / 2**13
    spread_factors = np.concatenate((quantiles, 1 / quantiles)) ** (1 / (index + 1))
    return np.concatenate(((1 - spread_factors) / 2, (1 + spread_factors) / 2, np.zeros(2**15)))


def mutate(
    genes: Floats, encoding: GeneEncoding, rng: np.random.Generator, index: float = 20
) -> Floats:
    """Return `genes` with one polynomial mutation per row on average (Deb and Goyal, 1996).

    A discrete gene moves at least one level, and an unordered one to any other level. A larger
    distribution `index` gives smaller steps. Genes are clipped: many optima lie on a bound.
    """
    genes = np.ascontiguousarray(genes.clip(0, 1))
    flat_genes = genes.reshape(-1)
    mutation_count = rng.binomial(genes.size, min(0.5, 1 / len(encoding)))
    positions = (rng.random(mutation_count) * genes.size).astype(int)
    step_draw = 2 * rng.random(mutation_count) - 1
    values = flat_genes[positions]
    steps = np.copysign(1 - abs(step_draw) ** (1 / (index + 1)), step_draw)
    if not encoding.continuous:
        columns = positions % len(encoding)
        levels = encoding.levels[columns]
        level_width = (levels > 0) / np.maximum(levels, 1)
        steps = np.copysign(np.maximum(abs(steps), level_width), steps)
        old_level = np.minimum(np.floor(values * levels), levels - 1)
        level_shift = 1 + np.floor(abs(step_draw) * (levels - 1))
        new_level = (old_level + level_shift) % np.maximum(levels, 1)
        unordered_steps = (new_level + 0.5) * level_width - values
        steps = np.where(encoding.unordered[columns], unordered_steps, steps)
    flat_genes[positions] = (values + steps).clip(0, 1)
    return genes


@dataclass(frozen=True, kw_only=True)
class GeneticVariation:
    """Binary tournaments, crossover and mutation. The defaults are those of the Minions paper."""

    crossover_probability: float = 0.9
    crossover_index: float = 20
    mutation_index: float = 20

    def __post_init__(self) -> None:
        validate_positive("crossover_probability", self.crossover_probability, 1)
        validate_positive("crossover_index", self.crossover_index)
        validate_positive("mutation_index", self.mutation_index)

    def offspring(
        self, parents: Population, count: int, cube: GeneEncoding, rng: np.random.Generator
    ) -> Floats:
        first, second = parents.genes.take(self.select_parents(parents, count, rng), axis=0)
        children = crossover(
            first, second, cube, rng, self.crossover_probability, self.crossover_index
        )
        return mutate(children, cube, rng, self.mutation_index)

    def select_parents(self, parents: Population, count: int, rng: np.random.Generator) -> Ints:
        """Return the indices of the first and second parents, of shape (2, count)."""
        return tournament(len(parents), 2 * count, rng).reshape(2, count)
