"""CONV and DEPTHWISE."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .errors import EthosUError
from .feature_maps import FeatureMap
from .job import Job
from .kernel import Kernel
from .limits import MAX_MULTIPLICATIONS, require_within
from .scaling import Integers, rounding_mode, scale, uses_ofm_scale
from .weights import Weights, load_weights

_ACCUMULATOR_BITS = {0: 32, 1: 40}
_PATCH_ELEMENTS_AT_ONCE = 1 << 21


def convolve(job: Job, output: FeatureMap, parameter: int) -> Integers:
    depth = job.registers.count("IFM_DEPTH")
    windows, weights = _prepare(job, output, parameter, depth, depthwise=False)
    height, width, channels = output.shape
    require_within(MAX_MULTIPLICATIONS, windows.size * channels, "multiplications")
    matrix = weights.values.reshape(-1, channels).astype(windows.dtype)
    sums = np.empty(output.shape, np.int64)
    columns = min(width, max(1, _PATCH_ELEMENTS_AT_ONCE // len(matrix)))
    rows = max(1, _PATCH_ELEMENTS_AT_ONCE // (len(matrix) * columns))
    for top in range(0, height, rows):
        for left in range(0, width, columns):
            box = slice(top, top + rows), slice(left, left + columns)
            patches = np.ascontiguousarray(windows[box]).reshape(-1, len(matrix))
            sums[box] = (patches @ matrix).reshape(sums[box].shape)
    return _rescale(job, sums, weights)


def convolve_depthwise(job: Job, output: FeatureMap, parameter: int) -> Integers:
    windows, weights = _prepare(job, output, parameter, output.shape[2], depthwise=True)
    sums = np.einsum("hwyxc,yxc->hwc", windows, weights.values[:, :, 0].astype(windows.dtype))
    return _rescale(job, sums.astype(np.int64), weights)


def _prepare(
    job: Job, output: FeatureMap, parameter: int, depth: int, *, depthwise: bool
) -> tuple[NDArray[Any], Weights]:
    """The input's windows, in a floating type that holds every partial sum exactly."""
    if parameter:
        raise EthosUError(f"A convolution's parameter of {parameter:#x} is not modelled.")
    if uses_ofm_scale(job.registers):
        job.registers.refuse("OFM_PRECISION", "asks for OFM_SCALE in a convolution")
    kernel = Kernel.from_registers(job.registers)
    source = kernel.input_map(job, depth)
    if source.dtype.itemsize == 4:
        job.registers.refuse("IFM_PRECISION", "asks for a convolution of 32-bit input")
    weights = load_weights(job, kernel, source, output, depthwise=depthwise)
    if source.spans_unwritten_memory():
        live_taps = np.asarray(weights.values.any(axis=2 if depthwise else 3))
        kernel.require_written(source, live_taps)
    values = source.read()
    # 17-bit inputs and at most 2**24 weights of 8 bits stay below float64's 53 bits.
    largest_sum = max(int(values.max()), -int(values.min())) * weights.largest_gain
    return kernel.windows(values, np.float32 if largest_sum <= 1 << 24 else np.float64), weights


def _rescale(job: Job, sums: Integers, weights: Weights) -> Integers:
    if job.registers["ACC_FORMAT"] not in _ACCUMULATOR_BITS:
        job.registers.refuse("ACC_FORMAT", "is not modelled for a convolution")
    bits = _ACCUMULATOR_BITS[job.registers["ACC_FORMAT"]]
    if max(int(sums.max()), ~int(sums.min())) >> (bits - 1):
        raise EthosUError(f"A sum overflows its {bits}-bit accumulator, which is not modelled.")
    sums += weights.biases
    return scale(sums, weights.multipliers, weights.shifts, rounding_mode(job.registers))
