import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import ConstantKernel, Kernel, Matern, WhiteKernel

from minimoo.surrogate import GaussianProcess
from minimoo.surrogate.gaussian_process import (
    INTERCEPT_VARIANCE,
    SLOPE_VARIANCE,
    compute_likelihood_gradient,
)


class TrendKernel(Kernel):
    def __init__(self):
        pass

    def __call__(self, X, Y=None, eval_gradient=False):
        Y = X if Y is None else Y
        values = (
            1
            + SLOPE_VARIANCE * (X - 0.5) @ (Y - 0.5).T
            + INTERCEPT_VARIANCE * np.equal.outer(X[:, -1], Y[:, -1])
        )
        return (values, np.empty((*values.shape, 0))) if eval_gradient else values

    def diag(self, X):
        return np.diag(self(X))

    def is_stationary(self):
        return False


def fit_reference(inputs, values, hyperparameters):
    *lengths, signal, noise = np.exp(hyperparameters)
    kernel = Matern(lengths, nu=2.5) * ConstantKernel(signal) + TrendKernel() + WhiteKernel(noise)
    return GaussianProcessRegressor(kernel, alpha=0, optimizer=None).fit(inputs, values)


@given(st.integers(0, 1000), st.integers(2, 5))
def test_posterior_and_gradient_match_scikit_learn(seed, input_count):
    rng = np.random.default_rng(seed)
    inputs, test_inputs = rng.random((2, 25, input_count))
    inputs[:, -1], test_inputs[:, -1] = rng.integers(3, size=(2, 25)) / 2  # fidelities
    values = np.sin(4 * inputs[:, 0]) + inputs[:, -1] + rng.normal(0, 0.1, 25)
    values = (values - values.mean()) / values.std()
    process = GaussianProcess.fit(inputs, values)
    reference = fit_reference(inputs, values, process.hyperparameters)

    mean, std = process.predict(test_inputs)
    expected_mean, expected_std = reference.predict(test_inputs, return_std=True)
    np.testing.assert_allclose(mean, expected_mean, atol=1e-6)
    np.testing.assert_allclose(
        std**2 + np.exp(process.hyperparameters[-1]), expected_std**2, atol=1e-6
    )
    expected_gradient = reference.log_marginal_likelihood(
        process.hyperparameters, eval_gradient=True
    )[1]
    np.testing.assert_allclose(
        compute_likelihood_gradient(inputs, values, process.hyperparameters),
        expected_gradient,
        atol=1e-5,
    )


def test_relevant_input_has_shortest_length_scale():
    inputs = np.random.default_rng(0).random((60, 4))
    lengths = GaussianProcess.fit(inputs, np.sin(8 * inputs[:, 1])).hyperparameters[:-2]
    assert lengths[1] + 1 < np.delete(lengths, 1).min()


def test_warm_start_ignores_mismatched_hyperparameters():
    inputs = np.random.default_rng(0).random((20, 3))
    cold = GaussianProcess.fit(inputs, inputs[:, 0]).hyperparameters
    mismatched = GaussianProcess.fit(inputs, inputs[:, 0], cold[1:]).hyperparameters
    assert mismatched.tolist() == cold.tolist()
    warm = GaussianProcess.fit(inputs, inputs[:, 0], cold + 1).hyperparameters
    assert warm == pytest.approx(cold + 1, abs=0.5)
