"""Convolutions that first copy their windows, padding included, into contiguous patches.

The copy is made of cells. A cell has, for each row of the window, one run of neighbouring bytes.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from tinsmith.ir import ops
from tinsmith.lowering.kernels.exact_forms import Filters, has_plain_arithmetic
from tinsmith.lowering.kernels.helium.dense import direct_convolution
from tinsmith.lowering.kernels.helium.filter_groups import (
    Ending,
    complete_general,
    group_members,
    pack_groups,
)
from tinsmith.lowering.kernels.helium.products import (
    PatchProduct,
    can_add,
    list_packings,
    weight_vectors,
)
from tinsmith.lowering.kernels.helium.routines import (
    BASICS,
    COPY_RUNS,
    FILL,
    VECTOR_BYTES,
    ceiling,
    chunk_starts,
    driver,
    increments,
    specialise,
)
from tinsmith.lowering.kernels.interface import Field, Kernel, Site, add_skip
from tinsmith.lowering.kernels.registry import BLOCK_OR_LIST, offers
from tinsmith.lowering.kernels.support.basics import WINDOW
from tinsmith.lowering.kernels.support.fields import window_fields
from tinsmith.lowering.program.code import Constant

_SCRATCH_BUDGETS = (256, 640, 2048)
_PARAMETER_BYTES = 112
"""The driver reads them from flash about three times for each part of a row."""
_LONGEST_RUN = 4096
"""The copy of a run is written out, and must stay within the reach of a loop's branch."""
_WORTHWHILE_GAIN = 0.98
"""More scratch is offered only if it brings the cycles down to this share."""


@dataclass(frozen=True)
class _Layout:
    run_columns: int
    cell_stride: int
    """In input columns."""
    cells_per_patch: int = 1
    cells_per_pixel: int = 1
    pieces: int = 1
    """A cell is copied in this many parts, one for each column of a window with gaps."""


