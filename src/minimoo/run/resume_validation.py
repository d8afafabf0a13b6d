"""Checks that `evaluate` still returns every stored value that a resumed run could report."""

import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from minimoo.arrays import Floats, Ints
from minimoo.data import Sample
from minimoo.methods.jobs import Job, Steps
from minimoo.problem import Problem
from minimoo.run.history import RunHistory
from minimoo.run.pending_job import RECHECK
from minimoo.space import Candidates

RELATIVE_TOLERANCE = 1e-5  # allows float32 arithmetic in other batches or on other machines
NOISE_TOLERANCE = 3  # in ranges of repeated values
# Evaluations of a differing candidate before the difference counts as a change of `evaluate`.
DETERMINISTIC_REPEATS, NOISY_REPEATS = 3, 8
MAX_REPEATS, REPEAT_SECONDS = 40, 1  # a fast function is repeated more, to expose rare noise


@dataclass(frozen=True)
class ResumeValidator:
    problem: Problem
    path: Path  # of the run file

    def validate_run(self, reference: dict[str, Any], stored: RunHistory) -> Steps[None]:
        """Repeat the run's first evaluation, its front and the front's holdout evaluations.

        Other stored candidates are dominated, so they can never be reported.

        Raises:
            ValueError: A value differs by more than rounding and observed noise explain.
        """
        problem, front = self.problem, stored.archive.get_nondominated()
        if set(problem.noisy) >= set(problem.output_names):
            return
        first = Candidates.from_points(reference["points"], np.zeros(1, np.int64))
        # A timed value of the first call includes start-up, so the front judges noisy values.
        yield from self._validate_values(
            first, reference["values"], reference["sample"], skip_noisy=bool(len(front))
        )
        candidates = Candidates.from_points(front.points, front.keys)
        yield from self._validate_values(candidates, front.values, problem.full)
        if problem.holdout_sample:
            scored = candidates[np.isin(candidates.keys, list(stored.holdout))]
            values = [
                [stored.holdout[key][name] for name in problem.output_names]
                for key in scored.keys.tolist()
            ]
            yield from self._validate_values(scored, np.array(values), problem.holdout_sample)

    def _evaluate_candidates(self, candidates: Candidates, sample: Sample) -> Steps[Floats]:
        """Candidates that share a training do so again, or this would outlast the stored search."""
        order: Ints = np.arange(len(candidates))
        is_derived = None
        if derivation := self.problem.derivation:
            order, is_derived = derivation.group_points(self.problem.space, candidates.points)
        values: Floats = yield Job(candidates[order], sample, RECHECK, is_derived)
        return values[order.argsort()]

    def _validate_values(
        self, candidates: Candidates, stored: Floats, sample: Sample, skip_noisy: bool = False
    ) -> Steps[None]:
        """`stored` has a row for each candidate and a column for each objective and constraint."""
        if not len(candidates):
            return
        checked = ~np.isin(self.problem.output_names, self.problem.noisy)
        # A value near 0 can be a difference of larger terms, and has their rounding error.
        rounding = RELATIVE_TOLERANCE * np.maximum(abs(stored), np.median(abs(stored), axis=0))
        low, high = np.full((2, *stored.shape), np.nan)
        pending, deadline = np.arange(len(candidates)), np.inf
        for repeat_count in range(1, MAX_REPEATS + 1):
            values = yield from self._evaluate_candidates(candidates[pending], sample)
            low[pending] = np.fmin(low[pending], values)
            high[pending] = np.fmax(high[pending], values)
            # Noise is pooled over the candidates, or one of a large front would fail by chance.
            noise = np.nan_to_num(high - low).max(axis=0)
            tolerance = NOISE_TOLERANCE * noise + rounding
            differs = checked & ~((low - tolerance <= stored) & (stored <= high + tolerance))
            if skip_noisy:
                differs &= noise == 0
            if not len(pending := np.flatnonzero(differs.any(axis=1))):
                return
            deadline = min(deadline, time.perf_counter() + REPEAT_SECONDS)
            required_count = NOISY_REPEATS if noise.any() else DETERMINISTIC_REPEATS
            if repeat_count >= required_count and time.perf_counter() > deadline:
                break
        row, column = np.argwhere(differs)[0]
        name = self.problem.output_names[column]
        params = self.problem.space.to_params(candidates.points)
        present = "a failure" if np.isnan(low[row, column]) else f"{low[row, column]:.8g}"
        raise ValueError(
            f"`evaluate` has changed since the run in {str(self.path)!r}: for {params[row]} on "
            f"{sample.size:,} rows, {name!r} was {stored[row, column]:.8g} and is now {present}. "
            "Undo the change, or name another file; start=mm.load(...) begins a new run from this "
            f"one's front. If the difference is noise, give the Problem noisy={[name]}."
        )
