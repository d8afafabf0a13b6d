"""Elementary functions in plain arithmetic, for use inside kernels.

A call to the C library stops LLVM from vectorising a loop, whereas these functions are inlined.
Each reduces its argument and sums a Taylor series, accurate to about 1e-14. NaN propagates.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numba.extending import register_jitable

#: Division must not raise, since that is a branch. The only safe fast-math flag is fused
#: multiply-add: reordering would undo the argument reductions below.
JIT_OPTIONS = {"error_model": "numpy", "fastmath": {"contract"}}

_LN2 = math.log(2)
_MANTISSA = 52  # bits
_BIAS = 1023
#: Adding this rounds a small float to an integer, which is left in the lowest bits.
_ROUNDER = 1.5 * 2.0**_MANTISSA
_ROUNDER_BITS = int(np.float64(_ROUNDER).view(np.int64))
_ROOT_HALF_BITS = int(np.float64(math.sqrt(0.5)).view(np.int64))

_SIN = tuple(
    (-1) ** k * (math.pi / 2) ** (2 * k + 1) / math.factorial(2 * k + 1) for k in range(10)
)
_EXP2 = tuple(_LN2**k / math.factorial(k) for k in range(12))
_LOG2 = tuple(2 / _LN2 / (2 * k + 1) for k in range(8))


def mark_inline[Function: Callable[..., Any]](function: Function) -> Function:
    """Register `function` for inlining and return it unwrapped, so Numba's cache can name it."""
    register_jitable(forceinline=True, **JIT_OPTIONS)(function)
    return function


@mark_inline
def _evaluate_polynomial(t: float, coefficients: tuple[float, ...]) -> float:
    total = coefficients[-1]
    for power in range(len(coefficients) - 2, -1, -1):
        total = total * t + coefficients[power]
    return total


@mark_inline
def _to_bits(t: float) -> int:
    return np.float64(t).view(np.int64)  # type: ignore[return-value]


@mark_inline
def _from_bits(bits: int) -> float:
    return np.int64(bits).view(np.float64)


@mark_inline
def compute_quarter_sin(t: float) -> float:
    """Return sin(t pi / 2) for t from -1 to 1."""
    return t * _evaluate_polynomial(t * t, _SIN)


@mark_inline
def compute_cos_pi(t: float) -> float:
    """Return cos(t pi)."""
    turns = 0.5 * t
    return compute_quarter_sin(1 - 4 * abs(turns - np.rint(turns)))


@mark_inline
def _compute_exp2(t: float) -> float:
    rounded = t + _ROUNDER
    integer_power = _from_bits((_to_bits(rounded) - _ROUNDER_BITS + _BIAS) << _MANTISSA)
    return integer_power * _evaluate_polynomial(t - (rounded - _ROUNDER), _EXP2)


@mark_inline
def _compute_log2(t: float) -> float:
    # With t = m 2^exponent and m within a factor sqrt(2) of 1, ln m = 2 atanh((m - 1) / (m + 1)).
    exponent = (_to_bits(t) - _ROOT_HALF_BITS) >> _MANTISSA
    m = _from_bits(_to_bits(t) - (exponent << _MANTISSA))
    ratio = (m - 1) / (m + 1)
    # Only AVX-512 converts a vector of integers to floats directly.
    float_exponent = _from_bits(_ROUNDER_BITS + exponent) - _ROUNDER
    return float_exponent + ratio * _evaluate_polynomial(ratio**2, _LOG2)


@mark_inline
def compute_gaussian(t: float) -> float:
    """Return exp(-t^2), clamped to at least 2^-1000."""
    power = t * t * (-1 / _LN2)
    return _compute_exp2(-1000.0 if power < -1000 else power)


@mark_inline
def compute_tenth_root(t: float) -> float:
    """Return t^0.1 for t from 0 to 1."""
    # `t` is scaled because the logarithm does not handle subnormal numbers.
    root = _compute_exp2(0.1 * _compute_log2(t * 2.0**60) - 6)
    return root if t > 0 else t
