"""The assembly of the depthwise kernel, in blocks that templates/depthwise_strip.c joins."""

from dataclasses import dataclass
from functools import lru_cache

from tinsmith.lowering.kernels.helium.endings import (
    LANE_ORDER,
    SUMS,
    ScalingPlaces,
    gather_sums,
    narrow_results,
    rescale_sums,
    store_results,
)
from tinsmith.lowering.kernels.helium.filter_groups import FIRST_FILTER_AT, SCALING_BYTES, Ending
from tinsmith.lowering.kernels.helium.instructions import (
    access_bytes,
    add_constant,
    load_constant,
    predicate,
)
from tinsmith.lowering.kernels.helium.product_loops import STEP_BYTES
from tinsmith.lowering.kernels.helium.routines import LANES, VECTOR_BYTES, chunk_starts, increments
from tinsmith.lowering.kernels.helium.scheduling import (
    Code,
    count_bytes,
    count_cycles,
    count_loop_cycles,
    join,
    overlap,
    schedule,
)

QUAD = 4
"""The rows that are transposed together, into a word for each channel."""
HALF_BLOCK = 8
_MOST_WRITTEN_OUT = 6
"""A row of up to so many vectors for each channel needs no loop of its own."""
_PLANES_AT = 100
_BLOCK_AT = 28


@dataclass(frozen=True)
class Transposer:
    """Moves a quad of rows into the planes, a column at a time."""

    start: Code
    """Points at each row, or at padding."""
    column: Code
    columns: int
    block_at: int = _BLOCK_AT
    """With a list of rows, where the stack frame has the first channel of the block."""

    @property
    def cycles(self) -> int:
        looping = 5 + self.columns * count_loop_cycles(self.column) if self.column else 0
        return count_cycles(self.start) + looping


@lru_cache(maxsize=1024)
def build_transposer(
    channels: int, columns: int, row_bytes: int, quad_rows: int, height: int
) -> Transposer:
    """Loads widen eight channels to halfwords, which inserts then merge into words.

    `row_bytes` is 0 if the rows are listed.
    """
    start = [] if row_bytes else [f"ldr r8, [sp, #{_BLOCK_AT}]"]
    for row in range(0 if row_bytes else quad_rows):
        to = f"r{4 + row}"
        start += [f"addw {to}, r2, #{row}", f"cmp {to}, r3", f"csel {to}, {to}, zr, lo"]
        start += [f"ldr {to}, [r1, {to}, lsl #2]", f"add {to}, r8"]
    start += ["mov lr, sp", *(load_constant("r11", channels) if columns > 1 else ())]
    for row in range(quad_rows):
        start += ["cmp r2, r3", f"csel r{4 + row}, r{1 if row_bytes else 4 + row}, lr, lo"]
        start += [f"csel r{8 + row}, r11, zr, lo"] * (columns > 1)
        start += [*(add_constant("r1", "r1", row_bytes) if row_bytes else ()), "addw r2, r2, #1"]
    column = []
    for half, first in enumerate(chunk_starts(min(channels, VECTOR_BYTES), HALF_BLOCK)):
        rows = ("q1", "q3", "q0", "q2") if half else ("q0", "q1", "q2", "q3")
        for row in range(quad_rows):
            load = f"vldrb.u16 {rows[row]}, [r{4 + row}, #{first}]"
            column.append(predicate(load, channels < HALF_BLOCK))
        upper, copy, lower, _ = rows
        column += [f"vsli.16 {rows[n - 1]}, {rows[n]}, #8" for n in (1, 3) if n < quad_rows]
        if quad_rows > 2:
            column += [f"vorr {copy}, {upper}, {upper}", f"vsli.32 {upper}, {lower}, #16"]
        column.append(f"vsri.32 {lower}, {copy if quad_rows > 2 else upper}, #16")
        column += [f"vstrw.32 {q}, [r0, q{4 + 2 * half + n}]" for n, q in enumerate((upper, lower))]
    if columns == 1:
        return Transposer(schedule((*start, *column)), (), 1)
    column += [f"add r{4 + row}, r{8 + row}" for row in range(quad_rows)]
    column += add_constant("r0", "r0", height)
    return Transposer(schedule(tuple(start)), schedule(tuple(column)), columns)


