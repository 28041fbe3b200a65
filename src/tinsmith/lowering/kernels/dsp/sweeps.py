"""The assembly of 3x3 depthwise convolutions, which templates/depthwise_3x3.c explains.

r0 is the input and r1 the output. The record takes r4 upwards, and the sums the last registers.
If the input is a list of rows, r0 is the first, and the stack has the addresses of the other two.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import chain

from tinsmith.lowering.kernels.dsp.finishing import requantize
from tinsmith.lowering.kernels.dsp.listing import (
    add_constant,
    arrange,
    count_cycles,
    issues_pairs,
)
from tinsmith.lowering.targets.cores import Core

ALL_ROWS = range(3)
_LARGEST_IMMEDIATE = 4095
_LARGEST_DISTANCE = 65535
_MOST_ROUNDS = 255
_MOST_UNLOOPED_OUTPUTS, _MOST_UNLOOPED_AT_EDGES = 14, 8
_LONGEST_ROUND = 9
_THIRD_ROW = (("smlabb", "r7"), ("smlabt", "r7"), ("smlabt", "r8"))
"""For each column of the window, how to multiply by its lowest weight."""
_ROW_ADDRESSES = {1: "[sp, #12]", 2: "[sp, #16]"}


@dataclass(frozen=True)
class Column:
    """Three inputs above each other, and the window columns as which outputs take them."""

    offset: int | None
    """None for padding."""
    taps: tuple[int, ...]
    output: int
    """The one that takes it as the first of those taps."""
    output_offset: int
    """Of the output that tap 2 completes."""


@dataclass(frozen=True)
class Path:
    """The columns of a sweep. Each round of its loop moves the pointers on by the two steps."""

    before: list[Column]
    loop: list[Column]
    after: list[Column]
    rounds: int
    input_step: int
    output_step: int

    @property
    def columns(self) -> list[Column]:
        return [*self.before, *self.loop, *self.after]


@dataclass(frozen=True)
class Sweep:
    """All that the code depends on. No register is left for strides, so they are immediates."""

    core: Core
    width: int
    output_width: int
    channels: int
    multiplier: int
    stride: int
    padding: int
    row_step: int
    """0 if the rows are listed."""
    row_sets: tuple[range, ...]
    """The window's rows that are on the input, for each kind of output row."""
    zero_point: int
    negative_step: int
    shift: int | None
    """Set if all channels have the same, and no addend."""
    is_unsigned: bool

    def offsets(self, column: Column, rows: range) -> list[int | None]:
        assert column.offset is not None
        first = column.offset - rows.start * self.row_step
        return [first + row * self.row_step if row in rows else None for row in ALL_ROWS]

    def path(self, rows: range) -> Path:
        steps = [self._step(x) for x in range(self.output_width)]
        # In the middle of a row, each step is the one before moved along.
        shape = [column.taps for column in self._step(1, endless=True)]
        regular = [
            x
            for x, step in enumerate(steps)
            if [column.taps for column in step if column.offset is not None] == shape
            and len(step) == len(shape)
        ]
        turns = len(self.sums)
        most_unlooped = _MOST_UNLOOPED_OUTPUTS if rows == ALL_ROWS else _MOST_UNLOOPED_AT_EDGES
        if self.output_width <= most_unlooped or len(regular) < 2 * turns:
            return Path([column for step in steps for column in step], [], [], 0, 0, 0)
        # Each round must leave the sums in the registers where it found them.
        lengths = range(min(len(regular) // 2, _LONGEST_ROUND) // turns * turns, 0, -turns)
        unrolled = min(lengths[:2], key=lambda n: len(regular) % n) if rows == ALL_ROWS else turns
        rounds, start = len(regular) // unrolled, regular[0]
        input_step = unrolled * self.stride * self.channels
        output_step = unrolled * self.channels * self.multiplier
        after = [
            replace(
                column,
                offset=None if column.offset is None else column.offset - rounds * input_step,
                output_offset=column.output_offset - rounds * output_step,
            )
            for step in steps[start + rounds * unrolled :]
            for column in step
        ]
        before = [column for step in steps[:start] for column in step]
        loop = [column for step in steps[start : start + unrolled] for column in step]
        return Path(before, loop, after, rounds, input_step, output_step)

    def _step(self, x: int, endless: bool = False) -> list[Column]:
        """The columns that output `x` is the first to complete with."""
        columns = []
        for tap in range(max(3 - self.stride, 0) if x else 0, 3):
            position = x * self.stride + tap - self.padding
            taps = tuple(
                other
                for other in range(tap, -1, -self.stride)
                if endless or x + (tap - other) // self.stride < self.output_width
            )
            offset = position * self.channels if 0 <= position < self.width else None
            columns.append(Column(offset, taps, x, x * self.channels * self.multiplier))
        return columns

    def can_encode(self, path: Path) -> bool:
        furthest = 2 * self.row_step + max(column.offset or 0 for column in path.columns)
        travel = max(path.rounds, 1) * max(path.input_step, path.output_step, self.multiplier)
        return (
            max(furthest, travel) <= _LARGEST_DISTANCE
            and (self.row_step > 0 or furthest <= _LARGEST_IMMEDIATE)
            and max(column.output_offset for column in path.columns) <= _LARGEST_IMMEDIATE
            and path.rounds <= _MOST_ROUNDS
        )

    @property
    def record_words(self) -> int:
        return 7 if self.shift else 8

    @property
    def sums(self) -> tuple[str, ...]:
        """Outputs take turns. With three, one is requantized while the next two are summed."""
        return ("r11", "r12", "lr") if issues_pairs(self.core) and self.shift else ("r12", "lr")

    @property
    def reloads_bias(self) -> bool:
        """From the stack, which leaves three spare registers in every case."""
        return len(self.sums) == 3 or not self.shift

    def assembly(self, rows: range) -> list[str]:
        """For the window's `rows`. Takes the input, the output, the records and their end."""
        start, end = ["push {r1-r11, lr}"], ["pop {r1-r11, pc}"]
        if not self.row_step:
            start = ["push {r4-r11, lr}", "ldm r0, {r0, r4, r5}", "push {r1-r5}"]
            end = ["add sp, sp, #20", "pop {r4-r11, pc}"]
        return [*start, "1:", *chain(*_list_parts(self, rows)), *end]

    def advance_input(self, amount: int) -> list[str]:
        lines = add_constant("r0", amount)
        for row in () if self.row_step else (1, 2):
            address, place = f"$moved{row}", _ROW_ADDRESSES[row]
            lines += [f"ldr {address}, {place}", *add_constant(address, amount)]
            lines += [f"str {address}, {place}"]
        return lines

    def channel_cycles(self, rows: range) -> float:
        before, loop, after = (count_cycles(part, self.core) for part in _list_parts(self, rows))
        return before + self.path(rows).rounds * loop + after

    def arrange(self, columns: list[Column], rows: range, *ending: str) -> list[str]:
        lines = (line for at, each in enumerate(columns) for line in self._take(each, rows, at))
        spare = ("r2", "r3", "r9" if self.reloads_bias else "r11")
        return arrange((*lines, *ending), spare, self.core)

    def _take(self, column: Column, rows: range, number: int) -> Iterator[str]:
        pair, middle, third = (f"${name}{number}" for name in ("pair", "middle", "third"))
        if column.offset is None:
            yield f"mov {pair}, #{self.zero_point}"
            yield f"pkhbt {pair}, {pair}, {pair}, lsl #16"
            third = pair
        else:
            offsets = self.offsets(column, rows)
            joining = f"pkhbt {pair}, {pair}, {middle}, lsl #16"
            if self.row_step:
                yield from (*self._load(pair, offsets[0]), *self._load(middle, offsets[1]), joining)
                yield from self._load(third, offsets[2])
            else:
                # In this order, no load waits for the address that was loaded just before it.
                yield f"ldr {middle}, {_ROW_ADDRESSES[1]}"
                yield f"ldr {third}, {_ROW_ADDRESSES[2]}"
                for value, base in ((pair, "r0"), (middle, middle), (third, third)):
                    yield from self._load(value, column.offset, base)
                yield joining

        by_pairs, by_thirds, finishing = [], [], []
        for tap in column.taps:
            output = column.output + (column.taps[0] - tap) // self.stride
            total, (opcode, weight) = self.sums[output % len(self.sums)], _THIRD_ROW[tap]
            before = "r9" if tap == 0 and not self.reloads_bias else total
            by_pairs.append([f"ldr {total}, [sp]"] * (tap == 0 and self.reloads_bias))
            by_pairs[-1] += [f"smlad {total}, {pair}, r{4 + tap}, {before}"]
            by_thirds.append([f"{opcode} {total}, {third}, {weight}, {total}"])
            if tap == 2:
                finishing = self._finish(total, column.output_offset, number)
        if len(self.sums) == 3:
            # The pair's register is then free early, for the next column.
            yield from chain(*by_pairs, *by_thirds, finishing)
        else:
            for index, tap in enumerate(column.taps):
                yield from (*by_pairs[index], *by_thirds[index], *finishing * (tap == 2))

    def _load(self, value: str, offset: int | None, base: str = "r0") -> list[str]:
        opcode = "ldrb" if self.is_unsigned else "ldrsb"
        if offset is None:
            return [f"mov {value}, #{self.zero_point}"]
        if offset <= _LARGEST_IMMEDIATE:
            return [f"{opcode} {value}, [{base}, #{offset}]"]
        return [f"movw {value}, #{offset}", f"{opcode} {value}, [r0, {value}]"]

    def _finish(self, total: str, offset: int, number: int) -> list[str]:
        addend, shift = "" if self.shift else "r11", self.shift or "r8"
        saturate = "usat" if self.is_unsigned else "ssat"
        lines = requantize(
            total, "r10", addend, shift, self.negative_step, saturate, f"$sign{number}"
        )
        return [*lines, f"strb {total}, [r1, #{offset}]"]


@lru_cache(maxsize=256)
def _list_parts(sweep: Sweep, rows: range) -> tuple[list[str], list[str], list[str]]:
    """One channel's code before its loop, in it and after it."""
    path = sweep.path(rows)
    start = [f"ldm r2!, {{r4-r{3 + sweep.record_words}}}", "str r2, [sp, #4]"]
    start += ["str r9, [sp]"] * sweep.reloads_bias
    onwards = [
        *sweep.advance_input(1 - path.rounds * path.input_step),
        *add_constant("r1", sweep.multiplier - path.rounds * path.output_step),
    ]
    end = ["@ The next channel.", "ldr r2, [sp, #4]", "ldr r3, [sp, #8]", "cmp r2, r3", "bne 1b"]
    if not path.rounds:
        return [*start, *sweep.arrange(path.before, rows, *onwards)], [], end
    counting = [
        "@ The byte above the shift counts the rounds.",
        f"orr r8, r8, #{256 * path.rounds}",
    ]
    advance = [*sweep.advance_input(path.input_step), *add_constant("r1", path.output_step)]
    advance += ["sub r8, r8, #256", "tst r8, #0xFF00", "bne 2b"]
    return (
        [*start, *sweep.arrange(path.before, rows), *counting],
        ["2:", *sweep.arrange(path.loop, rows, *advance)],
        [*sweep.arrange(path.after, rows, *onwards), *end],
    )
