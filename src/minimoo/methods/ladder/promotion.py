"""Choosing the *finalists*: the candidates of a sample that are scored on the full data."""

from dataclasses import replace

import numpy as np

from minimoo.arrays import Ints
from minimoo.evolution import find_nondominated
from minimoo.evolution.subset_selection import order_coarse_to_fine, select_subset
from minimoo.methods.context import SearchContext
from minimoo.methods.jobs import Job, Steps, Wait
from minimoo.methods.ladder.config import LadderConfig
from minimoo.methods.ladder.diagnostics import diagnose_sample
from minimoo.methods.population import ScoredPopulation


def promote_finalists(
    pool: ScoredPopulation,
    references: ScoredPopulation,
    count: float,
    config: LadderConfig,
    search: SearchContext,
    max_open: int = 0,
) -> Steps[ScoredPopulation]:
    """Return `references` with up to `count` members of `pool`, scored on the full data.

    The members that add most to the front come first. Up to `max_open` of them may still be
    running on return; a later `Wait` delivers those.
    """
    pool, running = pool[~pool.is_in(references)], pool[:0]
    while len(pool) and (round_size := int(min(count, search.costs.left()))) >= 1:
        if pool.constraint_values.shape[1]:  # each round corrects the margin for the next
            divided_size = round_size // config.evolutionary.promotion_round_divisor
            min_size = max(config.evolutionary.min_promotion_round, search.costs.worker_count)
            round_size = min(round_size, max(min_size, divided_size))
            diagnostics = yield from diagnose_sample(
                pool.sample, references, config.diagnostics, search
            )
            pool = replace(pool, margin=diagnostics.compute_margin(config.diagnostics))
        is_on_front = references.find_nondominated() & (references.population.violation == 0)
        known = yield from search.score(references.candidates[is_on_front], pool.sample, "check")
        finalists = _choose_finalists(known + running, pool[pool.find_nondominated()], round_size)
        if max_open:
            search.submit_job(Job(finalists.candidates, search.full, "final"))
            for result in (yield Wait(max_open)):
                if result.job.sample.is_full:
                    references = references.merge_new(search.to_population(result))
            running += finalists
            running = running[~running.is_in(references)]
        else:
            scored = yield from search.score(finalists.candidates, search.full, "final")
            references = references.merge_new(scored)
        pool, count = pool[~pool.is_in(finalists)], count - len(finalists)
    return references


def _choose_finalists(
    known: ScoredPopulation, front: ScoredPopulation, count: int
) -> ScoredPopulation:
    """Return members of `front` that fill the gaps of `known`. Every prefix is well spread."""
    objectives = np.concatenate((known.objectives, front.objectives))
    rows: Ints = np.flatnonzero(find_nondominated(objectives, np.zeros(len(objectives))))
    known_count = int((rows < len(known)).sum())
    rows = rows[select_subset(objectives[rows], known_count + count, known_count)] - len(known)
    rows = rows[rows >= 0]
    if not len(rows):  # `known` dominates all of them on the sample, which may be wrong
        rows = select_subset(front.objectives, count)
    return front[rows[order_coarse_to_fine(front.objectives[rows])[:count]]]
