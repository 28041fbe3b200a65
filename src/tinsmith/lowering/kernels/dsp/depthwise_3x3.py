"""3x3 depthwise convolutions, as sweeps along a row with one channel's weights in registers."""

import zlib

import numpy as np

from tinsmith.ir import Array, Node, ops
from tinsmith.lowering.kernels.dsp.common import BASICS, halves, records
from tinsmith.lowering.kernels.dsp.fixed_shift import find_scaled_weights
from tinsmith.lowering.kernels.dsp.listing import BYTES_PER_INSTRUCTION
from tinsmith.lowering.kernels.dsp.sweeps import ALL_ROWS, Sweep
from tinsmith.lowering.kernels.exact_forms import (
    Filters,
    SingleRounding,
    find_single_rounding,
    is_rectified,
)
from tinsmith.lowering.kernels.interface import Field, Kernel, RoutinesBeside, Site
from tinsmith.lowering.kernels.registry import BLOCK_OR_LIST, offers
from tinsmith.lowering.kernels.support.basics import WINDOW
from tinsmith.lowering.kernels.support.fields import window_fields

routine = RoutinesBeside(__name__)


@offers(ops.DepthwiseConv2D, types=("uint8",), on=("dsp", "helium"), reads=BLOCK_OR_LIST)
def offer_unsigned(site: Site, operator: ops.DepthwiseConv2D) -> list[Kernel]:
    """Centred uint8 weights need nine bits, and only this kernel stores that many."""
    if not all(tensor.is_constant for tensor in site.node.inputs[1:]):
        return []
    filters = Filters.of(site.node)
    form = find_single_rounding(filters, headroom=2) or find_single_rounding(filters, headroom=7)
    saturates = filters.limits == (0, 255)
    kernel = build_depthwise_3x3(site, operator, filters, form) if form and saturates else None
    return [kernel] if kernel else []


def build_depthwise_3x3(
    site: Site, operator: ops.Convolution, filters: Filters, form: SingleRounding
) -> Kernel | None:
    """Also a convolution of one input channel, which is the same thing."""
    node = site.node
    if operator.window(node.inputs).size != (3, 3) or operator.dilation[1] != 1:
        return None
    if site.is_general and any(operator.padding) and not is_rectified(node.input):
        # The padding is written into the assembly.
        return None
    shared = None if site.is_general else find_scaled_weights(filters)
    weights, form = shared or (filters.weights, form)
    _, height, output_width, _ = node.output.shape
    _, _, width, channels = node.input.shape
    row_sets = _row_sets(node, operator)
    sweep = Sweep(
        *(site.processor.core, width, output_width, channels, node.output.channels // channels),
        stride=operator.stride[1],
        padding=operator.padding[2],
        row_step=0 if site.lists_rows else operator.dilation[0] * width * channels,
        row_sets=tuple(dict.fromkeys(row_sets)),
        zero_point=node.input.zero_point * any(operator.padding),
        negative_step=form.negative_step,
        shift=int(form.shifts[0]) if shared else None,
        is_unsigned=node.input.dtype == np.uint8,
    )
    if not all(sweep.can_encode(sweep.path(rows)) for rows in sweep.row_sets):
        return None

    instructions = sum(len(sweep.assembly(rows)) for rows in sweep.row_sets)
    code = routine(
        f"depthwise_3x3_{width}x{channels}_{zlib.crc32(repr(sweep).encode()):08x}",
        220 + int(BYTES_PER_INSTRUCTION * instructions),
        *(BASICS, WINDOW),
        template="depthwise_3x3",
        sweep=sweep,
    )
    packed = _records(weights << form.headroom, form, sweep)
    fields: dict[str, Field] = {"records": site.constant("sweeps", packed), **window_fields(node)}
    rate, stall_cycles = site.processor.core.cycles_per_instruction, site.processor.stall_cycles
    per_channel = {rows: sweep.channel_cycles(rows) for rows in sweep.row_sets}
    per_row = node.output.channels * sum(per_channel[rows] for rows in row_sets) / height
    per_row += (35 + 25 * sweep.multiplier) * rate
    return Kernel.sliding(
        node,
        site.adapt(code),
        fields,
        lambda rows: 30 * rate + rows * per_row + stall_cycles(packed.nbytes, rows),
    )


def _row_sets(node: Node, operator: ops.Convolution) -> list[range]:
    """For each output row."""
    found = []
    for y in range(node.output.shape[1]):
        top = y * operator.stride[0] - operator.padding[0]
        rows = [r for r in ALL_ROWS if 0 <= top + r * operator.dilation[0] < node.input.shape[1]]
        found.append(range(rows[0], rows[-1] + 1) if rows else range(0))
    return found


def _records(weights: Array, form: SingleRounding, sweep: Sweep) -> Array:
    """As templates/depthwise_3x3.c describes."""
    packed = records(
        halves(weights[:, 0:3], weights[:, 3:6]),
        halves(weights[:, 6], weights[:, 7]),
        halves(form.shifts, weights[:, 8]),
        *(form.bias << form.headroom, form.multipliers, form.addends),
    )[:, : sweep.record_words]
    return np.concatenate([packed[index :: sweep.multiplier] for index in range(sweep.multiplier)])
