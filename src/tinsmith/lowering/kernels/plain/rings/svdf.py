"""An SVDF whose memory is a ring, with a row for each age. Its second output is the newest row."""

from tinsmith.ir.ops.recurrent import Svdf
from tinsmith.lowering.kernels.interface import Field, Invocation, Kernel, Site
from tinsmith.lowering.kernels.plain.recurrent.frame import find_copier
from tinsmith.lowering.kernels.plain.recurrent.svdf import find_scalings
from tinsmith.lowering.kernels.plain.rings.taps import (
    LIST_TAPS,
    TapSums,
    count_list_bytes,
    estimate_list_cycles,
    routine,
    tap_fields,
)
from tinsmith.lowering.kernels.plain.weighted.matrix import EVERY_CORE, Matrix, choose_blocks
from tinsmith.lowering.kernels.registry import offers
from tinsmith.lowering.kernels.support.blocks import TILE
from tinsmith.lowering.kernels.support.fields import nest_fields
from tinsmith.sizes import align


@offers(Svdf, on=EVERY_CORE, reads="ring")
def offer_svdf_on_ring(site: Site, operator: Svdf) -> Kernel:
    assert site.ring_input
    node, core = site.node, site.processor.core
    source, features, times, _, state = node.inputs
    (filters, memory), units, batches = times.shape, node.output.channels, source.shape[0]
    to_state, to_output = find_scalings(node, operator, core)
    matrix = Matrix(
        choose_blocks(core, source.dtype, features.values, is_known=not site.is_general),
        to_state,
        1,
    )
    copier = find_copier(source.dtype, matrix.blocks)
    sums = TapSums(core, state.dtype, times.dtype, memory, filters)
    list_offset = 4 * align(filters, 4)
    fields: dict[str, Field] = {
        **nest_fields("features", matrix.fields(site, features.values, filters, [1], "feature_")),
        **nest_fields("scaling", to_output.fields(site, units)),
        **tap_fields(site.ring_input, 1, 1, memory),
        "scale": to_output.routine(site, 1),
        "sum": sums.routine,
        "times": site.constant("times", sums.pack(times.values)),
        "batches": batches,
        "depth": source.channels,
        "rank": operator.rank,
        "zero_point": state.zero_point,
        "list_offset": list_offset,
    }
    types = (source.dtype.name, state.dtype.name, times.dtype.name)
    code = routine(
        "_".join(["svdf_on_ring", *types, matrix.routine.name, *["copied"] * bool(copier)]),
        400,
        *filter(None, (matrix.routine, to_output.declaration, copier, LIST_TAPS)),
        template="svdf",
        value=source.dtype,
        state=state.dtype,
        time=times.dtype,
        matrix=matrix.routine.name,
        declaration=to_output.declaration.name,
        copier=copier and copier.name,
        column=matrix.blocks.column,
        tile=TILE,
    )
    each = matrix.cycles(filters, 1) + 4 * source.channels * bool(copier)
    each += estimate_list_cycles(memory, core) + sums.cycles + 5 * filters * (operator.rank > 1)
    each += sum(20 + to_output.cycles(1, min(TILE, units - n)) for n in range(0, units, TILE))
    cost = (
        50 + batches * each + site.processor.stall_cycles(features.nbytes + times.nbytes, batches)
    )
    # The column is done with before the sums and the list are made.
    scratch = max(matrix.blocks.column_bytes * bool(copier), list_offset + count_list_bytes(memory))
    return Kernel((Invocation(code, fields, (0, 1)),), lambda _: cost, scratch_bytes=scratch)
