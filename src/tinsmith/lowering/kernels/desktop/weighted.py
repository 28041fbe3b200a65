"""Convolutions and dense layers, in int8 and float."""

import math
from collections.abc import Sequence

import numpy as np

from tinsmith.ir import Array, Node, ops
from tinsmith.lowering.kernels.exact_forms import has_plain_filters
from tinsmith.lowering.kernels.interface import Field, Invocation, Kernel, RoutinesBeside, Site
from tinsmith.lowering.kernels.plain.weighted.int8 import FILTERS, filter_fields
from tinsmith.lowering.kernels.registry import BLOCK_OR_LIST, offers
from tinsmith.lowering.kernels.support.basics import WINDOW
from tinsmith.lowering.kernels.support.fields import as_convolution

routine = RoutinesBeside(__name__)
_LANES = 16
_FILTERS_AT_ONCE = 4
_HINT = routine("vector_hint", 0, lanes=_LANES)


@offers(ops.Convolution, ops.FullyConnected, on="desktop", reads=BLOCK_OR_LIST)
def offer_weighted(site: Site, operator: ops.Weighted) -> Sequence[Kernel]:
    node = site.node
    if not (has_plain_filters(node) or _has_float_filters(node)):
        return ()
    is_depthwise = isinstance(operator, ops.DepthwiseConv2D) and node.input.channels > 1
    if is_depthwise and node.input.channels == node.output.channels:
        fields = {"channels": node.input.channels, "depth": 1}
        scratch = 4 * node.output.channels
        return [_kernel(site, operator, "lanes", node.inputs[1].values, fields, scratch)]
    if is_depthwise or (isinstance(operator, ops.Conv2D) and operator.groups(node) > 1):
        return ()
    filters = operator.filters(node)
    count, depth = filters.shape
    weights = np.pad(filters, ((0, -count % _FILTERS_AT_ONCE), (0, -depth % _LANES)))
    channels = depth if isinstance(operator, ops.FullyConnected) else node.input.channels
    fields = {"channels": channels, "depth": weights.shape[1]}
    scratch = 4 * (weights.shape[1] + len(weights))
    return [_kernel(site, operator, "products", weights, fields, scratch)]


def _has_float_filters(node: Node) -> bool:
    is_float = all(tensor.dtype == np.float32 for tensor in node.inputs)
    return is_float and all(tensor.is_constant for tensor in node.inputs[1:])


def _kernel(
    site: Site,
    operator: ops.Weighted,
    form: str,
    weights: Array,
    sizes: dict[str, int],
    scratch: int,
) -> Kernel:
    node, bias = site.node, site.node.inputs[2].values
    rows, _, images, window = as_convolution(node)
    fields: dict[str, Field] = {**window, **sizes}
    weights = np.ascontiguousarray(weights, node.input.dtype)
    if is_float := node.input.dtype.kind == "f":
        fields |= {
            "filters.weights": site.constant("vector_weights", weights),
            "filters.bias": site.constant("vector_bias", bias),
            "filters.count": node.output.channels,
            "filters.low": float(operator.activation.real_limits[0]),
            "filters.high": float(operator.activation.real_limits[1]),
        }
    else:
        fields |= filter_fields(site, operator, weights, bias, "vector_")
        fields["input_zero_point"] = node.input.zero_point
    name = f"vector_{form}_{node.input.dtype.name}"
    needs = (WINDOW, _HINT) if is_float else (WINDOW, _HINT, FILTERS)
    code = routine(
        name, 1500, *needs, template="layer", form=form, is_float=is_float, at_once=_FILTERS_AT_ONCE
    )
    row_cost = (node.macs / _LANES + 12 * node.output.size) / math.prod((images, rows.count))
    invocation = Invocation(site.adapt(code), fields)
    return Kernel((invocation,), lambda count: count * row_cost, rows, scratch, images)
