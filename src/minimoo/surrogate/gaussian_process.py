"""Gaussian-process regression (Rasmussen and Williams, 2006) with a Matern 5/2 kernel."""

import math
from dataclasses import dataclass

import numpy as np

from minimoo.arrays import Floats

COLD_START_STEPS, WARM_START_STEPS = 20, 3  # gradient steps in one fit
SLOPE_VARIANCE = 2  # of each coefficient of the linear trend
# Each fidelity has its own intercept, because its few validation rows may be easy or hard.
INTERCEPT_VARIANCE = 1


@dataclass(frozen=True, eq=False)
class GaussianProcess:
    """A posterior over the unit cube, with a linear trend that extrapolates beyond `inputs`.

    The last input column is the fidelity. `hyperparameters` holds the logarithms of each input's
    length scale, then of the signal variance and of the noise variance.
    """

    inputs: Floats  # (observations, dimensions)
    hyperparameters: Floats
    whitening: Floats  # the inverse of the covariance's Cholesky factor
    weights: Floats  # the inverse covariance times the standardised values
    offset: float  # the mean of the values
    scale: float  # their standard deviation

    @staticmethod
    def fit(
        inputs: Floats, values: Floats, initial_hyperparameters: Floats | None = None
    ) -> GaussianProcess:
        """Return the process with approximate MAP hyperparameters, in O(len(inputs) ** 3) time.

        `initial_hyperparameters` from a previous fit warm-start it, if their length matches.
        """
        offset, scale = float(values.mean()), float(values.std()) or 1.0
        values = (values - offset) / scale
        hyperparameters = _fit_hyperparameters(inputs, values, initial_hyperparameters)
        covariance = _compute_covariance(inputs, hyperparameters)[0]
        whitening = np.linalg.inv(np.linalg.cholesky(covariance))
        weights = whitening.T @ (whitening @ values)
        return GaussianProcess(inputs, hyperparameters, whitening, weights, offset, scale)

    def predict(self, inputs: Floats) -> tuple[Floats, Floats]:
        """Return the mean and the noise-free standard deviation at each row of `inputs`."""
        matern = _compute_matern(inputs, self.inputs, self.hyperparameters)[0]
        cross_covariance = matern + _compute_trend(inputs, self.inputs)
        mean = self.offset + self.scale * (cross_covariance @ self.weights)
        trend_variance = 1 + INTERCEPT_VARIANCE + SLOPE_VARIANCE * ((inputs - 0.5) ** 2).sum(axis=1)
        explained_variance = ((cross_covariance @ self.whitening.T) ** 2).sum(axis=1)
        variance = math.exp(self.hyperparameters[-2]) + trend_variance - explained_variance
        return mean, self.scale * np.sqrt(np.maximum(variance, 0))

    def compute_correlation(self, distance: float) -> float:
        """Return the Matern correlation of two inputs whose fidelities differ by `distance`."""
        first, second = np.zeros((2, 1, self.inputs.shape[1]))
        second[0, -1] = distance
        matern = _compute_matern(first, second, self.hyperparameters)[0]
        return float(matern[0, 0] / math.exp(self.hyperparameters[-2]))


def compute_likelihood_gradient(inputs: Floats, values: Floats, hyperparameters: Floats) -> Floats:
    """Return the gradient of the log marginal likelihood (Rasmussen and Williams, Eq. 5.9)."""
    covariance, matern, derivative = _compute_covariance(inputs, hyperparameters)
    precision = np.linalg.inv(covariance)
    weights = precision @ values
    covariance_gradient = (np.outer(weights, weights) - precision) / 2
    # Sum pair_weights[i, j] * (scaled[i] - scaled[j]) ** 2 without a 3-D array of differences.
    scaled = inputs * np.exp(-hyperparameters[:-2])
    pair_weights = covariance_gradient * derivative
    cross_terms = (scaled * (pair_weights @ scaled)).sum(axis=0)
    length_gradients = 2 * (pair_weights.sum(axis=1) @ scaled**2 - cross_terms)
    signal_gradient = (covariance_gradient * matern).sum()
    noise_gradient = covariance_gradient.trace() * math.exp(hyperparameters[-1])
    return np.append(length_gradients, [signal_gradient, noise_gradient])


def _fit_hyperparameters(inputs: Floats, values: Floats, initial: Floats | None) -> Floats:
    """Ascend the log posterior by Rprop, which needs neither tuning nor a line search."""
    prior_mean, prior_variance = _get_prior(inputs.shape[1])
    hyperparameters, step_size, step_count = prior_mean, 0.3, COLD_START_STEPS
    if initial is not None and len(initial) == len(prior_mean):
        hyperparameters, step_size, step_count = initial, 0.12, WARM_START_STEPS
    step_sizes = np.full(len(prior_mean), step_size)
    previous_signs = np.zeros(len(prior_mean))
    for _ in range(step_count):
        likelihood_gradient = compute_likelihood_gradient(inputs, values, hyperparameters)
        signs = np.sign(likelihood_gradient + (prior_mean - hyperparameters) / prior_variance)
        step_sizes *= np.where(signs * previous_signs < 0, 0.5, 1.1)
        hyperparameters = hyperparameters + signs * step_sizes
        hyperparameters = hyperparameters.clip(prior_mean - 7, prior_mean + 5)
        previous_signs = signs
    return hyperparameters


def _get_prior(input_count: int) -> tuple[Floats, Floats]:
    """Return the hyperparameters' means and variances. More inputs mean longer length scales."""
    log_lengths = np.full(input_count, math.log(input_count) / 2 - 0.9)
    log_lengths[-1] = math.log(2)  # of the fidelity
    return np.append(log_lengths, [0, math.log(3e-3)]), np.append(np.ones(input_count), [1, 2])


def _compute_covariance(inputs: Floats, hyperparameters: Floats) -> tuple[Floats, Floats, Floats]:
    """Return the covariance of noisy observations, then both results of `_compute_matern`."""
    matern, derivative = _compute_matern(inputs, inputs, hyperparameters)
    noise = math.exp(hyperparameters[-1]) * np.eye(len(inputs))
    return matern + _compute_trend(inputs, inputs) + noise, matern, derivative


def _compute_matern(left: Floats, right: Floats, hyperparameters: Floats) -> tuple[Floats, Floats]:
    """Return the kernel, and its derivative in a log length scale per unit of squared distance."""
    inverse_lengths = np.exp(-hyperparameters[:-2])
    left, right = left * inverse_lengths, right * inverse_lengths
    squared_distance = (left**2).sum(axis=1)[:, None] + (right**2).sum(axis=1) - 2 * left @ right.T
    distance = np.sqrt(5 * np.maximum(squared_distance, 0))
    decay = np.exp(hyperparameters[-2] - distance)
    linear_term = (1 + distance) * decay
    return linear_term + distance**2 / 3 * decay, 5 / 3 * linear_term


def _compute_trend(left: Floats, right: Floats) -> Floats:
    """Return the kernel of a linear function with a separate intercept for each fidelity."""
    is_same_fidelity = left[:, -1:] == right[:, -1]
    linear = 1 + SLOPE_VARIANCE * (left - 0.5) @ (right - 0.5).T
    kernel: Floats = linear + INTERCEPT_VARIANCE * is_same_fidelity
    return kernel
