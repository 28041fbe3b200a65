"""A depthwise convolution along time, whose input's pixels are rows of a ring's window."""

from tinsmith.ir import ops
from tinsmith.ir.ops.fixed_point import INT32_MAX
from tinsmith.lowering.kernels.interface import Field, Invocation, Kernel, Site
from tinsmith.lowering.kernels.plain.rings.lines import RingLine
from tinsmith.lowering.kernels.plain.rings.taps import (
    LIST_TAPS,
    TapSums,
    count_list_bytes,
    estimate_list_cycles,
    routine,
)
from tinsmith.lowering.kernels.plain.weighted.forms import has_constant_filters
from tinsmith.lowering.kernels.plain.weighted.matrix import EVERY_CORE, LayerFilters, find_reach
from tinsmith.lowering.kernels.registry import offers
from tinsmith.lowering.kernels.support.blocks import TILE
from tinsmith.lowering.kernels.support.fields import nest_fields
from tinsmith.sizes import align

_TYPES = ("int8", "int16", "float32")


def find_line(site: Site, operator: ops.DepthwiseConv2D) -> RingLine | None:
    """None unless each row is one pixel, and there is no depth multiplier."""
    line, node = RingLine.of(site, operator), site.node
    if line is None or line.source.edges:
        return None
    return line if line.source.row_size == node.input.channels == node.output.channels else None


@offers(ops.DepthwiseConv2D, types=_TYPES, on=EVERY_CORE, when=has_constant_filters, reads="ring")
def offer_depthwise_on_ring(site: Site, operator: ops.DepthwiseConv2D) -> list[Kernel]:
    node, core, channels = site.node, site.processor.core, site.node.input.channels
    line, filters = find_line(site, operator), LayerFilters.of(node, core)
    if line is None or filters is None or filters.weight_zero_point:
        return []
    value, weights, scaling = filters.value, filters.weights, filters.scaling
    if value.kind != "f" and find_reach(value, weights).max() > INT32_MAX:
        return []
    sums, list_offset = (
        TapSums(core, value, weights.dtype, line.taps, channels),
        4 * align(channels, 4),
    )
    fields: dict[str, Field] = {
        **line.fields,
        **nest_fields("scaling", scaling.fields(site, channels)),
        "scale": scaling.routine(site, 1),
        "sum": sums.routine,
        "weights": site.constant("ring_weights", sums.pack(weights)),
        "list_offset": list_offset,
    }
    code = routine(
        f"depthwise_on_ring_{value.name}_{weights.dtype.name}_{scaling.declaration.name}",
        160,
        *(scaling.declaration, LIST_TAPS),
        template="depthwise",
        value=value,
        weight=weights.dtype,
        declaration=scaling.declaration.name,
        tile=TILE,
    )
    each = estimate_list_cycles(line.taps, core) + sums.cycles
    each += sum(10 + scaling.cycles(1, min(TILE, channels - n)) for n in range(0, channels, TILE))
    cost = 30 + line.outputs * each + site.processor.stall_cycles(weights.nbytes, line.outputs)
    scratch = list_offset + count_list_bytes(line.taps)
    return [Kernel((Invocation(code, fields, (0, 1)),), lambda _: cost, scratch_bytes=scratch)]
