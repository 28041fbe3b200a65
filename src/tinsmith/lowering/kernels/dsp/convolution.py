"""Convolutions and dense layers, as products of packed filters and widened columns of inputs."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np

from tinsmith.ir import Array, Node, ops
from tinsmith.lowering.kernels.dsp.batches import (
    ColumnBatch,
    batch_to_save_calls,
    list_batches_to_save_reads,
)
from tinsmith.lowering.kernels.dsp.common import COPY_RUN, add_activation
from tinsmith.lowering.kernels.dsp.nibbles import LOOP_QUADS, NibbleFilters, pack_nibbles
from tinsmith.lowering.kernels.dsp.product_block import PRODUCTS
from tinsmith.lowering.kernels.dsp.products import PackedFilters
from tinsmith.lowering.kernels.exact_forms import (
    Filters,
    has_plain_arithmetic,
    has_plain_filters,
    has_plain_filters_on_one_channel,
)
from tinsmith.lowering.kernels.interface import (
    Field,
    Invocation,
    Kernel,
    RoutinesBeside,
    Site,
    add_skip,
    sliding_rows,
)
from tinsmith.lowering.kernels.registry import BLOCK_OR_LIST, offers
from tinsmith.lowering.kernels.support.basics import WINDOW
from tinsmith.lowering.kernels.support.fields import inside_outputs, window_fields
from tinsmith.lowering.program.code import Constant, Routine
from tinsmith.sizes import align

routine = RoutinesBeside(__name__)
_MOST_GROUPS = 32
_SHARE_FOR_BATCHES = 64
"""Batches that only save calls take at most one part in this many of the layer's larger tensor."""
_Batching: TypeAlias = Callable[[Site, PackedFilters, int], Iterator[ColumnBatch]]
"""Lists the batches for a layer of that many pixels."""


