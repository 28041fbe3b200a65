"""Average and max pools of any type."""

from typing import Any

import numpy as np

from tinsmith.ir import ops
from tinsmith.lowering.kernels.interface import Kernel, RoutinesBeside, Site
from tinsmith.lowering.kernels.registry import BLOCK_OR_LIST, offers
from tinsmith.lowering.kernels.support.basics import CLAMP, LIMIT_FLOAT, ROUNDED_MEAN, WINDOW
from tinsmith.lowering.kernels.support.fields import limit_fields, window_fields
from tinsmith.lowering.program.code import Routine

routine = RoutinesBeside(__name__)


def _routine(
    name: str, template: str, code_bytes: int, dtype: np.dtype[Any], averages: bool, *needs: Routine
) -> Routine:
    is_float = dtype.kind == "f"
    arithmetic = [LIMIT_FLOAT] if is_float else [CLAMP, *[ROUNDED_MEAN] * averages]
    return routine(
        name if dtype == np.int8 else f"{name}_{dtype.name}",
        code_bytes,
        *(*needs, *arithmetic),
        template=template,
        value=dtype,
        averages=averages,
        lowest="-3.4028235e38f" if is_float else np.iinfo(dtype).min,
    )


@offers(ops.AveragePool2D, ops.MaxPool2D, reads=BLOCK_OR_LIST)
def offer_pool(site: Site, operator: ops.Pool) -> list[Kernel]:
    node = site.node
    _, height, width, channels = node.input.shape
    common = {"channels": channels, **limit_fields(node, operator.activation)}
    averages = isinstance(operator, ops.AveragePool2D)

    name, code_bytes = ("average_pool", 460) if averages else ("max_pool", 420)
    code = _routine(name, "pool", code_bytes, node.input.dtype, averages, WINDOW)
    taps_tall, taps_wide = operator.size
    row_cost = node.output.shape[2] * channels * (taps_tall * (5 * taps_wide + 8) + 25)
    sliding = Kernel.sliding(
        node, site.adapt(code), {**window_fields(node), **common}, lambda rows: rows * row_cost
    )
    is_global = operator.size == (height, width) and not any(operator.padding)
    if site.lists_rows or not (averages and is_global):
        return [sliding]
    fields = {"height": height, "width": width, **common}
    code = _routine("global_average_pool", "global_average_pool", 220, node.input.dtype, averages)
    accumulating = Kernel.accumulating(
        node, code, fields, lambda rows: channels * (5 * rows * width + 12), 4 * channels
    )
    return [sliding, accumulating]
