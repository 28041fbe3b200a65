"""Depthwise convolutions that take one channel at a time, with its weights in registers."""

import math
from typing import NamedTuple

import numpy as np

from tinsmith.ir import Node, ops
from tinsmith.lowering.kernels.exact_forms import Filters, has_plain_filters
from tinsmith.lowering.kernels.interface import Field, Kernel, RoutinesBeside, Site
from tinsmith.lowering.kernels.registry import BLOCK_OR_LIST, offers
from tinsmith.lowering.kernels.scalar.finishing import SCALES, Finish
from tinsmith.lowering.kernels.support.basics import WINDOW, WORD_ACCESS
from tinsmith.lowering.kernels.support.fields import window_fields
from tinsmith.sizes import align

routine = RoutinesBeside(__name__)
_MOST_TAPS = 64
"""Each takes about a dozen bytes of code."""
_PLANE_BYTES = 512
_OTHER_REGISTERS = 16
"""Those that the loop needs beside the weights."""


class _Plane(NamedTuple):
    """One channel's inputs for some rows of results, with their padding."""

    output_rows: int
    height: int
    width: int
    left: int
    copied: int
    """The values of an input row that some window reads."""
    input_row_size: int


@offers(ops.DepthwiseConv2D, on="scalar", when=has_plain_filters, reads=BLOCK_OR_LIST)
def offer_sweep(site: Site, operator: ops.DepthwiseConv2D) -> list[Kernel]:
    """For 3x3 windows. Each input is loaded once for a row of results."""
    node, core = site.node, site.processor.core
    window = operator.window(node.inputs)
    (_, _, width, channels), stride, left = node.output.shape, window.stride[1], window.padding[2]
    right = max((width - 1) * stride + 3 - left - node.input.shape[2], 0)
    is_plain = (window.size, window.dilation) == ((3, 3), (1, 1)) and stride <= 2
    if not is_plain or operator.multiplier(node) != 1 or max(left, right) > 1:
        return []
    finish = Finish.of(Filters.of(node))
    fields = _list_fields(site, finish) | {"pads_right": right}
    code = routine(
        f"depthwise_sweep_by_{stride}_{finish.rounding}",
        800,
        *(SCALES, WINDOW, WORD_ACCESS),
        template="depthwise_sweep",
        stride=stride,
        rounding=finish.rounding,
    )
    # With few registers, the weights and scales come from the stack.
    per_result = 27 + 6 * stride + finish.instructions + 22 * (core.registers <= 16)
    row_cycles = 120 + channels * (55 + width * per_result)
    waits = site.processor.stall_cycles(25 * channels)
    scratch = align(node.input.shape[2] * channels, 4) * any(window.padding[:2])
    return [
        Kernel.sliding(
            node, site.adapt(code), fields, lambda rows: 50 + waits + rows * row_cycles, scratch
        )
    ]


@offers(ops.DepthwiseConv2D, on="scalar", when=has_plain_filters, reads=BLOCK_OR_LIST)
def offer_planes(site: Site, operator: ops.DepthwiseConv2D) -> list[Kernel]:
    """For any other window. The code is made for the layer's shape."""
    node, core = site.node, site.processor.core
    window = operator.window(node.inputs)
    taps, (_, _, width, filters) = math.prod(window.size), node.output.shape
    if taps > _MOST_TAPS or node.input.channels == 1 or offer_sweep(site, operator):
        return []
    plane = _plan_plane(node, operator) if any(window.padding) else None
    row, pixel = (
        (plane.width, 1) if plane else (math.prod(node.input.shape[2:]), node.input.channels)
    )
    down, across = row * window.dilation[0], pixel * window.dilation[1]
    if reads_list := site.lists_rows and not plane:
        row, down = 1, 0
    finish = Finish.of(Filters.of(node))
    held = min(taps, core.registers - _OTHER_REGISTERS)
    shape = (*node.input.shape[2:], width, filters, *window.size, *window.stride, *window.dilation)
    shape += (window.padding[2], plane.output_rows) if plane else ()
    code = routine(
        f"depthwise_planes_{'_'.join(map(str, shape))}_{finish.rounding}",
        240 + 14 * taps + 220 * bool(plane),
        *(SCALES, WINDOW),
        template="depthwise_planes",
        offsets=tuple(y * down + x * across for y, x in np.ndindex(window.size)),
        steps=(row * window.stride[0], pixel * window.stride[1]),
        plane=plane,
        listed_columns=window.size[1] * reads_list,
        held=held,
        width=width,
        filters=filters,
        multiplier=operator.multiplier(node),
        rounding=finish.rounding,
    )
    per_result = 4.5 * taps - held + finish.instructions + 8 + 2 * window.size[0] * reads_list

    def cycles(rows: int) -> float:
        parts = math.ceil(rows / plane.output_rows) if plane else 1
        total = 60 + filters * (parts * (18 + held) + rows * (4 + width * per_result))
        if plane:
            copied_rows = (rows - parts) * window.stride[0] + parts * window.extent[0]
            total += copied_rows * (node.input.channels * (12 + 4 * plane.copied) + 5 * plane.width)
        return total + site.processor.stall_cycles(filters * (taps + 16), parts)

    scratch = align(plane.height * plane.width, 4) if plane else 0
    return [Kernel.sliding(node, site.adapt(code), _list_fields(site, finish), cycles, scratch)]


def _plan_plane(node: Node, operator: ops.DepthwiseConv2D) -> _Plane:
    window = operator.window(node.inputs)
    (tall, wide), (down, across), left = window.extent, window.stride, window.padding[2]
    width = max((node.output.shape[2] - 1) * across + wide, left + 1)
    rows = min(max((_PLANE_BYTES // width - tall) // down + 1, 1), node.output.shape[1])
    copied = min(node.input.shape[2], width - left)
    return _Plane(
        rows, (rows - 1) * down + tall, width, left, copied, math.prod(node.input.shape[2:])
    )


def _list_fields(site: Site, finish: Finish) -> dict[str, Field]:
    weights = np.ascontiguousarray(finish.filters.weights, np.int8)
    return {
        "weights": site.constant("taps_weights", weights),
        **finish.fields(site, "depthwise"),
        **window_fields(site.node),
        "zero_point": site.node.input.zero_point,
    }
