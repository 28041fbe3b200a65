"""Layers that add up, or compare, the rows of a ring.

A window lies in at most three runs: up to the ring's end, from its start, and the new frames. So
any kernel that accumulates bands of rows can read it, a run at a time.
"""

from collections.abc import Iterable
from dataclasses import replace

from tinsmith.ir import Node, Operator, ops
from tinsmith.lowering.kernels.interface import Invocation, Kernel, Site
from tinsmith.lowering.kernels.plain.rings.lines import RingLine
from tinsmith.lowering.kernels.plain.rings.products import build_band_product
from tinsmith.lowering.kernels.plain.rings.taps import TAP_ROWS, routine
from tinsmith.lowering.kernels.plain.weighted.forms import has_constant_filters
from tinsmith.lowering.kernels.plain.weighted.matrix import EVERY_CORE
from tinsmith.lowering.kernels.registry import candidates, offers
from tinsmith.lowering.kernels.support.basics import RING
from tinsmith.lowering.kernels.support.fields import nest_fields

_INSTRUCTIONS_PER_RUN = 25
_MOST_RUNS = 3


@offers(ops.FullyConnected, on=EVERY_CORE, when=has_constant_filters, reads="ring")
def offer_dense_on_ring(site: Site, operator: ops.FullyConnected) -> list[Kernel]:
    if site.node.output.size > site.node.output.channels:
        return []
    line = _cover_window(site)
    return _call_for_runs(site, line, build_band_product(site, line.taps))


@offers(ops.Conv2D, on=EVERY_CORE, when=has_constant_filters, reads="ring")
def offer_convolution_on_ring(site: Site, operator: ops.Conv2D) -> list[Kernel]:
    if operator.groups(site.node) > 1 or not (line := RingLine.of(site, operator)):
        return []
    return _call_for_runs(site, line, build_band_product(site, line.taps))


@offers(ops.AveragePool2D, ops.MaxPool2D, on=EVERY_CORE, reads="ring")
def offer_pool_on_ring(site: Site, operator: ops.Pool) -> list[Kernel]:
    if not (line := RingLine.of(site, operator)):
        return []
    size = (line.taps, line.source.row_size // site.node.output.channels)
    return _fold_pixels(site, line, replace(operator, size=size), site.node.output.channels)


@offers(ops.Reduction, on=EVERY_CORE, reads="ring")
def offer_reduction_on_ring(site: Site, operator: ops.Reduction) -> list[Kernel]:
    """If it folds time, and any axes that follow it directly."""
    line, shape, channels = _cover_window(site), site.node.input.shape, site.node.output.size
    are_folded = [axis in operator.axes for axis, size in enumerate(shape) if size > 1]
    if are_folded != sorted(are_folded, reverse=True) or line.source.row_size % channels:
        return []
    return _fold_pixels(site, line, replace(operator, axes=(1, 2), keep_dimensions=True), channels)


def _cover_window(site: Site) -> RingLine:
    assert site.ring_input
    return RingLine(site.ring_input, site.node.input.size // site.ring_input.row_size)


def _fold_pixels(site: Site, line: RingLine, operator: Operator, channels: int) -> list[Kernel]:
    """The operator makes one pixel of an image that has just the taps' rows."""
    node, pixels = site.node, line.source.row_size // channels
    image = replace(node.input, shape=(1, line.taps, pixels, channels))
    whole = Node(operator, (image,), (replace(node.output, shape=(1, 1, 1, channels)),))
    kernels = candidates(Site(whole, site.index), site.processor)
    return _call_for_runs(site, line, (kernel for kernel in kernels if kernel.rows.accumulates))


def _call_for_runs(site: Site, line: RingLine, accumulating: Iterable[Kernel]) -> list[Kernel]:
    return [_wrap(site, line, kernel) for kernel in accumulating]


def _wrap(site: Site, line: RingLine, kernel: Kernel) -> Kernel:
    (call,), value = kernel.invocations, site.node.input.dtype
    sides = {"before": line.source.before, "after": line.source.after}
    edges = {side: edge.size // line.source.row_size for side, edge in sides.items() if edge}
    code = routine(
        "_".join([call.routine.name, "on_ring", *["by_rows"] * (not line.is_one_block), *edges]),
        170 + 30 * len(edges),
        *(call.routine, RING, TAP_ROWS),
        template="by_runs",
        band=call.routine.name,
        value=value,
        is_one_block=line.is_one_block,
        edges=tuple(edges),
    )
    fields = {**nest_fields("band", dict(call.fields)), **line.fields}
    fields["output_size"] = site.node.output.size // line.outputs
    fields |= {f"rows_{side}": count for side, count in edges.items()}
    runs = min(line.taps, _MOST_RUNS + len(edges)) if line.is_one_block else line.taps
    rate = site.processor.core.cycles_per_instruction
    each = kernel.whole_cycles + (runs - 1) * kernel.cycles(0) + runs * _INSTRUCTIONS_PER_RUN * rate
    cost = 30 * rate + line.outputs * each
    outer = Invocation(code, fields, tuple(range(len(site.operands))))
    return Kernel((outer,), lambda _: cost, scratch_bytes=kernel.scratch_bytes)
