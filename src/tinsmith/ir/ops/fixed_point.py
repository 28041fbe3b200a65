"""TensorFlow Lite Micro's integer arithmetic, on int64 arrays that hold int32 values."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from tinsmith.ir import Array

INT32_MIN = -(2**31)
INT32_MAX = 2**31 - 1
LARGEST_FACTOR = 2.0**30
LARGEST_WIDE_FACTOR = 2.0**13


def wrap32(values: ArrayLike) -> Array:
    return np.asarray(values, np.int64).astype(np.int32).astype(np.int64)


def round_half_away(values: ArrayLike) -> Array:
    wide = np.asarray(values, np.float64)
    return np.asarray(np.trunc(wide + np.copysign(0.5, wide)))


def high_multiply(a: ArrayLike, b: ArrayLike) -> Array:
    """a * b / 2**31, with halves rounded up."""
    product = np.asarray(a, np.int64) * np.asarray(b, np.int64)
    return np.asarray(np.minimum((product + 2**30) >> 31, INT32_MAX))


def rounding_shift(values: ArrayLike, bits: ArrayLike) -> Array:
    """values / 2**bits, with halves rounded away from zero."""
    wide, count = np.asarray(values, np.int64), np.asarray(bits, np.int64)
    return np.asarray(np.sign(wide) * ((np.abs(wide) + ((1 << count) >> 1)) >> count))


def saturating_left_shift(values: Array, bits: int) -> Array:
    return np.asarray(np.clip(values << bits, INT32_MIN, INT32_MAX))


def split_factor(factor: float) -> tuple[int, int]:
    """A 31-bit multiplier and a shift, such that factor = multiplier * 2**(shift - 31)."""
    rescale = Rescale.by(factor)
    return int(rescale.multipliers[0]), int(rescale.shifts[0])


@dataclass(frozen=True, eq=False)
class Rescale:
    """Multiplies by real factors, one in all or one for each channel, rounding twice."""

    multipliers: Array
    shifts: Array
    """Positive shifts go left, before the multiplication; negative ones right, after it."""

    @classmethod
    def by(cls, factors: ArrayLike) -> Self:
        fractions, shifts = np.frexp(np.ravel(factors).astype(np.float64))
        multipliers = np.floor(fractions * 2**31 + 0.5).astype(np.int64)
        carries = (multipliers == 2**31).astype(np.int64)
        is_kept = shifts + carries >= -31
        return cls((multipliers >> carries) * is_kept, (shifts + carries) * is_kept)

    def __call__(self, values: ArrayLike) -> Array:
        shifted = wrap32(np.asarray(values, np.int64) << np.maximum(self.shifts, 0))
        scaled = rounding_shift(
            high_multiply(shifted, self.multipliers), np.maximum(-self.shifts, 0)
        )
        return scaled.reshape(np.shape(values))

    @property
    def short_multipliers(self) -> Array:
        """Rounded to 15 bits, which leaves room for a 48-bit accumulator."""
        return np.asarray(np.minimum((self.multipliers + 2**15) >> 16, 2**15 - 1))

    def of_wide(self, values: ArrayLike) -> Array:
        """For 64-bit accumulators, which are rounded once, with halves up."""
        right = 15 - self.shifts
        product = np.asarray(values, np.int64) * self.short_multipliers
        return wrap32((product + (1 << (right - 1))) >> right).reshape(np.shape(values))

    def once(self, values: ArrayLike) -> Array:
        """With one rounding, of halves away from zero."""
        product = np.asarray(values, np.int64) * self.multipliers
        return wrap32(rounding_shift(product, 31 - self.shifts)).reshape(np.shape(values))


def inverse_root_rescale(values: Array) -> Rescale:
    """By 1 / sqrt(value) for each value, from five Newton steps with three integer bits."""
    usable = np.maximum(values, 2)
    pairs = (29 - np.frexp(usable)[1].astype(np.int64)) // 2
    normal = usable << 2 * np.maximum(pairs, 0) >> 2 * np.maximum(-pairs, 0)
    half, x = rounding_shift(normal >> 1, 1), np.full_like(normal, 2**28)
    for _ in range(5):
        cube = saturating_left_shift(high_multiply(high_multiply(x, x), x), 6)
        x = saturating_left_shift(high_multiply(3 * 2**27, x) - high_multiply(half, cube), 3)
    multipliers = high_multiply(x, round(math.sqrt(0.5) * 2**31)) << np.maximum(pairs - 11, 0)
    shifts = np.minimum(pairs - 11, 0)
    return Rescale(np.where(values > 1, multipliers, INT32_MAX), np.where(values > 1, shifts, 0))


def single_product(first: float, second: float) -> float:
    """In single precision, as Vela works out some factors."""
    with np.errstate(over="ignore"):
        return float(np.float32(first) * np.float32(second))