@offers(ops.Convolution, on="helium", when=has_plain_arithmetic, reads=BLOCK_OR_LIST)
@offers(ops.Conv2D, on="helium", when=has_plain_arithmetic, use="fused_add", reads=BLOCK_OR_LIST)
def offer_convolution(site: Site, operator: ops.Convolution) -> list[Kernel]:
    node = site.node
    if isinstance(operator, ops.DepthwiseConv2D) and node.input.channels > 1:
        return []
    filters = Filters.of(node)
    groups = operator.groups(node) if isinstance(operator, ops.Conv2D) else 1
    if site.residual and not can_add(filters, node.output.channels // groups, site.residual):
        return []
    if direct := direct_convolution(site, operator, filters):
        # From a list, such windows would be copied only to join their rows.
        return [] if site.lists_rows else direct
    return [
        kernel
        for has_nibbles in list_packings(filters)
        for kernel in _gathering(site, operator, filters, has_nibbles)
    ]


def _gathering(
    site: Site, operator: ops.Convolution, filters: Filters, has_nibbles: bool
) -> list[Kernel]:
    """From the least scratch to the fewest cycles."""
    layouts = _layouts(site, operator, filters)
    plans = [_Plan(site, operator, filters, layout, has_nibbles) for layout in layouts]
    plans = [plan for plan in plans if plan.run_bytes <= _LONGEST_RUN]
    kernels = [
        plan.kernel(product, budget)
        for plan in plans
        for product in plan.product.variants(site.processor)
        for budget in _SCRATCH_BUDGETS
    ]
    rows = site.node.output.shape[1]
    kept: list[Kernel] = []
    for kernel in sorted(kernels, key=lambda k: (k.scratch_bytes, k.cycles(rows))):
        if not kept or kernel.cycles(rows) < _WORTHWHILE_GAIN * kept[-1].cycles(rows):
            kept.append(kernel)
    return complete_general(kept, site)


def _layouts(site: Site, operator: ops.Convolution, filters: Filters) -> Iterator[_Layout]:
    window = operator.window(site.node.inputs)
    (height, taps), stride = window.size, window.stride[1]
    is_grouped = filters.weights.shape[1] < height * taps * site.node.input.channels
    has_gaps = window.extent[1] > taps
    yield _Layout(1, stride, pieces=taps) if is_grouped or has_gaps else _Layout(taps, stride)
    if not has_gaps and stride < taps:
        # With a cell for each input column, neighbouring patches share most of their bytes.
        yield _Layout(1, 1, cells_per_patch=taps, cells_per_pixel=stride)


class _Plan:
    def __init__(
        self,
        site: Site,
        operator: ops.Convolution,
        filters: Filters,
        layout: _Layout,
        has_nibbles: bool,
    ):
        self._site, self._node, self._layout = site, site.node, layout
        self._window = operator.window(site.node.inputs)
        height, taps = self._window.size
        count, self._depth = map(int, filters.weights.shape)
        self._column_bytes = self._depth // (height * taps)
        self._parts = site.node.input.channels // self._column_bytes
        self.run_bytes = layout.run_columns * self._column_bytes
        self._cell_bytes = layout.pieces * height * self.run_bytes
        self.product = PatchProduct(
            max(self._depth, VECTOR_BYTES),
            layout.cells_per_pixel * self._cell_bytes,
            count // self._parts,
            count,
            Ending.of(filters, count // self._parts, is_general=site.is_general),
            takes_odd_counts=site.node.output.shape[2] % 2 == 1,
            residual=site.residual,
            has_nibbles=has_nibbles,
        )
        self._groups = self._pack(site, filters)
        starts = chunk_starts(self.run_bytes)
        self._source_moves = increments(starts, layout.cell_stride * site.node.input.channels)
        self._target_moves = increments(starts, self._cell_bytes)

    def kernel(self, product: PatchProduct, scratch_budget: int) -> Kernel:
        node, layout = self._node, self._layout
        _, height, width, _ = node.output.shape
        most = width if layout.cells_per_patch > 1 else width * height
        fitting = max((scratch_budget - product.depth) // product.patch_step + 1, 2) // 2 * 2
        # Tiles of even sizes, that are whole rows or equal parts of one.
        if fitting >= most:
            tile = most
        elif fitting >= 2 * width or (fitting >= width and width % 2 == 0):
            tile = fitting - fitting % (width * (1 + width % 2))
        else:
            tile = 2 * ceiling(width, 2 * ceiling(width, fitting))
        copy_cells = specialise(
            "copy_cells",
            40 + 8 * len(self._source_moves),
            COPY_RUNS,
            run_bytes=self.run_bytes,
            source_moves=self._source_moves,
            target_moves=self._target_moves,
            row_step=self._window.dilation[0] * node.input.shape[2] * node.input.channels,
        )
        fields: dict[str, Field] = {
            **window_fields(node),
            **product.driver_fields,
            "copy_cells": self._site.adapt(copy_cells),
            "groups": self._groups,
            "input_channels": node.input.channels,
            "output_channels": node.output.channels,
            "zero_point": node.input.zero_point,
            "parts": self._parts,
            "part_bytes": product.groups * product.group_bytes,
            "column_bytes": self._column_bytes,
            "cell_bytes": self._cell_bytes,
            **vars(layout),
            "tile_pixels": tile,
            "has_whole_rows": int(tile % width == 0),
        }
        adds = product.residual is not None
        code = driver(
            "convolution", 760, BASICS, WINDOW, FILL, COPY_RUNS, adds=adds, stages=product.is_staged
        )
        kernel = Kernel.sliding(
            node,
            self._site.adapt(code),
            fields,
            lambda rows: self._cycles(product, rows, tile),
            product.staged_bytes + (tile - 1) * product.patch_step + product.depth,
        )
        kernel = replace(kernel, has_nibbles=product.has_nibbles)
        return add_skip(kernel, self._site, product.writes_outputs_once)

    def _pack(self, site: Site, filters: Filters) -> Constant:
        weights = filters.weights
        by_column = self._layout.run_columns == 1
        if by_column:
            windows = weights.reshape(len(weights), *self._window.size, -1)
            weights = windows.swapaxes(1, 2).reshape(len(weights), -1)
        count = self.product.filters
        members = np.vstack([group_members(count) + part * count for part in range(self._parts)])
        vectors, has_nibbles = weight_vectors(weights, self.product.depth), self.product.has_nibbles
        role = f"{'nibbles' if has_nibbles else 'groups'}_by_{'column' if by_column else 'row'}"
        return site.constant(
            role, pack_groups(filters, self.product.ending, members, vectors, has_nibbles)
        )

    def _cycles(self, product: PatchProduct, rows: int, tile: int) -> float:
        layout, height = self._layout, self._window.size[0]
        width = self._node.output.shape[2]
        segments = ceiling(width, tile)
        spans, pixels = (rows, width) if layout.cells_per_patch > 1 else (1, rows * width)
        products = sum(
            calls * product.cycles(count) + product.stall_cycles(self._site.processor, count, calls)
            for count, calls in ((tile, spans * (pixels // tile)), (pixels % tile, spans))
            if count
        )

        cells = (width - segments) * layout.cells_per_pixel + segments * layout.cells_per_patch
        edges = min(sum(ceiling(p, layout.cell_stride) for p in self._window.padding[2:]), cells)
        # A load and a store take two cycles each, and hide what moves the pointers.
        run = 4 * len(self._source_moves)
        listed = height * self._site.lists_rows
        edge = 35 + self._cell_bytes / 8
        edge += (layout.run_columns > 1) * (25 + height * (run + 2) + 25 * listed)
        copying = (
            segments * (75 + 7 * height + 3 * listed)
            + (cells - edges) * height * run
            + edges * edge
        )
        per_row = 30 + 35 * segments + layout.pieces * copying
        per_row += self._site.processor.stall_cycles(_PARAMETER_BYTES, rows * 3 * segments) / rows
        return 30 + self._parts * (products + rows * per_row)
