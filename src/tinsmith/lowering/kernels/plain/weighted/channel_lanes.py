"""Depthwise convolutions and pools in int16 and float, on several channels side by side."""

import math

import numpy as np

from tinsmith.ir import Node, ops
from tinsmith.lowering.kernels.dsp.common import BASICS as DSP_BASICS
from tinsmith.lowering.kernels.dsp.lane_sums import UnrolledRows
from tinsmith.lowering.kernels.helium.blocks import FLOAT_BASICS
from tinsmith.lowering.kernels.helium.routines import BASICS
from tinsmith.lowering.kernels.interface import Field, Kernel, RoutinesBeside, Site
from tinsmith.lowering.kernels.plain.weighted.forms import has_constant_filters
from tinsmith.lowering.kernels.plain.weighted.matrix import EVERY_CORE, LayerFilters
from tinsmith.lowering.kernels.plain.weighted.scaling import TileScaling
from tinsmith.lowering.kernels.registry import BLOCK_OR_LIST, offers
from tinsmith.lowering.kernels.support.basics import CLAMP, LIMIT_FLOAT, ROUNDED_MEAN, WINDOW
from tinsmith.lowering.kernels.support.fields import limit_fields, nest_fields, window_fields

routine = RoutinesBeside(__name__)
_TAP_WALK = routine("tap_walk", 0)
_TILE = 64
"""The most channels whose sums are kept at once, on the stack."""
_MOST_TAPS = 511
"""The products of so many int16 values and int8 weights add up within 32 bits."""
_TYPES = ("int16", "float32")


@offers(
    ops.DepthwiseConv2D, types=_TYPES, on=EVERY_CORE, when=has_constant_filters, reads=BLOCK_OR_LIST
)
def offer_depthwise(site: Site, operator: ops.DepthwiseConv2D) -> list[Kernel]:
    filters = LayerFilters.of(site.node, site.processor.core)
    if filters is None or operator.multiplier(site.node) > 1:
        return []
    scaling = filters.scaling
    fields: dict[str, Field] = {
        "weights": site.constant("weights", site.node.inputs[1].values),
        **nest_fields("scaling", scaling.fields(site, site.node.output.channels)),
        "scale": scaling.routine(site, 1),
    }
    kernels, core = _build_kernels(site, "multiply", fields, scaling), site.processor.core
    is_packed = core.simd == "dsp" and filters.value == np.int16
    if is_packed and (unrolled := UnrolledRows.of(site)):
        kernels += _build_kernels(site, "multiply", fields, scaling, unrolled)
    return kernels


@offers(ops.AveragePool2D, ops.MaxPool2D, types=_TYPES, on=EVERY_CORE, reads=BLOCK_OR_LIST)
def offer_pool(site: Site, operator: ops.Pool) -> list[Kernel]:
    operation = "add" if isinstance(operator, ops.AveragePool2D) else "compare"
    return _build_kernels(site, operation, limit_fields(site.node, operator.activation), None)


def _count_lanes(node: Node, uses_helium: bool) -> int:
    """0 if there are too few channels. A last block overlaps the one before it."""
    channels = node.input.channels
    sizes = (16, 8, 4)[: 2 + (node.input.dtype.kind == "f")] if uses_helium else (4,)
    fitting = [lanes for lanes in sizes if lanes <= channels]
    return min(fitting, key=lambda lanes: -(-channels // lanes) * (lanes + 2), default=0)


def _build_kernels(
    site: Site,
    operation: str,
    fields: dict[str, Field],
    scaling: TileScaling | None,
    unrolled: UnrolledRows | None = None,
) -> list[Kernel]:
    node, core = site.node, site.processor.core
    assert isinstance(node.operator, ops.Convolution | ops.Pool)
    value, channels = node.input.dtype, node.input.channels
    uses_helium = core.simd == "helium" and _count_lanes(node, True) > 0
    lanes, window = _count_lanes(node, uses_helium), node.operator.window(node.inputs)
    taps, is_float = math.prod(window.size), value.kind == "f"
    if not lanes or (taps > _MOST_TAPS and not is_float):
        return []
    weight = node.inputs[1].dtype if scaling else None
    types = "_".join(dict.fromkeys(each.name for each in (value, weight) if each))
    parameters = {"operation": operation, "value": value, "weight": weight, "lanes": lanes}
    name = f"{'helium_' * uses_helium}{operation}_taps_{types}_by_{lanes}"
    sums = routine(
        f"dsp_{name}_{unrolled.name}" if unrolled else name,
        80 + 40 * unrolled.columns if unrolled else 160,
        *(_TAP_WALK, WINDOW, *[FLOAT_BASICS if is_float else BASICS] * uses_helium),
        *[DSP_BASICS] * bool(unrolled),
        unrolled=unrolled,
        template="lane_sums",
        uses_helium=uses_helium,
        **parameters,
    )
    sums = site.adapt(sums)
    declaration = scaling.declaration if scaling else None
    ending = [LIMIT_FLOAT] if is_float else [CLAMP, *[ROUNDED_MEAN] * (operation == "add")]
    # Each layer has unrolled sums of its own, so it points at them, and the rest is shared.
    code = routine(
        f"slide_{'unrolled_' * bool(unrolled)}{name}_{declaration.name if declaration else 'pool'}",
        400,
        *([_TAP_WALK, WINDOW] if unrolled else [sums]),
        *([declaration] if declaration else ending),
        template="channel_lanes",
        sums=None if unrolled else sums.name,
        declaration=declaration and declaration.name,
        tile=_TILE,
        **parameters,
    )

    is_hybrid = is_float and weight == np.int8
    rate = core.cycles_per_instruction
    if uses_helium:
        per_tap = 3 + lanes * ((1.0 + is_hybrid / 2) if scaling else 0.55)
    else:
        per_tap = rate * (5 + lanes * ((3 + is_float + 2 * is_hybrid) if scaling else 2.5))
        per_tap += rate * lanes * is_float * (2 if scaling else 1) * (core.float_instructions - 1)
    block_cost = 20 + (7 + 2 * site.lists_rows) * window.size[0] + taps * per_tap
    block_cost = unrolled.block_cycles(window.size[0]) if unrolled else block_cost
    pixel_cost = 70 * rate + -(-channels // lanes) * block_cost
    for first in range(0, channels, _TILE):
        count = min(_TILE, channels - first)
        pixel_cost += 55 + (scaling.cycles(1, count) if scaling else 10 * rate * count)
    row_cost = 30 + node.output.shape[2] * pixel_cost
    fields = {**fields, **window_fields(node), "channels": channels}
    fields |= {"sum": sums} if unrolled else {}
    return [Kernel.sliding(node, site.adapt(code), fields, lambda rows: 40 + rows * row_cost)]