@dataclass(frozen=True)
class PlaneFilter:
    """Takes a group over a strip. Each pixel's products overlap the ending of the pixel before."""

    first: Code
    pixel: Code
    last_of_row: Code
    """A pixel that also moves on to the next row. Empty unless the row is written out."""
    last: Code
    width: int

    def cycles(self, rows: int) -> int:
        ends = count_cycles(self.first) + count_cycles(self.last)
        pixel = count_loop_cycles(self.pixel)
        if self.last_of_row:
            row = count_loop_cycles(self.pixel * (self.width - 1) + self.last_of_row)
            return ends + 12 + rows * row - pixel
        return ends + 6 + rows * (self.width * pixel + 11) - pixel

    @property
    def code_bytes(self) -> int:
        copies = self.width - 1 if self.last_of_row else 1
        return 30 + count_bytes(self.first, self.pixel * copies, self.last_of_row, self.last)


@lru_cache(maxsize=1024)
def build_plane_filter(
    starts: tuple[int, ...],
    step: int,
    row_step: int,
    width: int,
    plane_bytes: int,
    output_step: int,
    ending: Ending,
    has_plane_runs: bool,
) -> PlaneFilter:
    """`starts` are of a window's vectors. `has_plane_runs` if a group's planes are adjacent."""
    vectors = len(starts)
    group_bytes = vectors * STEP_BYTES + SCALING_BYTES + LANES
    holds_weights = vectors == 1
    spare = "q0" if holds_weights else "q3"
    scaling = ScalingPlaces(
        f"[r5, #{-SCALING_BYTES - LANES}]" if holds_weights else "q2", "q6", "q7"
    )

    def multiply(next_window: int) -> list[list[str]]:
        phrases = [] if holds_weights else [add_constant("r5", "r5", -group_bytes)]
        for vector, move in enumerate(increments(list(starts), next_window)):
            for lane in LANE_ORDER if holds_weights else range(LANES):
                lines = access_bytes("vldrb.u8", "q0", f"r{8 + lane}", move)
                if not holds_weights:
                    skipped = (SCALING_BYTES + LANES) * (vector == vectors - 1 and lane == 3)
                    lines.append(f"vldrw.u32 q1, [r5], #{VECTOR_BYTES + skipped}")
                weights = f"q{1 + lane * holds_weights}"
                dot = f"vmladav{'a' if vector else ''}.s8 {SUMS[0][lane]}, q0, {weights}"
                phrases.append([*lines, dot])
        return phrases

    finish = [gather_sums("q5", SUMS[0]), *rescale_sums(ending, ["q5"], scaling, "r12", spare)]
    finish += narrow_results(ending, ["q5"], "r12", spare)
    finish.append(store_results(ending, "q5", "r7", output_step))

    def overlap_pixel(next_window: int) -> Code:
        if holds_weights:
            return overlap(multiply(next_window), finish)
        return schedule(join(finish, multiply(next_window)))

    start = _start_group(group_bytes, plane_bytes, scaling, ending, has_plane_runs)
    if holds_weights:
        start += [
            f"vldrw.u32 q{1 + n}, [r5, #{VECTOR_BYTES * n - group_bytes}]" for n in LANE_ORDER
        ]
    # In a row of one pixel, the next pixel is that of the next row.
    step = row_step if width == 1 else step
    is_written_out = width == 1 or width * vectors <= _MOST_WRITTEN_OUT
    return PlaneFilter(
        schedule((*start, *join(multiply(step)))),
        overlap_pixel(step),
        overlap_pixel(row_step - (width - 1) * step) if is_written_out else (),
        schedule(join(finish)),
        width,
    )


def _start_group(
    group_bytes: int, plane_bytes: int, scaling: ScalingPlaces, ending: Ending, has_plane_runs: bool
) -> list[str]:
    """Leaves r5 at the end of the group."""
    scaling_at = -SCALING_BYTES - LANES
    lines = [
        *add_constant("r5", "r5", group_bytes),
        *ScalingPlaces.at("r5", scaling_at).load(scaling),
    ]
    lines += [f"ldrd r0, r7, [sp, #{_PLANES_AT}]"]
    lines += [f"{ending.first_filter_load} r2, [r5, #{scaling_at + FIRST_FILTER_AT}]"]
    lines += ["add r7, r2", *load_constant("r6", plane_bytes)]
    for lane in range(LANES):
        if lane and has_plane_runs:
            lines.append(f"add r{8 + lane}, r{7 + lane}, r6")
        else:
            lines += [f"ldrb r4, [r5, #{lane - LANES}]", f"mla r{8 + lane}, r4, r6, r0"]
    return lines
