"""Convolutions, dense layers and matrix products of any type, with known or computed weights."""

import math

import numpy as np

from tinsmith.ir import Array, Node, Shape, ops
from tinsmith.ir.ops.fixed_point import Rescale
from tinsmith.lowering.kernels.exact_forms import has_plain_filters
from tinsmith.lowering.kernels.interface import (
    Field,
    Invocation,
    Kernel,
    MatrixView,
    RoutinesBeside,
    Site,
)
from tinsmith.lowering.kernels.plain.weighted.ai8x import is_wide
from tinsmith.lowering.kernels.plain.weighted.forms import Form, choose_rounding, filter_fields
from tinsmith.lowering.kernels.registry import BLOCK_OR_LIST, offers
from tinsmith.lowering.kernels.support.basics import WINDOW
from tinsmith.lowering.kernels.support.fields import inside_outputs, nest_fields, window_fields
from tinsmith.lowering.program.code import Routine

routine = RoutinesBeside(__name__)
_LANES = 4
"""Channels that a depthwise convolution takes at a time, where they divide."""
_INSTRUCTIONS_PER_RUN = 14
"""For each filter, if the operands of a sum are no neighbours, and so are runs of one value."""


def _has_no_kernel_of_its_own(node: Node) -> bool:
    return not (has_plain_filters(node) or is_wide(node))


