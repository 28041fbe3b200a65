"""Kernels for cores with the DSP extension: Cortex-M4, M7 and M33."""

from collections.abc import Sequence

from tinsmith import ops
from tinsmith.cpu.kernels.dsp import convolution
from tinsmith.cpu.kernels.exact_forms import has_plain_arithmetic
from tinsmith.cpu.kernels.interface import Kernel, Site


def kernels(site: Site) -> Sequence[Kernel]:
    if not has_plain_arithmetic(site.node):
        return ()
    match operator := site.node.operator:
        case ops.Conv2D():
            return convolution.convolution(site, operator)
        case ops.DepthwiseConv2D() if site.node.input.channels == 1:
            return convolution.convolution(site, operator)
        case ops.FullyConnected():
            return convolution.fully_connected(site)
    return ()
