"""Surrogate models and acquisition functions. They work on arrays, independently of the data."""

from minimoo.surrogate.gaussian_process import GaussianProcess
from minimoo.surrogate.improvement import HypervolumeImprovement

__all__ = ["GaussianProcess", "HypervolumeImprovement"]
