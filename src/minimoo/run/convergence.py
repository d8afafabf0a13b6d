"""Ends a run that has no budget once its front has stopped improving."""

from dataclasses import dataclass

import numpy as np

from minimoo.arrays import Floats
from minimoo.evolution.hypervolume import compute_relative_gain
from minimoo.methods.population import compute_violation
from minimoo.problem import Problem
from minimoo.run.archive import Archive

MIN_CHECK_INTERVAL = 30  # steps; a long run uses a quarter of its steps so far
MIN_GAIN = 1e-3  # in relative hypervolume, or in violation while nothing is feasible
MIN_RELATIVE_SPAN = 0.01  # of the progress so far, as the extent of a front of one point


@dataclass
class ConvergenceDetector:
    """Compares the front with the one at the previous check. A checkpoint holds these fields."""

    step_count: int = 0
    next_check: int = 0
    previous: tuple[Floats, float] | None = None  # the front and its least violation
    first_front: Floats | None = None  # the first feasible one

    def count_step(self) -> bool:
        """Count a step on the full data, and return whether a check is due."""
        self.step_count += 1
        return self.step_count >= self.next_check

    def check_convergence(self, problem: Problem, archive: Archive) -> bool:
        """Return whether the front has gained too little since the previous check."""
        self.next_check = self.step_count + max(MIN_CHECK_INTERVAL, self.step_count // 4)
        values = archive.get_best()[0].values
        front = problem.to_minimized(values)
        violation = compute_violation(problem.compute_constraint_values(values)).min(initial=np.inf)
        previous, self.previous = self.previous, (front, violation)
        if self.first_front is None and not violation:
            self.first_front = front
        if previous is None:
            return False
        previous_front, previous_violation = previous
        if previous_violation or self.first_front is None:
            return bool(violation >= previous_violation * (1 - MIN_GAIN))
        progress = np.ptp(np.concatenate((self.first_front, front)), axis=0)
        return compute_relative_gain(previous_front, front, MIN_RELATIVE_SPAN * progress) < MIN_GAIN
