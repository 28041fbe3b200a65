"""Kernels for cores with the DSP extension: Cortex-M4, M7 and M33."""

from collections.abc import Sequence

from tinsmith import ops
from tinsmith.cpu.kernels.dsp.common import with_activation
from tinsmith.cpu.kernels.dsp.convolution import convolution, fully_connected
from tinsmith.cpu.kernels.dsp.depthwise import depthwise
from tinsmith.cpu.kernels.dsp.depthwise_3x3 import depthwise_3x3
from tinsmith.cpu.kernels.dsp.pooling import pool
from tinsmith.cpu.kernels.exact_forms import Filters, has_plain_arithmetic, single_rounding
from tinsmith.cpu.kernels.interface import Kernel, Site

_DEPTHWISE_HEADROOM = 2
"""The least that single rounding takes. It is free, as the weights are stored as int16."""


def kernels(site: Site) -> Sequence[Kernel]:
    if not has_plain_arithmetic(site.node):
        return ()
    match operator := site.node.operator:
        case ops.Conv2D():
            return convolution(site, operator)
        case ops.DepthwiseConv2D() if site.node.input.channels == 1:
            return [*convolution(site, operator), *_depthwise(site, operator)]
        case ops.DepthwiseConv2D():
            return _depthwise(site, operator)
        case ops.FullyConnected():
            return fully_connected(site)
        case ops.Pool():
            return pool(site.node, operator)
    return ()


def _depthwise(site: Site, operator: ops.DepthwiseConv2D) -> list[Kernel]:
    filters = Filters.of(site.node)
    form = single_rounding(filters, _DEPTHWISE_HEADROOM)
    if form is None:
        return []
    offers = (
        depthwise_3x3(site, operator, filters, form),
        depthwise(site, operator, filters.weights, form),
    )
    return [with_activation(kernel, site.node) for kernel in offers if kernel]
