"""Convolutions and dense layers as a matrix times patches of the input.

It takes a little scratch, and leaves an inner loop without edges or zero points.
"""

import numpy as np

from tinsmith.ir import Node, ops
from tinsmith.lowering.kernels.exact_forms import has_plain_filters
from tinsmith.lowering.kernels.helium.routines import COPY_RUNS, FILL
from tinsmith.lowering.kernels.interface import Field, Invocation, Kernel, RoutinesBeside, Site
from tinsmith.lowering.kernels.plain.weighted.forms import has_other_constant_filters
from tinsmith.lowering.kernels.plain.weighted.matrix import (
    EVERY_CORE,
    LayerFilters,
    Matrix,
    choose_blocks,
)
from tinsmith.lowering.kernels.registry import BLOCK_OR_LIST, offers
from tinsmith.lowering.kernels.support.basics import WINDOW
from tinsmith.lowering.kernels.support.fields import as_convolution, nest_fields

routine = RoutinesBeside(__name__)
_DEEPEST = 4096
"""Of a patch that is gathered, so that the scratch stays small."""
_LAYERS = (ops.Convolution, ops.FullyConnected)

MODEST_SCRATCH_BYTES = 2048


@offers(*_LAYERS, on=EVERY_CORE, when=has_other_constant_filters, reads=BLOCK_OR_LIST)
def offer_modest_patches(site: Site, operator: ops.Weighted) -> list[Kernel]:
    return [k for k in offer_patches(site, operator) if k.scratch_bytes <= MODEST_SCRATCH_BYTES]


@offers(*_LAYERS, on=EVERY_CORE, when=has_other_constant_filters, use="lavish", reads=BLOCK_OR_LIST)
def offer_deep_patches(site: Site, operator: ops.Weighted) -> list[Kernel]:
    """Their scratch can be a large share of a small arena."""
    return [k for k in offer_patches(site, operator) if k.scratch_bytes > MODEST_SCRATCH_BYTES]


# The int8 kernels pack the scales among the weights, and those may differ between layers.
@offers(
    *_LAYERS,
    on=("desktop", "dsp", "helium"),
    when=has_plain_filters,
    use="shared_weights",
    reads=BLOCK_OR_LIST,
)
@offers(
    *_LAYERS,
    on=EVERY_CORE,
    when=has_other_constant_filters,
    use="shared_weights",
    reads=BLOCK_OR_LIST,
)
def offer_patches(site: Site, operator: ops.Weighted) -> list[Kernel]:
    node, core = site.node, site.processor.core
    is_grouped = not isinstance(operator, ops.FullyConnected) and node.input.channels > (
        1 if isinstance(operator, ops.DepthwiseConv2D) else node.inputs[1].channels
    )
    if is_grouped or (filters := LayerFilters.of(node, core)) is None:
        return []
    rows, width, _, _ = as_convolution(node)
    pixels = min(rows.count * width, 2)
    blocks = choose_blocks(
        core, filters.value, filters.weights, pixels, is_known=not site.is_general
    )
    matrix = Matrix(blocks, filters.scaling, pixels, filters.weight_zero_point)
    if blocks.sum == np.int64 or (blocks.depth > _DEEPEST and _gathers(node, matrix)):
        return []
    return [_build_kernel(site, filters, matrix)]


def _gathers(node: Node, matrix: Matrix) -> bool:
    """If not, the columns are read where they lie."""
    operator, blocks = node.operator, matrix.blocks
    is_one_tap = not isinstance(operator, ops.Convolution) or (
        node.inputs[1].shape[1:3] == (1, 1) and not any(operator.padding)
    )
    return not (
        is_one_tap and blocks.column == node.input.dtype and blocks.column_depth == blocks.depth
    )


def _build_kernel(site: Site, filters: LayerFilters, matrix: Matrix) -> Kernel:
    node, core, blocks = site.node, site.processor.core, matrix.blocks
    is_dense, gathers = isinstance(node.operator, ops.FullyConnected), _gathers(node, matrix)
    rows, width, images, geometry = as_convolution(node)
    copies_vectors = gathers and core.simd == "helium" and blocks.column == node.input.dtype
    code = routine(
        f"{'patches' if gathers else 'pixels'}_for_{matrix.routine.name}",
        200 + 300 * gathers,
        *(matrix.routine, WINDOW, *[COPY_RUNS, FILL] * copies_vectors),
        template="patches",
        matrix=matrix.routine.name,
        value=node.input.dtype,
        column=blocks.column,
        pixels=matrix.pixels,
        gathers=gathers,
        copies_vectors=copies_vectors,
    )
    count = len(filters.weights)
    used = matrix.list_used(width)
    fields: dict[str, Field] = {
        **nest_fields("matrix", matrix.fields(site, filters.weights, count, used)),
        **geometry,
        "channels": blocks.depth if is_dense else node.input.channels,
    }
    pixel_cost = 15.0
    if gathers:
        fields |= {"depth": blocks.column_bytes // blocks.column.itemsize}
        fields |= {"padding": filters.padding}
        each_value = blocks.column.itemsize / 4 if copies_vectors else 3
        runs = 1 if is_dense else node.inputs[1].shape[1]
        pixel_cost += (
            90
            + (30 if copies_vectors and site.lists_rows else 16) * runs
            + each_value * blocks.depth
        )
    pixel_cost *= core.cycles_per_instruction

    def cycles(band: int) -> float:
        pixels = band * width
        stalls = site.processor.stall_cycles(filters.weights.nbytes, matrix.count_passes(pixels))
        return 50 + pixels * pixel_cost + matrix.cycles(count, pixels) + stalls

    scratch_bytes = gathers * matrix.pixels * blocks.column_bytes
    return Kernel((Invocation(site.adapt(code), fields),), cycles, rows, scratch_bytes, images)