# The vector kernels pack the scales among the weights, and those may differ between layers.
@offers(
    ops.Weighted,
    on=("desktop", "dsp", "helium"),
    when=has_plain_filters,
    use="shared_weights",
    reads=BLOCK_OR_LIST,
)
@offers(ops.Convolution, when=_has_no_kernel_of_its_own, reads=BLOCK_OR_LIST)
@offers(ops.TransposeConv2D, ops.FullyConnected, when=_has_no_kernel_of_its_own)
def offer_weighted(site: Site, operator: ops.Weighted) -> list[Kernel]:
    node = site.node
    _, weights, bias = node.inputs
    rows = operator.filters(node) if weights.is_constant else None
    depth = weights.size // node.output.channels
    form = Form.of(node, rows, depth, bias.dtype, choose_rounding(node))
    rescale = None if form.is_float else operator.rescale(node)
    fields = filter_fields(site, form, weights.data, bias.data, rescale, operator.activation)
    match operator:
        case ops.Conv2D():
            result = _convolution(site, operator, form, fields)
        case ops.DepthwiseConv2D():
            result = _depthwise(site, operator, form, fields)
        case ops.TransposeConv2D():
            result = _build_transposed(node, operator, form, fields)
        case _:
            result = _dense(node.output.size // node.output.channels, node, form, fields)
    if weights.is_constant and bias.is_constant:
        return [result]
    images = np.arange(result.images)
    starts = np.outer(images, (node.input.size // result.images, 0)).astype(np.int32)
    return [_build_stacked(site, form, result, starts)]


@offers(ops.BatchMatMul)
def offer_matrix_product(site: Site, operator: ops.BatchMatMul) -> Kernel | list[Kernel]:
    node, view = site.node, view_second_matrices(site, operator)
    if view.table is not None:
        return []
    (x, y), (rows, depth, _) = node.inputs, operator.sizes(node.inputs)
    weights = y.data
    if weights is not None and not operator.adjoint_y:
        weights = np.ascontiguousarray(weights.swapaxes(-1, -2))
    bias = np.dtype({"int8": "int32", "int16": "int64"}.get(x.dtype.name, "float32"))
    form = Form.of(
        node, weights, depth, bias, "wide" if operator.sums_in_64_bits(node) else "twice"
    )
    rescale = None if form.is_float else Rescale.by(operator.factor(node))
    fields = filter_fields(site, form, weights, None, rescale, ops.Activation.NONE)
    if y.is_constant and math.prod(y.shape[:-2]) == 1 and not operator.adjoint_x:
        return _dense(x.size // depth, node, form, fields)
    weight_steps = (1, depth) if y.is_constant else (view.depth_step, view.column_step)
    inner = _dense(rows, node, form, fields, operator.adjoint_x, weight_steps)
    return _build_stacked(site, form, inner, pair_matrix_starts(node, view))


def view_second_matrices(site: Site, operator: ops.BatchMatMul) -> MatrixView:
    if site.matrix_view:
        return site.matrix_view
    node, y = site.node, site.node.inputs[1]
    _, depth, columns = operator.sizes(node.inputs)
    starts = tuple(_find_matrix_starts(y.shape, node.output.shape[:-2]).tolist())
    steps = (1, depth) if operator.adjoint_y else (columns, 1)
    return MatrixView(y, starts, *steps)


def pair_matrix_starts(node: Node, view: MatrixView) -> Array:
    """For each product, where its two matrices start."""
    firsts = _find_matrix_starts(node.input.shape, node.output.shape[:-2])
    return np.column_stack([firsts, view.starts]).astype(np.int32)


def _find_matrix_starts(shape: Shape, stack: Shape) -> Array:
    numbers = np.arange(math.prod(shape[:-2])).reshape(shape[:-2])
    return np.asarray(np.broadcast_to(numbers, stack).ravel() * math.prod(shape[-2:]))


def _convolution(site: Site, operator: ops.Conv2D, form: Form, fields: dict[str, Field]) -> Kernel:
    node, name, apply = site.node, f"convolve_{form.name}", site.adapt(form.products)
    code = routine(name, 450, apply, WINDOW, template="convolution", form=form, apply=apply.name)
    groups, (_, inside) = operator.groups(node), inside_outputs(node)
    fields = {
        **fields,
        **window_fields(node),
        "input_channels": node.input.channels,
        "group_inputs": node.input.channels // groups,
        "group_outputs": node.output.channels // groups,
        "first_inside": inside.start,
        "end_inside": inside.stop,
    }
    cost = form.instructions(node.macs, node.output.size, paired=len(inside) > 1)
    cost += node.output.size * node.inputs[1].shape[1] * (30 if node.output.channels < 4 else 8)
    return _sliding(node, site.adapt(code), fields, cost)


def _depthwise(
    site: Site, operator: ops.DepthwiseConv2D, form: Form, fields: dict[str, Field]
) -> Kernel:
    node = site.node
    multiplier = operator.multiplier(node)
    lanes = 1 if (node.input.channels if multiplier == 1 else multiplier) % _LANES else _LANES
    spreads = multiplier > 1
    name = f"depthwise_{form.name}_by_{lanes}{'_spread' * spreads}"
    needs = (form.filters, WINDOW)
    code = routine(
        name,
        400 + 80 * lanes,
        *needs,
        template="depthwise",
        form=form,
        lanes=lanes,
        spreads=spreads,
    )
    fields = {
        **fields,
        **window_fields(node),
        "input_channels": node.input.channels,
        "multiplier": multiplier,
    }
    cost = form.instructions(node.macs * (1 + 2 / lanes), node.output.size, paired=False)
    return _sliding(node, site.adapt(code), fields, cost)


def _sliding(node: Node, code: Routine, fields: dict[str, Field], cost: float) -> Kernel:
    count = math.prod(node.output.shape[:2])
    return Kernel.sliding(node, code, fields, lambda rows: 40 + rows * cost / count)


def _build_transposed(
    node: Node, operator: ops.TransposeConv2D, form: Form, fields: dict[str, Field]
) -> Kernel:
    name = f"convolve_transposed_{form.name}"
    spread = routine("spread_taps", 0)
    code = routine(name, 400, form.products, spread, template="transposed_convolution", form=form)
    fields = {**fields, "depth": node.input.channels}
    for axis, member in enumerate(("rows", "columns")):
        geometry: dict[str, Field] = {
            "input": node.input.shape[1 + axis],
            "output": operator.size[axis],
            "taps": node.inputs[1].shape[1 + axis],
            "stride": operator.stride[axis],
            "padding": operator.padding[2 * axis],
        }
        fields |= nest_fields(member, geometry)
    images = node.input.shape[0]
    cost = form.instructions(node.macs, node.output.size, paired=False) / images
    return Kernel((Invocation(code, fields),), lambda _: cost, images=images)


def _dense(
    count: int,
    node: Node,
    form: Form,
    fields: dict[str, Field],
    is_transposed: bool = False,
    weight_steps: tuple[int, int] | None = None,
) -> Kernel:
    """`weight_steps` lead to a filter's next weight, and to the next filter."""
    code = routine(f"dense_{form.name}", 100, form.products, template="dense", form=form)
    depth, units = node.macs // node.output.size, node.output.channels
    weight_step, filter_step = weight_steps or (1, depth)
    is_one_run = weight_step == 1 and not is_transposed
    walk: dict[str, Field] = {
        "rows": 1,
        "runs": 1 if is_one_run else depth,
        "length": depth if is_one_run else 1,
        "value_run_step": count if is_transposed else 1,
        "weight_run_step": weight_step,
        "pixel_step": 1 if is_transposed else depth,
        "filter_step": filter_step,
    }

    def cost(rows: int) -> float:
        runs = 0 if is_one_run else math.ceil(rows / 2) * depth * units * _INSTRUCTIONS_PER_RUN
        return 40 + runs + rows * form.instructions(depth * units, units, paired=rows > 1)

    return Kernel.by_rows(count, code, fields | nest_fields("walk", walk), cost)


def _build_stacked(site: Site, form: Form, inner: Kernel, starts: Array) -> Kernel:
    """Runs a kernel whole for each pair of starts in the input and in the weights.

    It is handed whichever of the weights and the bias are computed.
    """
    node, (call,) = site.node, inner.invocations
    computed = [index for index, t in enumerate(node.inputs) if index and not t.is_constant]
    roles = [("weights", "bias")[index - 1] for index in computed]
    name = "_".join((call.routine.name, "stacked", *roles))
    code = routine(
        name, 140, call.routine, template="stacked", inner=call, form=form, computed=roles
    )
    count = len(starts)
    fields: dict[str, Field] = {
        **nest_fields("inner", dict(call.fields)),
        "starts": site.constant("starts", starts),
        "count": count,
        "rows": inner.rows.count,
        "output_size": node.output.size // count,
    }
    invocation = Invocation(code, fields, inputs=(0, *computed))
    return Kernel((invocation,), lambda _: count * (40 + inner.cycles(inner.rows.count)))
