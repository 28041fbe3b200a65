"""Matrix products: a dense layer if the second matrix is known, or else repacked while running."""

import math
from dataclasses import replace

import numpy as np

from tinsmith.ir import Node, Tensor, ops
from tinsmith.ir.ops.fixed_point import Rescale
from tinsmith.lowering.kernels.interface import (
    Field,
    Invocation,
    Kernel,
    MatrixView,
    RoutinesBeside,
    Site,
)
from tinsmith.lowering.kernels.plain.rings.taps import (
    LIST_TAPS,
    TAP_ROWS,
    count_list_bytes,
    estimate_list_cycles,
    tap_fields,
)
from tinsmith.lowering.kernels.plain.weighted.any_type import (
    pair_matrix_starts,
    view_second_matrices,
)
from tinsmith.lowering.kernels.plain.weighted.matrix import EVERY_CORE, Matrix, choose_blocks
from tinsmith.lowering.kernels.plain.weighted.scaling import TileScaling
from tinsmith.lowering.kernels.registry import BLOCK_OR_RING, candidates, offers
from tinsmith.lowering.kernels.support.basics import RING
from tinsmith.lowering.kernels.support.fields import nest_fields
from tinsmith.lowering.targets.cores import Core
from tinsmith.sizes import align

routine = RoutinesBeside(__name__)
_PACKED_BYTES = (256, 1024, 4096)
"""Room for packed columns. With more, the first matrix is read fewer times."""
DEEPEST = 4096


def _is_dense(node: Node) -> bool:
    assert isinstance(node.operator, ops.BatchMatMul)
    y = node.inputs[1]
    is_one_matrix = y.is_constant and math.prod(y.shape[:-2]) == 1
    return is_one_matrix and not node.operator.adjoint_x and y.dtype != np.int16


def has_computed_matrices(node: Node) -> bool:
    """All of a node's kernels must take the same operands, and the others keep a constant."""
    return node.input.dtype == node.inputs[1].dtype and not node.inputs[1].is_constant


@offers(ops.BatchMatMul, on=EVERY_CORE, when=_is_dense)
def offer_as_dense(site: Site, operator: ops.BatchMatMul) -> tuple[Kernel, ...]:
    node = site.node
    x, y = node.inputs
    matrix = y.values.reshape(y.shape[-2:])
    filters = np.ascontiguousarray(matrix if operator.adjoint_y else matrix.T)
    scales = y.quantization
    if scales and len(scales.scales) > 1:
        scales = replace(scales, axis=0)
    bias = np.zeros(len(filters), {"int8": "i4", "int16": "i8"}.get(x.dtype.name, "f4"))
    inputs = (x, Tensor.constant(y.name, filters, scales), Tensor.constant("bias", bias))
    dense = replace(node, operator=ops.FullyConnected(keep_dimensions=True), inputs=inputs)
    return candidates(replace(site, node=dense), site.processor)


