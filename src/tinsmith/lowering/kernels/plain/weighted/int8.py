"""The smallest int8 convolutions and dense layers: simple loops, with no scratch."""

import numpy as np

from tinsmith.ir import Array, ops
from tinsmith.ir.ops.fixed_point import wrap32
from tinsmith.lowering.kernels.exact_forms import has_plain_filters
from tinsmith.lowering.kernels.interface import Field, Kernel, RoutinesBeside, Site
from tinsmith.lowering.kernels.registry import BLOCK_OR_LIST, offers
from tinsmith.lowering.kernels.support.basics import RESCALE, WINDOW
from tinsmith.lowering.kernels.support.fields import output_fields, window_fields
from tinsmith.lowering.program.code import Routine

routine = RoutinesBeside(__name__)
FILTERS = routine("filters", 100, RESCALE, template="filters_int8")
_CONVOLUTION = routine("convolution", 600, FILTERS, WINDOW, template="convolution_int8")
_DEPTHWISE = routine("depthwise", 560, FILTERS, WINDOW, template="depthwise_int8")
_FULLY_CONNECTED = routine("fully_connected", 240, FILTERS, template="dense_int8")


@offers(ops.Conv2D, when=has_plain_filters, reads=BLOCK_OR_LIST)
def offer_convolution(site: Site, operator: ops.Conv2D) -> Kernel:
    node = site.node
    groups = operator.groups(node)
    fields = {
        "group_inputs": node.input.channels // groups,
        "group_outputs": node.output.channels // groups,
    }
    return _sliding(site, operator, _CONVOLUTION, fields, instructions_per_mac=9)


@offers(ops.DepthwiseConv2D, when=has_plain_filters, reads=BLOCK_OR_LIST)
def offer_depthwise(site: Site, operator: ops.DepthwiseConv2D) -> Kernel:
    fields = {"multiplier": operator.multiplier(site.node)}
    return _sliding(site, operator, _DEPTHWISE, fields, instructions_per_mac=25)


@offers(ops.FullyConnected, when=has_plain_filters)
def offer_fully_connected(site: Site, operator: ops.FullyConnected) -> Kernel:
    node = site.node
    weights, bias = node.inputs[1].values, node.inputs[2].values
    folded_bias = wrap32(bias - node.input.zero_point * weights.sum(axis=1, dtype=np.int64))
    fields = {**filter_fields(site, operator, weights, folded_bias), "depth": weights.shape[1]}
    count = node.output.size // node.output.channels
    return Kernel.by_rows(
        count, _FULLY_CONNECTED, fields, lambda rows: rows * (7 * weights.size + 65 * len(weights))
    )


def _sliding(
    site: Site,
    operator: ops.Convolution,
    code: Routine,
    own_fields: dict[str, int],
    instructions_per_mac: int,
) -> Kernel:
    node = site.node
    fields = {
        **filter_fields(site, operator, node.inputs[1].values, node.inputs[2].values),
        **window_fields(node),
        "input_channels": node.input.channels,
        "input_zero_point": node.input.zero_point,
        **own_fields,
    }
    images, height = node.output.shape[:2]
    row_cost = (instructions_per_mac * node.macs + 140 * node.output.size) / (images * height)
    return Kernel.sliding(node, site.adapt(code), fields, lambda rows: rows * row_cost)


def filter_fields(
    site: Site, operator: ops.Weighted, weights: Array, bias: Array, prefix: str = ""
) -> dict[str, Field]:
    """For a member `filters` of type `filters_t`. The prefix names the weights' layout."""
    node = site.node
    rescale = operator.rescale(node)
    per_channel = bool(np.ptp(rescale.multipliers) or np.ptp(rescale.shifts))
    count = node.output.channels if per_channel else 1
    fields = {
        "weights": site.constant(f"{prefix}weights", weights),
        "bias": site.constant(f"{prefix}bias", bias.astype(np.int32)),
        "multipliers": site.constant("multipliers", rescale.multipliers[:count].astype(np.int32)),
        "shifts": site.constant("shifts", rescale.shifts[:count].astype(np.int8), alignment=1),
        "per_channel": int(per_channel),
        "count": node.output.channels,
        **output_fields(node, operator.activation),
    }
    return {f"filters.{name}": value for name, value in fields.items()}
