"""Matrix products that read their second matrices where they lie.

A step of attention has one row of queries. Each key and value is then used once, so repacking them
would take longer than the product.
"""

from typing import Any

import numpy as np

from tinsmith.ir import ops
from tinsmith.lowering.kernels.helium.blocks import FLOAT_BASICS
from tinsmith.lowering.kernels.helium.routines import BASICS
from tinsmith.lowering.kernels.interface import Field, Invocation, Kernel, RoutinesBeside, Site
from tinsmith.lowering.kernels.plain.rings.taps import TAP_ROWS
from tinsmith.lowering.kernels.plain.weighted.any_type import (
    pair_matrix_starts,
    view_second_matrices,
)
from tinsmith.lowering.kernels.plain.weighted.batch_matmul import (
    DEEPEST,
    describe_ring,
    find_scaling,
    has_computed_matrices,
)
from tinsmith.lowering.kernels.plain.weighted.matrix import EVERY_CORE
from tinsmith.lowering.kernels.registry import BLOCK_OR_RING, offers
from tinsmith.lowering.kernels.support.basics import RING
from tinsmith.lowering.kernels.support.blocks import TILE
from tinsmith.lowering.kernels.support.fields import nest_fields
from tinsmith.lowering.targets.cores import Core

routine = RoutinesBeside(__name__)
_FEW_ROWS = 4
_LANES = 4
"""The columns whose sums are kept in registers."""
_HELIUM_LANES = (4, 8, 16)


@offers(ops.BatchMatMul, on=EVERY_CORE, when=has_computed_matrices, reads=BLOCK_OR_RING)
def offer_in_place(site: Site, operator: ops.BatchMatMul) -> list[Kernel]:
    """The values of a column lie together, as with keys, or those of a row, as with values."""
    node, core, view = site.node, site.processor.core, view_second_matrices(site, operator)
    (x, y), (rows, depth, columns) = node.inputs, operator.sizes(node.inputs)
    ring, is_along = site.ring_input, view.depth_step == 1
    is_across = view.column_step == 1 and columns >= _LANES and (not ring or ring.row_step == 1)
    if operator.adjoint_x or depth > DEEPEST or not (is_along or is_across):
        return []
    if rows > _FEW_ROWS and not site.matrix_view:
        return []
    scaling, starts = find_scaling(node, operator, core, 0), pair_matrix_starts(node, view)
    fields: dict[str, Field] = {
        **nest_fields("scaling", scaling.fields(site, columns)),
        "scale": scaling.routine(site, 1),
        "starts": site.constant("starts", starts),
        "count": len(starts),
        "rows": rows,
        "depth": depth,
        "step": view.column_step if is_along else view.depth_step,
        **describe_ring(site, columns if is_along else depth),
    }
    if has_zero_points := x.dtype == np.int8:
        fields |= {"zero_point": x.zero_point, "weight_zero_point": y.zero_point}
    name = f"multiply_{f'along_{depth}' if is_along else 'across'}_{x.dtype.name}"
    if view.table is not None:
        fields["table"], name = site.constant("table", view.table), f"{name}_by_table"
    has_table, lanes = view.table is not None, _LANES
    needs = [scaling.declaration, *([RING, TAP_ROWS] if ring else [])]
    per_row = lanes * (_count_instructions(x.dtype, core) + has_table) + (1 if is_along else 3)
    if uses_helium := core.simd == "helium" and not (is_along or has_table or x.dtype == np.int16):
        lanes = max(count for count in _HELIUM_LANES if count <= columns)
        name, per_row = f"helium_{name}_by_{lanes}", 2 + lanes / 2
        needs.append(FLOAT_BASICS if scaling.is_float else BASICS)
    code = routine(
        f"{name}_on_ring" if ring else name,
        550 if ring else 450,
        *needs,
        template="multiply_in_place",
        value=x.dtype,
        sum=scaling.sum,
        declaration=scaling.declaration.name,
        depth=depth if is_along else None,
        has_table=has_table,
        on_ring=bool(ring),
        lanes=lanes,
        uses_helium=uses_helium,
        tile=TILE,
    )
    per_block = 30 + (20 if is_along else 100) * bool(ring) + depth * per_row
    each = 30 + 4 * depth * has_zero_points + -(-columns // lanes) * per_block
    each *= core.cycles_per_instruction
    each += sum(scaling.cycles(1, min(TILE, columns - n)) for n in range(0, columns, TILE))
    invocation = Invocation(code, fields, tuple(range(len(site.operands))))
    return [Kernel((invocation,), lambda _: 60 + len(starts) * rows * each)]


def _count_instructions(value: np.dtype[Any], core: Core) -> float:
    """For one product."""
    if value.kind == "f":
        return 3.5 + 2 * (core.float_instructions - 1)
    if core.simd == "none":
        # The sums do not fit Thumb-1's registers, and a product of 64 bits is a call.
        return 42 if value == np.int16 else 8
    return 8 if value == np.int16 and core.simd == "scalar" else 3.1