@dataclass(frozen=True)
class PatchLayout:
    """A pixel's inputs as runs that are contiguous in memory, and their places in a column."""

    rows: int
    runs: int
    run_taps: int
    run_bytes: int

    @property
    def order(self) -> Array:
        """For each position of a column, the input that goes there."""
        inputs = np.arange(self.runs * self.run_bytes).reshape(self.runs, -1)
        in_words, rest = np.hsplit(inputs, [self.run_bytes // 4 * 4])
        return np.concatenate([in_words.reshape(-1, 4)[:, [0, 2, 1, 3]].ravel(), rest.ravel()])

    @property
    def unrolled_quads(self) -> int:
        quads = self.run_bytes // 4
        return quads if quads <= 12 else 8 if quads % 8 == 0 else 4

    @property
    def unrolls_runs(self) -> bool:
        return self.runs * self.run_instructions <= 100

    @property
    def unrolls_pixels(self) -> bool:
        return self.run_instructions <= 20

    @property
    def run_instructions(self) -> float:
        quads, rest = divmod(self.run_bytes, 4)
        return 5 * quads + 2 * rest + (4 * quads / self.unrolled_quads if quads > 12 else 0)

    @property
    def run_code_bytes(self) -> int:
        return 18 * self.unrolled_quads + 8 * (self.run_bytes % 4)

    def widening(self, lanes: int) -> Routine:
        name = f"widen_{self.runs}x{self.run_bytes}_of_{lanes}"
        return routine(name, 0, PRODUCTS, template="widen_run", layout=self, lanes=lanes)


def _saturates_to_int8(node: Node) -> bool:
    """A narrower activation is a sweep of its own, which cannot come before a fused ADD."""
    assert isinstance(node.operator, ops.Conv2D)
    return has_plain_arithmetic(node) and node.operator.activation.limits(node.output) == (
        -128,
        127,
    )


@offers(ops.Conv2D, ops.FullyConnected, on="dsp", when=has_plain_filters, reads=BLOCK_OR_LIST)
@offers(ops.Conv2D, on="dsp", when=_saturates_to_int8, use="fused_add", reads=BLOCK_OR_LIST)
@offers(ops.DepthwiseConv2D, on="dsp", when=has_plain_filters_on_one_channel, reads=BLOCK_OR_LIST)
def offer_products(site: Site, operator: ops.Weighted) -> list[Kernel]:
    """Also a depthwise convolution of one input channel, which is the same thing."""
    return _build(site, operator, _list_small_batches)


@offers(ops.FullyConnected, on="dsp", when=has_plain_filters, use="lavish")
@offers(ops.Conv2D, on="dsp", when=has_plain_filters, use="lavish", reads=BLOCK_OR_LIST)
def offer_fewer_reads(site: Site, operator: ops.Weighted) -> list[Kernel]:
    return _build(site, operator, _list_large_batches) if site.processor.wait_states else []


def _build(site: Site, operator: ops.Weighted, batching: _Batching) -> list[Kernel]:
    node = site.node
    if not isinstance(operator, ops.Convolution):
        return _pointwise(site, node.output.size // node.output.channels, 1, batching)
    window = operator.window(node.inputs)
    if (
        window.size == window.stride == (1, 1)
        and _count_groups(node) == 1
        and not any(window.padding)
        and not site.lists_rows
    ):
        images, rows, row_pixels, _ = node.output.shape
        return _pointwise(site, images * rows, row_pixels, batching)
    return _convolve(site, batching)


def _count_groups(node: Node) -> int:
    return node.operator.groups(node) if isinstance(node.operator, ops.Conv2D) else 1


def _convolve(site: Site, batching: _Batching) -> list[Kernel]:
    node, groups = site.node, _count_groups(site.node)
    assert isinstance(node.operator, ops.Convolution)
    window = node.operator.window(node.inputs)
    (height, width), depth = window.size, node.input.channels // groups
    if groups > _MOST_GROUPS:
        return []
    run_taps = width if groups == 1 and window.dilation[1] == 1 else 1
    layout = PatchLayout(height, height * width // run_taps, run_taps, run_taps * depth)
    return [
        _complete(_sliding(site, layout, batch, constants), site, packed)
        for packed, constants in _pack(site, layout, groups)
        for batch in batching(site, packed, node.output.shape[1] * node.output.shape[2])
    ]


def _pack(
    site: Site, layout: PatchLayout, groups: int
) -> Iterator[tuple[PackedFilters, list[Constant]]]:
    """Each way to pack the filters, with the records of every group."""
    filters, add = Filters.of(site.node), site.residual.form if site.residual else None

    def name(role: str, packed: Sequence[PackedFilters]) -> list[Constant]:
        return [site.constant(f"{role}{i or ''}", each.stored) for i, each in enumerate(packed)]

    is_wide = site.index in site.processor.wide_nodes
    for pairs in (2, 1):
        if packed := PackedFilters.of(
            filters, layout.order, groups, add, pairs, site.is_general, is_wide
        ):
            yield packed[0], name("fours" if packed[0].pairs == 2 else "pairs", packed)
        if not packed or packed[0].is_wide:
            break
    if filters.is_narrow and (narrow := pack_nibbles(filters, layout.order, groups, add)):
        constants = name("nibbles", narrow)
        for quads in LOOP_QUADS if narrow[0].quads >= min(LOOP_QUADS) else LOOP_QUADS[:1]:
            yield replace(narrow[0], most_loop_quads=quads), constants


def _list_small_batches(site: Site, packed: PackedFilters, pixels: int) -> Iterator[ColumnBatch]:
    """Fewer lanes are slower, but need less scratch and may divide a band better."""
    spare_bytes = max(site.node.input.nbytes, site.node.output.nbytes) // _SHARE_FOR_BATCHES
    is_only_for_three = packed.most_lanes == 3 and packed.count > 2
    for lanes in range(min(packed.most_lanes, pixels), 2 if is_only_for_three else 0, -1):
        single = ColumnBatch(packed, site.processor, lanes)
        yield batch_to_save_calls(single, pixels, spare_bytes) if lanes > 1 else single


def _list_large_batches(site: Site, packed: PackedFilters, pixels: int) -> Iterator[ColumnBatch]:
    # With nibbles, each call would sum the columns anew.
    if not isinstance(packed, NibbleFilters):
        single = ColumnBatch(packed, site.processor, min(packed.most_lanes, pixels))
        yield from list_batches_to_save_reads(single, pixels)


def _complete(kernel: Kernel, site: Site, packed: PackedFilters) -> Kernel:
    kernel = replace(
        kernel, has_nibbles=isinstance(packed, NibbleFilters), has_wide_sums=packed.is_wide
    )
    return add_activation(add_skip(kernel, site), site.last)


def _pointwise(site: Site, row_count: int, row_pixels: int, batching: _Batching) -> list[Kernel]:
    layout = PatchLayout(1, 1, 1, site.node.inputs[1].size // site.node.output.channels)
    kernels = []
    for packed, (records,) in _pack(site, layout, 1):
        for batch in batching(site, packed, row_count * row_pixels):
            kernel = _widening(site, layout, batch, records, row_count, row_pixels)
            kernels.append(_complete(kernel, site, packed))
        if layout.run_bytes % 4 == 0 and packed.most_lanes == 2 and batching is _list_small_batches:
            kernel = _direct(site, packed, records, row_count, row_pixels)
            kernels.append(_complete(kernel, site, packed))
    return kernels


def _widening(
    site: Site,
    layout: PatchLayout,
    batch: ColumnBatch,
    records: Constant,
    row_count: int,
    width: int,
) -> Kernel:
    widen, multiply = layout.widening(batch.lanes), batch.routine()
    code = routine(
        f"pointwise_{layout.run_bytes}_{multiply.name}",
        80 + layout.run_code_bytes * (1 + batch.lanes * layout.unrolls_pixels),
        *(widen, multiply),
        template="pointwise",
        adds=site.residual is not None,
        layout=layout,
        lanes=batch.lanes,
        widen=widen.name,
        multiply=multiply.name,
    )
    fields = {**_batch_fields(site.node, batch, records, width), "row_pixels": width}
    rate = site.processor.core.cycles_per_instruction
    per_pixel = _widening_cycles(site, layout) + (2 if layout.unrolls_pixels else 6) * rate
    return Kernel.by_rows(
        row_count,
        code,
        fields,
        lambda rows: 30 * rate + rows * width * per_pixel + batch.cycles(rows * width),
        batch.scratch_bytes,
    )


def _direct(
    site: Site, packed: PackedFilters, records: Constant, row_count: int, row_pixels: int
) -> Kernel:
    block = packed.block(site.processor, 1, 1, is_direct=True)
    multiply = block.routine()
    name = f"{multiply.name}_rows"
    code = routine(
        name, 24, multiply, template="dense_direct", multiply=multiply.name, adds=bool(packed.add)
    )
    fields = {**packed.fields(records, block, site.node.output.channels), "row_pixels": row_pixels}
    per_call, per_row = 12 + block.call_cycles(), row_pixels * packed.cycles(block)
    stall_cycles, size = site.processor.stall_cycles, packed.records.nbytes
    return Kernel.by_rows(
        row_count,
        code,
        fields,
        lambda rows: per_call + rows * per_row + stall_cycles(size, rows * row_pixels),
    )


def _sliding(site: Site, layout: PatchLayout, batch: ColumnBatch, groups: list[Constant]) -> Kernel:
    node = site.node
    assert isinstance(node.operator, ops.Convolution)
    window = node.operator.window(node.inputs)
    images, height, width, _ = node.output.shape
    inside_rows, inside_columns = inside_outputs(node)
    is_padded = any(window.padding)
    widen, multiply = layout.widening(batch.lanes), batch.routine()
    copies = (layout.runs if layout.unrolls_runs else 1) + is_padded
    code = routine(
        f"convolution_{layout.rows}x{window.size[1]}_in_runs_of_{layout.run_taps}"
        f"x{layout.run_bytes // layout.run_taps}{'_padded' * is_padded}_{multiply.name}",
        240 + 520 * is_padded + copies * layout.run_code_bytes,
        *(widen, multiply, WINDOW, COPY_RUN),
        template="convolution",
        adds=site.residual is not None,
        layout=layout,
        lanes=batch.lanes,
        widen=widen.name,
        multiply=multiply.name,
        is_padded=is_padded,
    )
    scratch_bytes = batch.scratch_bytes + is_padded * align(layout.run_bytes, 4)
    invocations = []
    for group, records in enumerate(groups):
        fields = {
            **_batch_fields(node, batch, records, width),
            **window_fields(node),
            "input_channels": node.input.channels,
            "input_zero_point": node.input.zero_point,
            "first_inside": inside_columns.start,
            "end_inside": inside_columns.stop,
            "input_offset": group * node.input.channels // len(groups),
            "output_offset": group * batch.packed.count,
        }
        if is_padded:
            fields["run_offset"] = batch.scratch_bytes
        invocations.append(Invocation(site.adapt(code), fields))

    rate = site.processor.core.cycles_per_instruction
    edge_share = 1 - len(inside_rows) * len(inside_columns) / (height * width)
    around = 20 + layout.runs * (1 if layout.unrolls_runs else 5) + layout.rows * site.lists_rows
    around_edge = 60 + layout.runs * (25 + layout.run_bytes / 3)
    per_pixel = _widening_cycles(site, layout) + (around + edge_share * around_edge) * rate
    per_row = 40 * rate + width * per_pixel

    def cycles(rows: int) -> float:
        return len(groups) * (50 * rate + rows * per_row + batch.cycles(rows * width))

    return Kernel(tuple(invocations), cycles, sliding_rows(node), scratch_bytes, images)


def _widening_cycles(site: Site, layout: PatchLayout) -> float:
    """For one pixel. Most of the instructions are stores and extensions, which take one cycle."""
    rate = site.processor.core.cycles_per_instruction
    return layout.runs * layout.run_instructions * 0.85 * rate


def _batch_fields(
    node: Node, batch: ColumnBatch, records: Constant, row_pixels: int
) -> dict[str, Field]:
    """With a routine for each remainder that a band of rows can leave."""
    all_pixels = node.output.size // node.output.channels
    bands = range(row_pixels, all_pixels + 1, row_pixels)[: batch.lanes]
    return batch.fields(records, node.output.channels, {each % batch.lanes for each in bands})
