"""Int8 convolutions and dense layers that trade a little code and scratch for speed."""

import math
from dataclasses import replace

import numpy as np

from tinsmith.ir import Array, ops
from tinsmith.ir.ops.fixed_point import wrap32
from tinsmith.lowering.kernels.exact_forms import Filters, has_plain_filters
from tinsmith.lowering.kernels.interface import Field, Kernel, RoutinesBeside, Site
from tinsmith.lowering.kernels.plain.weighted.int8 import FILTERS, filter_fields
from tinsmith.lowering.kernels.registry import BLOCK_OR_LIST, offers
from tinsmith.lowering.kernels.support.basics import LOOP_HINTS, WINDOW, WORD_ACCESS
from tinsmith.lowering.kernels.support.fields import (
    tap_table_fields,
    tap_table_instructions,
    window_fields,
)
from tinsmith.lowering.program.code import Routine

routine = RoutinesBeside(__name__)
_RESULT_INSTRUCTIONS = 65
_MOST_TAPS = 100
"""Each takes a pointer on the stack."""
_GREATEST_DEPTH = 65536
"""Beyond it, sums of unsigned weights could overflow."""


@offers(ops.Convolution, ops.FullyConnected, when=has_plain_filters, reads=BLOCK_OR_LIST)
def offer_blocked(site: Site, operator: ops.Weighted) -> list[Kernel]:
    node = site.node
    filters = Filters.of(node)
    depth = filters.weights.shape[1]
    packings = (False, True) if filters.is_narrow else (False,)
    match operator:
        case ops.FullyConnected() if depth < _GREATEST_DEPTH:
            return [_dense(site, operator, filters, each) for each in packings]
        case ops.Conv2D() if operator.groups(node) == 1:
            return [_pixel_pairs(site, operator, filters, each) for each in packings]
        case ops.DepthwiseConv2D() if node.input.channels == 1:
            return [_pixel_pairs(site, operator, filters, each) for each in packings]
        case ops.DepthwiseConv2D() if depth <= _MOST_TAPS:
            return [_depthwise(site, operator, filters)]
    return []


def _pixel_pairs(
    site: Site, operator: ops.Convolution, filters: Filters, has_nibbles: bool
) -> Kernel:
    node = site.node
    count, inputs = filters.weights.shape
    unsigned = np.pad(_add_offset(filters.weights, has_nibbles), ((0, 0), (0, -inputs % 4)))
    bias = wrap32(filters.bias - 128 * filters.weights.sum(axis=1))
    weights, depth = _store(unsigned, has_nibbles), unsigned.shape[1]
    fields: dict[str, Field] = {
        **filter_fields(site, operator, weights, bias, "paired_" + "narrow_" * has_nibbles),
        **window_fields(node),
        "channels": node.input.channels,
        "input_zero_point": node.input.zero_point,
        "depth": depth,
    }
    _, _, width, _ = node.output.shape
    per_pixel = 110 + 45 * node.inputs[1].shape[1] + 11 * inputs + count * _RESULT_INSTRUCTIONS
    per_pair = count * (35 + 5.3 * depth + 2 * (depth % 16) if has_nibbles else 35 + 6.5 * depth)
    kernel = Kernel.sliding(
        node,
        site.adapt(_routine_for("pixel_pairs", has_nibbles, 800, WINDOW)),
        fields,
        lambda rows: 40 + rows * width * per_pixel + math.ceil(rows * width / 2) * per_pair,
        4 * depth,
    )
    return replace(kernel, has_nibbles=has_nibbles)


def _dense(site: Site, operator: ops.FullyConnected, filters: Filters, has_nibbles: bool) -> Kernel:
    node = site.node
    count, depth = filters.weights.shape
    unsigned = np.pad(_add_offset(filters.weights, has_nibbles), ((0, -count % 4), (0, 0)))
    if has_nibbles:
        by_halves = np.pad(unsigned, ((0, 0), (0, depth % 2))).reshape(
            len(unsigned) // 4, 2, 2, -1, 2
        )
        fours = _store(by_halves.transpose(0, 3, 1, 4, 2), has_nibbles)
    else:
        fours = _store(unsigned.reshape(-1, 4, depth).swapaxes(1, 2), has_nibbles)
    fields = filter_fields(site, operator, fours, filters.bias, "fours_" + "narrow_" * has_nibbles)
    per_four = 35 + (12 * depth + 8 * (depth % 16) if has_nibbles else 16 * depth)
    row_cost = 5 * depth + len(fours) * per_four + count * _RESULT_INSTRUCTIONS
    row_count = node.output.size // count
    code = _routine_for("dense_by_fours", has_nibbles, 520 + 400 * has_nibbles)
    kernel = Kernel.by_rows(
        row_count, code, {**fields, "depth": depth}, lambda rows: 20 + rows * row_cost
    )
    return replace(kernel, has_nibbles=has_nibbles)


def _depthwise(site: Site, operator: ops.DepthwiseConv2D, filters: Filters) -> Kernel:
    node = site.node
    (count, taps), multiplier = filters.weights.shape, operator.multiplier(node)
    code = routine(
        f"depthwise_by_{taps}_taps_times_{multiplier}",
        360 + 12 * min(taps, 25),
        *(FILTERS, WINDOW, LOOP_HINTS),
        template="depthwise_by_taps",
        taps=taps,
        multiplier=multiplier,
    )
    weights = np.ascontiguousarray(filters.weights, np.int8)
    fields = filter_fields(site, operator, weights, filters.bias, "taps_") | tap_table_fields(site)
    _, _, width, _ = node.output.shape
    row_cost = tap_table_instructions(node) + width * count * (7 * taps - 8 + _RESULT_INSTRUCTIONS)
    return Kernel.sliding(node, site.adapt(code), fields, lambda rows: 40 + rows * row_cost)


def _routine_for(template: str, has_nibbles: bool, code_bytes: int, *needs: Routine) -> Routine:
    name = template + "_of_nibbles" * has_nibbles
    needs += (WORD_ACCESS,) * has_nibbles
    return routine(
        name, code_bytes, FILTERS, *needs, LOOP_HINTS, template=template, has_nibbles=has_nibbles
    )


def _add_offset(weights: Array, has_nibbles: bool) -> Array:
    """Makes them unsigned."""
    return weights + (8 if has_nibbles else 128)


def _store(unsigned: Array, has_nibbles: bool) -> Array:
    """As the int8 array that filters_t points at."""
    values = unsigned[..., 0::2] + 16 * unsigned[..., 1::2] if has_nibbles else unsigned
    return np.ascontiguousarray(values, np.uint8).view(np.int8)
