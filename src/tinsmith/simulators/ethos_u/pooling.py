"""POOL: maximum, average and sum over channels."""

import numpy as np

from .errors import EthosUError
from .feature_maps import FeatureMap
from .job import Job
from .kernel import Kernel, Upscale
from .scaling import Integers, apply_ofm_scale, uses_ofm_scale

_MAXIMUM, _AVERAGE, _CHANNEL_SUM = range(3)
_TAP_AXES = (2, 3)
_BELOW_ANY_VALUE = -(1 << 40)


def pool(job: Job, output: FeatureMap, mode: int) -> Integers:
    registers = job.registers
    kernel = Kernel.from_registers(registers)
    _require_modelled(job, kernel, output, mode)
    depth = registers.count("IFM_DEPTH") if mode == _CHANNEL_SUM else output.shape[2]
    source = kernel.input_map(job, depth)
    if source.dtype.itemsize == 4 and kernel.taps != (1, 1):
        registers.refuse("IFM_PRECISION", "asks for a window over 32-bit input")
    if source.spans_unwritten_memory():
        kernel.require_written(source, np.ones((*kernel.taps, 1), np.bool_))

    windows = kernel.windows(source.read(), np.int64, _BELOW_ANY_VALUE if mode == _MAXIMUM else 0)
    if mode == _MAXIMUM:
        maxima: Integers = windows.max(axis=_TAP_AXES)
        return maxima
    sums = windows.sum(axis=_TAP_AXES)
    if mode == _CHANNEL_SUM:
        return apply_ofm_scale(registers, sums.sum(axis=2, keepdims=True))
    if not kernel.is_padded:
        return apply_ofm_scale(registers, sums)
    if uses_ofm_scale(registers):
        multiplier, shift = registers.scale("OFM_SCALE")
        if multiplier != 1 << shift:
            registers.refuse("OFM_SCALE", "is not modelled for an average with padding")
    real_elements = np.ones((*source.shape[:2], 1), np.int64)
    counts = kernel.windows(real_elements, np.int64).sum(axis=_TAP_AXES)
    averages: Integers = np.sign(sums) * ((np.abs(sums) + counts // 2) // counts)
    return averages


def _require_modelled(job: Job, kernel: Kernel, output: FeatureMap, mode: int) -> None:
    if mode > _CHANNEL_SUM:
        raise EthosUError(f"Pooling mode {mode} is not modelled.")
    if mode == _CHANNEL_SUM and (kernel.taps != (1, 1) or output.shape[2] != 1):
        raise EthosUError("A sum over channels needs a 1x1 kernel and one output channel.")
    if kernel.upscale is Upscale.INSERT_ZEROS:
        job.registers.refuse("IFM_UPSCALE", "is not modelled for a pool")
    for axis in (kernel.rows, kernel.columns):
        if axis.dilation > 1:
            job.registers.refuse("KERNEL_STRIDE", "asks for a dilated pool")
        if max(axis.pad_before, axis.pad_after) >= axis.taps:
            raise EthosUError("A pooling window holds nothing but padding.")
