"""The fixed-point exponential and reciprocals behind softmax, logistic and tanh.

Qn is an int32 with n integer bits. Each step rounds as TensorFlow Lite Micro's does.
"""

import math

import numpy as np

from tinsmith.ir import Array
from tinsmith.ops.fixed_point import (
    INT32_MAX,
    high_multiply,
    rounding_shift,
    saturating_left_shift,
)


def _fixed(value: float, integer_bits: int = 0) -> int:
    return round(math.ldexp(value, 31 - integer_bits))


def _exp_in_last_quarter(a: Array) -> Array:
    """exp(a) for Q0 a in [-1/4, 0), by the fourth-order series about -1/8."""
    x = a + _fixed(1 / 8)
    x2 = high_multiply(x, x)
    x3 = high_multiply(x2, x)
    x4 = high_multiply(x2, x2)
    tail = rounding_shift(high_multiply(rounding_shift(x4, 2) + x3, _fixed(1 / 3)) + x2, 1)
    centre = _fixed(math.exp(-1 / 8))
    return centre + high_multiply(centre, x + tail)


def exp_of_negative(a: Array, integer_bits: int) -> Array:
    """exp(a) as Q0, for a <= 0 with at most five integer bits."""
    quarter = 1 << (29 - integer_bits)
    fraction = (a & (quarter - 1)) - quarter
    result = _exp_in_last_quarter(saturating_left_shift(fraction, integer_bits))
    quarters = (fraction - a) // quarter
    for bit in range(integer_bits + 2):
        factor = _fixed(math.exp(-(2.0 ** (bit - 2))))
        result = np.where(quarters >> bit & 1, high_multiply(result, factor), result)
    return np.where(a == 0, INT32_MAX, result)


def _two_over_one_plus(a: Array) -> Array:
    """2 / (1 + a) as Q2, for Q0 a in [0, 1], by three Newton steps."""
    half_denominator = (a + INT32_MAX + 1) >> 1
    x = _fixed(48 / 17, 2) + high_multiply(half_denominator, _fixed(-32 / 17, 2))
    for _ in range(3):
        error = _fixed(1, 2) - high_multiply(half_denominator, x)
        x = x + saturating_left_shift(high_multiply(x, error), 2)
    return x


def one_over_one_plus(a: Array) -> Array:
    return saturating_left_shift(_two_over_one_plus(a), 1)


def logistic(a: Array, integer_bits: int) -> Array:
    positive = one_over_one_plus(exp_of_negative(-np.abs(a), integer_bits))
    return np.where(a == 0, _fixed(1 / 2), np.where(a > 0, positive, INT32_MAX - positive))


def tanh(a: Array, integer_bits: int) -> Array:
    decay = exp_of_negative(-np.abs(a), integer_bits + 1)
    magnitude = saturating_left_shift(_two_over_one_plus(decay) - _fixed(1, 2), 2)
    return np.asarray(np.sign(a) * magnitude)
