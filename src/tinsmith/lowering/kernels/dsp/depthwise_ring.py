"""A depthwise convolution on a ring: the single outputs of `depthwise_1d`, with a list of taps."""

import zlib
from functools import lru_cache

from tinsmith.ir import ops
from tinsmith.lowering.kernels.dsp.common import BASICS, add_activation
from tinsmith.lowering.kernels.dsp.depthwise_1d import Line, pack_records
from tinsmith.lowering.kernels.dsp.four_channels import find_depthwise_rounding
from tinsmith.lowering.kernels.dsp.listing import (
    BYTES_PER_INSTRUCTION,
    REGISTERS,
    add_constant,
    arrange,
    count_cycles,
)
from tinsmith.lowering.kernels.exact_forms import Filters, has_plain_filters
from tinsmith.lowering.kernels.interface import Invocation, Kernel, RoutinesBeside, Site
from tinsmith.lowering.kernels.plain.rings.depthwise import find_line
from tinsmith.lowering.kernels.plain.rings.taps import (
    LIST_TAPS,
    count_list_bytes,
    estimate_list_cycles,
)
from tinsmith.lowering.kernels.registry import offers

routine = RoutinesBeside(__name__)
_MOST_TAPS = 64
_MOST_CHANNELS = 1024


@offers(ops.DepthwiseConv2D, on="dsp", when=has_plain_filters, reads="ring")
def offer_depthwise_on_ring(site: Site, operator: ops.DepthwiseConv2D) -> list[Kernel]:
    core, channels = site.processor.core, site.node.input.channels
    ring = find_line(site, operator)
    if ring is None or channels % 4 or channels > _MOST_CHANNELS or ring.taps > _MOST_TAPS:
        return []
    filters = Filters.of(site.node)
    if (form := find_depthwise_rounding(filters)) is None:
        return []
    line = Line(core, channels, ring.taps, 1, 1, form.negative_step, has_runs=False)
    loop, packed = _arrange_loop(line), pack_records(filters.weights << form.headroom, form)
    code = routine(
        f"depthwise_{line.taps}_on_ring_of_{channels}_{zlib.crc32(repr(line).encode()):08x}",
        100 + int(BYTES_PER_INSTRUCTION * len(loop)),
        *(BASICS, LIST_TAPS),
        template="depthwise_ring",
        line=line,
        instructions=loop,
    )
    fields = {**ring.fields, "records": site.constant("line", packed)}
    each = 40 + estimate_list_cycles(ring.taps, core) + channels // 4 * count_cycles(loop, core)
    cost = 20 + ring.outputs * each + site.processor.stall_cycles(packed.nbytes, ring.outputs)
    call = Invocation(code, fields, (0, 1))
    kernel = Kernel((call,), lambda _: cost, scratch_bytes=count_list_bytes(ring.taps))
    return [add_activation(kernel, site)]


@lru_cache(maxsize=128)
def _arrange_loop(line: Line) -> list[str]:
    """r0 is the list of taps, r1 the output, r2 the record and r3 the channel."""

    def load_tap(value: str, tap: int) -> list[str]:
        """A pair's two rows are looked up first, as a load waits for the address just before it."""
        rows = range(tap, min(tap + 2, line.taps)) if tap % 2 == 0 else ()
        lookups = [f"ldr $row{row}, [r0, #{4 * row}]" for row in rows]
        return [*lookups, f"ldr {value}, [$row{tap}, r3]"]

    lines = [*line.list_four_channels(load_tap), "add r3, r3, #4", *add_constant("r1", 4)]
    lines += [*add_constant("r2", 16 * line.record_words), f"cmp r3, #{line.channels}", "bne 1b"]
    return arrange(lines, REGISTERS[4:10], line.core)
