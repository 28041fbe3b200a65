"""Exact multiplication by `multiplier / 2**shift`, with the NPU's three kinds of rounding."""

from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

from .registers import StreamRegisters

Integers = NDArray[np.int64]

_USE_OFM_SCALE = 1 << 8
_LOW_BITS = 24


class Rounding(IntEnum):
    TFLITE = 0
    TRUNCATE = 1
    NATURAL = 2


def rounding_mode(registers: StreamRegisters, name: str = "OFM_PRECISION") -> Rounding:
    mode = registers[name] >> 14
    if mode > max(Rounding):
        registers.refuse(name, "names no rounding mode")
    return Rounding(mode)


def uses_ofm_scale(registers: StreamRegisters) -> bool:
    return bool(registers["OFM_PRECISION"] & _USE_OFM_SCALE)


def ofm_scale(registers: StreamRegisters) -> tuple[int, int]:
    if not uses_ofm_scale(registers):
        registers.refuse("OFM_PRECISION", "asks for per-channel scales outside a convolution")
    return registers.scale("OFM_SCALE")


def apply_ofm_scale(registers: StreamRegisters, values: Integers) -> Integers:
    return scale(values, *ofm_scale(registers), rounding_mode(registers))


def scale(
    values: Integers, multiplier: Integers | int, shift: Integers | int, rounding: Rounding
) -> Integers:
    """Results far beyond 32 bits keep only their sign and their being out of range."""
    multipliers, shifts = np.asarray(multiplier, np.int64), np.asarray(shift, np.int64)
    if rounding is Rounding.TRUNCATE:
        magnitudes = _multiply_add_shift(np.abs(values), multipliers, np.zeros_like(shifts), shifts)
        return np.where(values < 0, -magnitudes, magnitudes)
    addend = np.asarray(np.minimum(shifts, 1) << np.maximum(shifts - 1, 0), np.int64)
    if rounding is Rounding.TFLITE and shifts.max() > 31:
        nudge = (shifts > 31) * (1 << 30)
        addend = (addend + nudge) - (values >> 63 & 2 * nudge)
    return _multiply_add_shift(values, multipliers, addend, shifts)


def _multiply_add_shift(
    values: Integers, multipliers: Integers, addend: Integers, shifts: Integers
) -> Integers:
    largest = max(int(values.max()), -int(values.min())) * int(multipliers.max())
    if largest < 1 << 61:
        return (values * multipliers + addend) >> shifts
    # The product may not fit in 64 bits, so form it as high * 2**24 + low.
    low_mask = (1 << _LOW_BITS) - 1
    low = (values & low_mask) * multipliers + addend
    high = (values >> _LOW_BITS) * multipliers + (low >> _LOW_BITS)
    high = np.clip(high >> np.maximum(shifts - _LOW_BITS, 0), -(1 << 38), 1 << 38)
    result: Integers = (high << np.maximum(_LOW_BITS - shifts, 0)) + ((low & low_mask) >> shifts)
    return result
