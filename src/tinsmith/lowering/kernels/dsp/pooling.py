"""Pools, four channels at a time."""

import math

from tinsmith.ir import ops
from tinsmith.lowering.kernels.dsp.common import BASICS, BYTE_ORDER, add_activation
from tinsmith.lowering.kernels.dsp.listing import issues_pairs
from tinsmith.lowering.kernels.exact_forms import has_plain_arithmetic
from tinsmith.lowering.kernels.interface import Kernel, RoutinesBeside, Site
from tinsmith.lowering.kernels.registry import BLOCK_OR_LIST, offers
from tinsmith.lowering.kernels.support.basics import ROUNDED_MEAN, WINDOW
from tinsmith.lowering.kernels.support.fields import window_fields

routine = RoutinesBeside(__name__)
SUM_PIXELS = routine("sum_pixels", 0, BASICS, ROUNDED_MEAN)
_GLOBAL_AVERAGE = routine("global_average_by_fours", 340, SUM_PIXELS, template="global_average")
_MOST_UNROLLED_TAPS = 9


@offers(ops.Pool, on="dsp", when=has_plain_arithmetic, reads=BLOCK_OR_LIST)
def offer_pool(site: Site, operator: ops.Pool) -> list[Kernel]:
    node = site.node
    if node.input.channels < 4:
        return []
    kernels = [add_activation(_sliding(site, operator), site)]
    is_global = operator.size == node.input.shape[1:3] and not any(operator.padding)
    is_unclamped = operator.activation.limits(node.output) == (-128, 127)
    if (
        isinstance(operator, ops.AveragePool2D)
        and is_global
        and is_unclamped
        and not site.lists_rows
    ):
        kernels.append(_global_average(site))
    return kernels


def _sliding(site: Site, operator: ops.Pool) -> Kernel:
    node = site.node
    _, _, width, channels = node.output.shape
    averages = isinstance(operator, ops.AveragePool2D)
    tall, wide = operator.size
    is_unrolled = tall * wide <= _MOST_UNROLLED_TAPS and not any(operator.padding)
    name = f"{'average' if averages else 'max'}_pool{f'_{tall}x{wide}' * is_unrolled}_by_fours"
    code = routine(
        name,
        (520 if averages else 360) - 200 * is_unrolled,
        *(WINDOW, SUM_PIXELS if averages else BYTE_ORDER),
        template="pool",
        averages=averages,
        size=operator.size if is_unrolled else None,
    )
    if averages:
        per_four = 45 + tall * (6 * wide + (6 if is_unrolled else 22))
    else:
        per_four = 4 + tall * (3 * wide if is_unrolled else 6 * wide + 7)
    per_four += 2 * tall * site.lists_rows
    rate = _rate_of_sums(site) if averages else site.processor.core.cycles_per_instruction
    row_cost = 30 + width * ((10 if is_unrolled else 45) + math.ceil(channels / 4) * per_four)
    fields = {**window_fields(node), "channels": channels}
    return Kernel.sliding(
        node, site.adapt(code), fields, lambda rows: (40 + rows * row_cost) * rate
    )


def _rate_of_sums(site: Site) -> float:
    """Cycles for each instruction. Most are SIMD ones, which do not pair with each other."""
    core = site.processor.core
    return 1.12 if issues_pairs(core) else core.cycles_per_instruction


def _global_average(site: Site) -> Kernel:
    node, rate = site.node, _rate_of_sums(site)
    _, height, width, channels = node.input.shape
    fours = math.ceil(channels / 4)
    fields = {"height": height, "width": width, "channels": channels}
    return Kernel.accumulating(
        node,
        _GLOBAL_AVERAGE,
        fields,
        lambda rows: (25 + fours * (38 + rows * (5 * width + 40 / height))) * rate,
        16 * fours,
    )