@offers(
    ops.BatchMatMul,
    types=("int8", "float32"),
    on=EVERY_CORE,
    when=has_computed_matrices,
    reads=BLOCK_OR_RING,
)
@offers(
    ops.BatchMatMul,
    types=("int16",),
    on=EVERY_CORE,
    when=has_computed_matrices,
    use="lavish",
    reads=BLOCK_OR_RING,
)
def offer_repacking(site: Site, operator: ops.BatchMatMul) -> list[Kernel]:
    node, core = site.node, site.processor.core
    (x, y), (rows, depth, columns) = node.inputs, operator.sizes(node.inputs)
    if depth > DEEPEST or view_second_matrices(site, operator).table is not None:
        return []
    pixels = min(rows, 2)
    blocks = choose_blocks(core, x.dtype, np.empty((0, depth), y.dtype), pixels, is_known=False)
    # The kernel works out the real biases, which allow for the first matrix's zero point.
    matrix = Matrix(blocks, find_scaling(node, operator, core, x.zero_point), pixels, y.zero_point)
    fitting = (size // (blocks.filter_bytes * blocks.filters) for size in _PACKED_BYTES)
    widths = {min(max(n, 1) * blocks.filters, align(columns, blocks.filters)) for n in fitting}
    return [_build_repacking(site, operator, matrix, width) for width in sorted(widths)]


def find_scaling(node: Node, operator: ops.BatchMatMul, core: Core, bias: int) -> TileScaling:
    if node.input.dtype.kind == "f":
        return TileScaling.of_floats(core, node.inputs[1], None, ops.Activation.NONE)
    rescale = Rescale.by(operator.factor(node))
    if not operator.sums_in_64_bits(node):
        return TileScaling.of_integers(core, node.output, np.array([bias]), rescale)
    scaling = TileScaling.of_integers(core, node.output, np.zeros(1), rescale, "wide", reach=2**62)
    return replace(scaling, has_long_sums=True)


def find_ring_axis(site: Site, view: MatrixView) -> str | None:
    """The axis of the second matrices that runs along a ring's rows."""
    return None if not site.ring_input else "depth" if view.column_step else "columns"


def describe_ring(site: Site, count: int) -> dict[str, Field]:
    source = site.ring_input
    return tap_fields(source, source.first_row, source.row_step, count) if source else {}


def _build_repacking(site: Site, operator: ops.BatchMatMul, matrix: Matrix, width: int) -> Kernel:
    """It packs `width` columns of the second matrix at a time."""
    node, blocks, core = site.node, matrix.blocks, site.processor.core
    x, (rows, depth, columns) = node.input, operator.sizes(node.inputs)
    view = view_second_matrices(site, operator)
    starts, ring_axis = pair_matrix_starts(node, view), find_ring_axis(site, view)
    copies = operator.adjoint_x or blocks.column != x.dtype or blocks.column_depth != depth
    is_biased = matrix.scaling.bias is not None
    inner = matrix.fields(site, None, columns, matrix.list_used(rows))
    inner.pop("scaling.bias", None)
    fields: dict[str, Field] = {
        **nest_fields("matrix", inner),
        "starts": site.constant("starts", starts),
        "count": len(starts),
        "rows": rows,
        "width": width,
        "row_step": 1 if operator.adjoint_x else depth,
        "value_step": rows if operator.adjoint_x else 1,
        "column_step": view.column_step,
        "weight_step": view.depth_step,
        "zero_point": x.zero_point,
        **describe_ring(site, depth if ring_axis == "depth" else columns),
    }
    traits = {"copies": copies, "is_biased": is_biased, "is_contiguous": view.depth_step == 1}
    is_quick = view.depth_step == 1 and core.simd == "helium" and x.dtype == np.int8
    name = f"repack_{blocks.name(matrix.pixels)}_for_{matrix.routine.name}"
    name += "_" + "".join(str(int(holds)) for holds in traits.values())
    code = routine(
        f"{name}_{ring_axis}_on_ring" if ring_axis else name,
        500,
        matrix.routine,
        *{"depth": [LIST_TAPS], "columns": [RING, TAP_ROWS]}.get(ring_axis or "", []),
        template="repacking",
        ring_axis=ring_axis,
        matrix=matrix,
        blocks=blocks,
        value=x.dtype,
        is_quick=is_quick,
        **traits,
    )
    packing = columns * (25 + 3 * (ring_axis == "columns") + depth * (0.4 if is_quick else 4))
    widths = [min(width, columns - first) for first in range(0, columns, width)]
    copying = len(widths) * rows * (12 + copies * 4 * depth)
    cost = core.cycles_per_instruction * (packing + copying)
    cost += sum(widths.count(n) * matrix.cycles(n, rows) for n in set(widths))
    scratch_bytes = width * (blocks.filter_bytes + 4 * is_biased)
    scratch_bytes += copies * matrix.pixels * blocks.column_bytes
    total = 60 + len(starts) * cost
    if ring_axis == "depth":
        fields["list_offset"] = align(scratch_bytes, 4)
        scratch_bytes = align(scratch_bytes, 4) + count_list_bytes(depth)
        total += estimate_list_cycles(depth, core)
    invocation = Invocation(code, fields, tuple(range(len(site.operands))))
    return Kernel((invocation,), lambda _: total, scratch_bytes=scratch_bytes)
