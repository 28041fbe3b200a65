"""Convolutions and pools that slide over a ring's window, on their usual kernels.

Those can take a list with the address of each row in place of one block. The list also stands in
for dilation and padding along time: it has only the rows that are read, and may name one twice.
"""

from dataclasses import replace
from typing import get_args

import numpy as np

from tinsmith.ir import Array, Node, ops
from tinsmith.lowering.kernels.interface import Field, Invocation, Kernel, RingInput, Site
from tinsmith.lowering.kernels.plain.rings.lines import RingLine, find_time_axis, swap_sides
from tinsmith.lowering.kernels.plain.rings.taps import count_list_bytes, routine
from tinsmith.lowering.kernels.plain.weighted.matrix import EVERY_CORE
from tinsmith.lowering.kernels.registry import Use, candidates, offers
from tinsmith.lowering.kernels.support.basics import LOOP_HINTS, RING
from tinsmith.lowering.kernels.support.fields import nest_fields
from tinsmith.sizes import align

_LIST_ROWS = routine("list_rows", 100, RING, LOOP_HINTS)
_MOST_GATHERED_ROWS = 8
_SOURCE_BITS = 3
_LARGEST_OFFSET = 2**28 - 1
"""A row's place is one int32: its offset, and below that the number of its source."""


def _register(use: Use) -> None:
    layers = (ops.Convolution, ops.AveragePool2D, ops.MaxPool2D)

    @offers(*layers, on=EVERY_CORE, use=use, reads="ring")
    def offer_by_list(site: Site, _: ops.Convolution | ops.Pool) -> list[Kernel]:
        return _build(site, use)


for _use in get_args(Use):
    _register(_use)


def _build(site: Site, use: Use) -> list[Kernel]:
    source, node = site.ring_input, _turn_time_down(site)
    assert source
    if node is None or source.ring.memory.nbytes > _LARGEST_OFFSET:
        return []
    rows, listed = _choose_rows(node)
    places = [_locate(source, row, node.input.shape[1]) for row in rows.tolist()]
    fields: dict[str, Field] = {
        "rows.places": site.constant("row_places", np.array(places, np.int32)),
        "rows.count": len(rows),
        "rows.ring_rows": source.ring.rows,
        "rows.row_bytes": source.ring.row_bytes,
    }
    if rows.min() < 0 or rows.max() >= node.input.shape[1]:
        zero = 0 if node.input.dtype.kind == "f" else node.input.zero_point
        padding = np.full(source.row_size, zero, node.input.dtype)
        fields["padding"] = site.constant("zero_row", padding)
    inner = Site(listed, site.index, site.residual, lists_rows=True)
    kernels = candidates(inner, site.processor, use)
    if _is_long_line(site):
        kernels = tuple(k for k in kernels if k.scratch_bytes < listed.input.nbytes)
    return [_wrap(site, kernel, fields, len(rows)) for kernel in kernels]


def _is_long_line(site: Site) -> bool:
    """Gathering its taps would put the whole window in the arena, which `by_runs` does not need."""
    operator = site.node.operator
    line = isinstance(operator, ops.Conv2D) and RingLine.of(site, operator)
    return bool(line and line.is_one_block and line.taps > _MOST_GATHERED_ROWS)


def _turn_time_down(site: Site) -> Node | None:
    """The same layer, with the window's rows as the rows of its image."""
    node, side = site.node, find_time_axis(site)
    if side == 0:
        return node
    # With a height of 1, the two sides trade places without moving a value.
    return swap_sides(node) if side == node.output.shape[1] == 1 else None


def _choose_rows(node: Node) -> tuple[Array, Node]:
    """The input's rows to list, which for padding lie outside it, and the layer on those."""
    operator, (_, height, *row_shape) = node.operator, node.input.shape
    if isinstance(operator, ops.Pool):
        return np.arange(height), node
    assert isinstance(operator, ops.Convolution)
    window, outputs = operator.window(node.inputs), node.output.shape[1]
    taps, stride = window.size[0], window.stride[0]
    read = np.add.outer(np.arange(outputs) * stride, np.arange(taps) * window.dilation[0])
    if window.extent[0] == taps >= stride:
        rows = np.arange(read.max() + 1)
    else:
        rows, stride = read.ravel(), taps
    listed = replace(
        operator,
        stride=(stride, window.stride[1]),
        dilation=(1, window.dilation[1]),
        padding=(0, 0, *window.padding[2:]),
    )
    image = replace(node.input, shape=(1, len(rows), *row_shape))
    layer = replace(node, operator=listed, inputs=(image, *node.inputs[1:]))
    return rows - window.padding[0], layer


def _locate(source: RingInput, row: int, height: int) -> int:
    """As templates/list_rows.c takes it. The sources are the ring, frames, edges and padding."""
    size, ring = source.row_size * source.frames.dtype.itemsize, source.ring
    before, after = (edge.nbytes // size if edge else 0 for edge in (source.before, source.after))
    at = source.first_row + (row - before) * source.row_step
    if not 0 <= row < height:
        number, offset = 2 + len(source.edges), 0
    elif row < before:
        number, offset = 2, row * size
    elif row >= height - after:
        number, offset = 1 + len(source.edges), (row - height + after) * size
    else:
        number = int(not 0 <= at < ring.rows)
        offset = (at - number * ring.find_first_frame(source.frames)) * ring.row_bytes
        offset += source.first_byte
    return offset << _SOURCE_BITS | number


def _wrap(site: Site, kernel: Kernel, listing: dict[str, Field], count: int) -> Kernel:
    assert site.ring_input
    edges = [f"edge{number}" for number in range(len(site.ring_input.edges))]
    list_offset, pads = align(kernel.scratch_bytes, 4), "padding" in listing
    invocations = []
    for call in kernel.invocations:
        fields = {**nest_fields("inner", dict(call.fields)), "output_rows": kernel.rows.count}
        # A sweep that applies the activation has no input.
        if lists := bool(call.inputs):
            fields |= {**listing, "rows.scratch_offset": list_offset}
        ending = ["on_ring", *edges, *["padded"] * pads] if lists else ["of_whole"]
        code = routine(
            "_".join([call.routine.name, *ending]),
            20 + 40 * lists,
            *(call.routine, *[_LIST_ROWS] * lists),
            template="by_list",
            inner=call.routine.name,
            value=site.last.node.output.dtype,
            edges=edges if lists else None,
            pads=pads,
            adds=len(call.inputs) > 1,
        )
        invocations.append(Invocation(code, fields, tuple(range(len(site.operands) * lists))))
    listing_cycles = (40 + 12 * count) * site.processor.core.cycles_per_instruction
    cost = kernel.whole_cycles + listing_cycles * sum(bool(call.inputs) for call in invocations)
    return Kernel(
        tuple(invocations),
        lambda _: cost,
        scratch_bytes=list_offset + count_list_bytes(count),
        has_nibbles=kernel.has_nibbles,
        has_wide_sums=kernel.has_wide_sums,
    )
