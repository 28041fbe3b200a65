"""Pools, across a vector of channels at a time."""

import math

import numpy as np

from tinsmith.ir import Node, ops
from tinsmith.lowering.kernels.exact_forms import has_plain_arithmetic
from tinsmith.lowering.kernels.helium.routines import (
    FILL,
    LANES,
    VECTOR_BYTES,
    ceiling,
    increments,
    move_cost,
    routine,
    specialise,
)
from tinsmith.lowering.kernels.interface import Field, Kernel, Site
from tinsmith.lowering.kernels.registry import BLOCK_OR_LIST, offers
from tinsmith.lowering.kernels.support.basics import CLAMP, ROUNDED_MEAN, WINDOW
from tinsmith.lowering.kernels.support.fields import window_fields

_POOL = routine("pool", 300, WINDOW, clamps=False)
_CLAMPING_POOL = specialise("pool", 360, WINDOW, CLAMP, clamps=True)
_GLOBAL_AVERAGE = routine("global_average", 330, FILL, CLAMP, ROUNDED_MEAN)
_MOST_WRITTEN_OUT = 16
_MOST_AVERAGED = 2890
"""Up to here, multiplying by a 32-bit reciprocal divides exactly: 514 n * n < 2**32."""


@offers(ops.Pool, on="helium", when=has_plain_arithmetic, reads=BLOCK_OR_LIST)
def offer_pool(site: Site, operator: ops.Pool) -> list[Kernel]:
    node = site.node
    averages = isinstance(operator, ops.AveragePool2D)
    kernels = []
    is_never_empty = max(operator.padding[:2]) < operator.size[0]
    is_never_empty &= max(operator.padding[2:]) < operator.size[1]
    if is_never_empty and not (averages and math.prod(operator.size) > _MOST_AVERAGED):
        kernels.append(_sliding(site, operator, averages))
    is_global = operator.size == node.input.shape[1:3] and not any(operator.padding)
    if averages and is_global and not site.lists_rows:
        kernels.append(_accumulating(site, operator))
    return kernels


def _sliding(site: Site, operator: ops.Pool, averages: bool) -> Kernel:
    node = site.node
    _, _, width, channels = node.input.shape
    lanes = LANES if averages else VECTOR_BYTES
    height, taps = operator.size
    # A list's rows are each written out in the same way.
    listed_rows = height if site.lists_rows else 1
    tap_moves: list[int] = []
    if height * taps <= _MOST_WRITTEN_OUT and not any(operator.padding):
        starts = [
            (y * width + x) * channels for y in range(height // listed_rows) for x in range(taps)
        ]
        tap_moves = increments(starts, starts[-1])
    # The limits of an activation move with the scales, so with a weights file they are fields.
    low, high = operator.activation.limits(node.output)
    clamps_after = site.is_general and operator.activation != ops.Activation.NONE
    code = specialise(
        "pool_pixels",
        90 + 50 * averages + 10 * listed_rows * len(tap_moves),
        *((CLAMP, ROUNDED_MEAN) if averages else (CLAMP,)),
        averages=averages,
        lanes=lanes,
        channels=channels,
        row_bytes=width * channels,
        pixel_step=operator.stride[1] * channels,
        tap_moves=tap_moves,
        listed_rows=listed_rows,
        limits=(-128, 127) if clamps_after else (low, high),
    )
    fields: dict[str, Field] = {
        **window_fields(node),
        "pool": site.adapt(code),
        "channels": channels,
    }
    fields |= {"output_min": low, "output_max": high} if clamps_after else {}
    tap = 2 + (channels < lanes)
    down, across = (_mean_taps_inside(node, operator, axis) for axis in range(2))
    looped = down * (9 + across * (tap + move_cost(channels))) - 1
    window = listed_rows * sum(tap + move_cost(move) for move in tap_moves) or looped
    window += 3 * height * site.lists_rows
    vector = 4 + 3 * (channels > lanes) + 14 * averages + window
    pixel = 5 + ceiling(channels, lanes) * vector + 10 * (channels > lanes and channels % lanes > 0)
    calls = 1 + sum(ceiling(padding, operator.stride[1]) for padding in operator.padding[2:])
    row = 30 + (65 + 20 * averages) * calls + node.output.shape[2] * pixel
    row += clamps_after * 8 * node.output.shape[2] * channels
    outer = _CLAMPING_POOL if clamps_after else _POOL
    return Kernel.sliding(node, site.adapt(outer), fields, lambda rows: 20 + rows * row)


def _mean_taps_inside(node: Node, operator: ops.Pool, axis: int) -> float:
    size = node.input.shape[1 + axis]
    starts = np.arange(node.output.shape[1 + axis]) * operator.stride[axis]
    starts -= operator.padding[2 * axis]
    return float(np.mean(np.minimum(starts + operator.size[axis], size) - np.maximum(starts, 0)))


def _accumulating(site: Site, operator: ops.Pool) -> Kernel:
    node = site.node
    _, height, width, channels = node.input.shape
    low, high = operator.activation.limits(node.output)
    vectors = ceiling(channels, LANES)
    fields: dict[str, Field] = {
        "sum_pixels": specialise("sum_pixels", 56, channels=channels),
        "height": height,
        "width": width,
        "channels": channels,
        "output_min": low,
        "output_max": high,
    }
    pixel = 2 + move_cost(channels) + bool(channels % LANES)
    return Kernel.accumulating(
        node,
        _GLOBAL_AVERAGE,
        fields,
        lambda rows: 40 + vectors * (13 + rows * width * pixel) + 14 * channels * rows / height,
        vectors * VECTOR_BYTES,
    )
