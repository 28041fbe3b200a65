"""Portable pools."""

from tinsmith import ops
from tinsmith.cpu.kernels.interface import Invocation, Kernel, Site, sliding_rows
from tinsmith.cpu.kernels.portable.common import CLAMP, ROUNDED_MEAN, WINDOW, routine, window_fields
from tinsmith.planning.rows import RowMap

_AVERAGE = routine("average_pool", 460, WINDOW, CLAMP, ROUNDED_MEAN, template="pool", averages=True)
_MAXIMUM = routine("max_pool", 420, WINDOW, CLAMP, template="pool", averages=False)
_GLOBAL_AVERAGE = routine("global_average_pool", 220, CLAMP, ROUNDED_MEAN)


def pool(site: Site, operator: ops.Pool) -> list[Kernel]:
    node = site.node
    images, height, width, channels = node.input.shape
    low, high = operator.activation.limits(node.output)
    common = {"channels": channels, "output_min": low, "output_max": high}
    averages = isinstance(operator, ops.AveragePool2D)

    code = _AVERAGE if averages else _MAXIMUM
    taps_tall, taps_wide = operator.size
    row_cost = node.output.shape[2] * channels * (taps_tall * (5 * taps_wide + 8) + 25)
    sliding = Kernel(
        (Invocation(code, f"{code.name}_t", {**window_fields(node), **common}),),
        lambda rows: rows * row_cost,
        sliding_rows(node),
        images=images,
    )
    if not (averages and operator.size == (height, width) and not any(operator.padding)):
        return [sliding]
    fields = {"height": height, "width": width, **common}
    accumulating = Kernel(
        (Invocation(_GLOBAL_AVERAGE, "global_average_pool_t", fields),),
        lambda rows: channels * (5 * rows * width + 12),
        RowMap(height, height, accumulates=True),
        scratch_bytes=4 * channels,
        images=images,
    )
    return [sliding, accumulating]
