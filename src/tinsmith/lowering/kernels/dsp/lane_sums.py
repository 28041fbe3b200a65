"""The sums of an int16 depthwise convolution, with each row of the window written out."""

from dataclasses import dataclass
from typing import Self

from tinsmith.ir import Node, ops
from tinsmith.lowering.kernels.dsp.listing import add_constant, count_cycles, issues_pairs
from tinsmith.lowering.kernels.interface import Site
from tinsmith.lowering.targets.cores import Core

_MOST_COLUMNS = 12
_FARTHEST_LOAD = 4088
_LONGEST_STEP = 2**16 - 1


@dataclass(frozen=True)
class UnrolledRows:
    """It has the parameters of plain/weighted/templates/lane_sums.c, whose C is its twin."""

    core: Core
    columns: int
    fewest_columns: int
    """That fall on the input, for any output."""
    channels: int
    tap_bytes: int
    row_bytes: int
    """0 if the rows are listed."""

    @classmethod
    def of(cls, site: Site) -> Self | None:
        node, core = site.node, site.processor.core
        assert isinstance(node.operator, ops.DepthwiseConv2D)
        window, (*_, width, channels) = node.operator.window(node.inputs), node.input.shape
        fewest = [_count_fewest_taps(node, axis) for axis in (0, 1)]
        columns, tap_bytes = window.size[1], 2 * channels * window.dilation[1]
        row_bytes = 0 if site.lists_rows else 2 * channels * width * window.dilation[0]
        is_near = (columns - 1) * tap_bytes <= _FARTHEST_LOAD and row_bytes <= _LONGEST_STEP
        if columns > _MOST_COLUMNS or not is_near:
            return None
        return cls(core, columns, fewest[1] if fewest[0] else 0, channels, tap_bytes, row_bytes)

    @property
    def name(self) -> str:
        counts = f"{self.fewest_columns}_to_{self.columns}"
        return f"{counts}_of_{self.channels}_at_{self.tap_bytes}_{self.row_bytes}"

    def block_cycles(self, rows: int) -> float:
        """For four channels."""
        row = [line for line in self.row() if not line.startswith("beq")]
        checks = self.columns - max(self.fewest_columns, 1)
        return 22 * (0.7 if issues_pairs(self.core) else 1) + rows * (
            count_cycles(row, self.core) + checks
        )

    def row(self) -> list[str]:
        """For templates/lane_sums.c, which names the registers."""
        lines = ["2:"]
        if not self.row_bytes:
            lines += ["ldr r0, [sp]", "ldr r8, [sp, #16]", "ldr r0, [r0, r2, lsl #2]"]
            lines += ["add r8, r8, lr", "add r0, r0, r8, lsl #1"]
        for tap in range(self.columns):
            if tap and tap >= self.fewest_columns:
                lines += [f"cmp r12, #{tap}", "beq 3f"]
            at = tap * self.tap_bytes
            lines += [f"ldr r11, [r1, #{tap * self.channels}]", f"ldr r8, [r0, #{at}]"]
            last_load = [f"ldr r9, [r0, #{at + 4}]"]
            unpacking = ["sxtb16 r10, r11", "sxtb16 r11, r11, ror #8"]
            products = ["smlabb r4, r8, r10, r4", "smlatb r5, r8, r11, r5"]
            if issues_pairs(self.core):
                lines += [unpacking[0], *last_load, unpacking[1], *products]
            else:
                lines += [*last_load, *unpacking, *products]
            lines += ["smlabt r6, r9, r10, r6", "smlatt r7, r9, r11, r7"]
        lines += ["3:", *add_constant("r0", self.row_bytes)]
        return [
            *lines,
            *add_constant("r1", self.columns * self.channels),
            "subs r2, r2, #1" if self.row_bytes else "adds r2, r2, #1",
            "bne 2b",
        ]


def _count_fewest_taps(node: Node, axis: int) -> int:
    assert isinstance(node.operator, ops.DepthwiseConv2D)
    window, size = node.operator.window(node.inputs), node.input.shape[1 + axis]
    offsets = range(0, window.extent[axis], window.dilation[axis])
    starts = (
        at * window.stride[axis] - window.padding[2 * axis]
        for at in range(node.output.shape[1 + axis])
    )
    return min(sum(0 <= start + offset < size for offset in offsets) for start in starts)
