"""The MAX7800x's own pools and element-wise operations."""

from tinsmith import ops
from tinsmith.cpu.kernels.interface import Invocation, Kernel, Site, elementwise_rows, sliding_rows
from tinsmith.cpu.kernels.portable.common import CLAMP, WINDOW, window_fields
from tinsmith.program.actions import Overlap
from tinsmith.program.code import Routine

_TEMPLATES = "cpu/kernels/ai8x/templates"
_SYMBOLS = {
    ops.Combiner.ADD: "+",
    ops.Combiner.SUB: "-",
    ops.Combiner.OR: "|",
    ops.Combiner.XOR: "^",
}


def pool(site: Site, operator: ops.Pool) -> Kernel:
    node = site.node
    averages = isinstance(operator, ops.TruncatingAveragePool2D)
    name = "truncating_average_pool" if averages else "dilated_max_pool"
    code = Routine(name, f"{_TEMPLATES}/pool.c", {"averages": averages}, (WINDOW,), code_bytes=260)
    fields = {**window_fields(node), "channels": node.input.channels}
    images, _, width, channels = node.output.shape
    row_cost = width * channels * (operator.size[0] * (5 * operator.size[1] + 8) + 15)
    return Kernel(
        (Invocation(code, f"{name}_t", fields),),
        lambda rows: rows * row_cost,
        sliding_rows(node),
        images=images,
    )


def elementwise(site: Site, operator: ops.Elementwise) -> Kernel:
    node = site.node
    operands = tuple(range(len(node.inputs)))
    name = f"{operator.function}_of_{len(operands)}"
    parameters = {"operands": operands, "symbol": _SYMBOLS[operator.function]}
    code_bytes = 60 + 16 * len(operands)
    code = Routine(name, f"{_TEMPLATES}/elementwise.c", parameters, (CLAMP,), code_bytes=code_bytes)
    rows = elementwise_rows(node)
    row_size = node.output.size // rows.count
    return Kernel(
        (Invocation(code, f"{name}_t", {"row_size": row_size}, operands),),
        lambda count: count * row_size * (6 + 2 * len(operands)),
        rows,
        overlap=Overlap.SAME_START,
    )
