"""What the kernels on a ring share: a list of their taps' rows, and the sums over those."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from tinsmith.ir import Array
from tinsmith.lowering.kernels.dsp.common import BASICS as DSP_BASICS
from tinsmith.lowering.kernels.helium.routines import BASICS as HELIUM_BASICS
from tinsmith.lowering.kernels.interface import Field, RingInput, RoutinesBeside
from tinsmith.lowering.kernels.support.basics import ASSEMBLY_SUPPORT, LOOP_HINTS, RING
from tinsmith.lowering.program.code import Routine
from tinsmith.lowering.targets.cores import Core

routine = RoutinesBeside(__name__)
TAP_ROWS = routine("tap_rows", 0, LOOP_HINTS)
LIST_TAPS = routine("list_taps", 120, RING, TAP_ROWS)
_POINTER_BYTES = 8
"""Any library also builds for a PC."""
_MOST_UNROLLED = 8


def tap_fields(window: RingInput, first: int, step: int, count: int) -> dict[str, Field]:
    """For a member `taps`."""
    ring = window.ring
    members = {"rows": ring.rows, "row_bytes": ring.row_bytes}
    members["first_frame"] = ring.find_first_frame(window.frames)
    members |= {"first": first, "step": step, "count": count}
    return {f"taps.{name}": value for name, value in members.items()}


def count_list_bytes(taps: int) -> int:
    """With room to align it."""
    return _POINTER_BYTES * taps + 4


def estimate_list_cycles(taps: int, core: Core) -> float:
    return (30 + 7 * taps) * core.cycles_per_instruction


@dataclass(frozen=True)
class TapSums:
    """For each channel, the sum of value * weight over the taps, in 32 bits."""

    core: Core
    value: np.dtype[Any]
    weight: np.dtype[Any]
    taps: int
    channels: int

    @property
    def assembly(self) -> str | None:
        if self.value.kind == "f" or self.channels < 4:
            return None
        if self.core.simd == "dsp":
            return "dsp" if self.value == self.weight == np.int16 else None
        if self.core.simd == "helium":
            return "helium"
        is_small = not self.core.is_host and self.taps < 2**16
        return "thumb_1" if is_small and self.value == self.weight else None

    @property
    def lanes(self) -> int:
        """The channels of one block. Any that are left over are taken one by one."""
        sizes = (16, 8, 4) if self.assembly == "helium" else (4,)
        return next(n for n in sizes if (self.channels - self.channels % 4) % n == 0)

    @property
    def unrolled(self) -> int:
        """The taps in one round of the assembly's loop."""
        return max(n for n in range(1, _MOST_UNROLLED + 1) if self.taps % n == 0)

    def pack(self, weights: Array) -> Array:
        """From [channel][tap] to [block][tap][lane], and then the rest as it is."""
        whole = self.channels - self.channels % 4
        blocks = weights[:whole].reshape(-1, self.lanes, self.taps).swapaxes(1, 2)
        return np.concatenate([blocks.ravel(), weights[whole:].ravel()])

    @property
    def routine(self) -> Routine:
        """It takes the list of taps, the packed weights, the sums and the number of channels."""
        has_rest = self.channels % 4 > 0
        parts = [self.assembly, f"sum_{self.taps}_taps", self.value.name, self.weight.name]
        name = "_".join(filter(None, [*parts, f"by_{self.lanes}", "and_rest" * has_rest]))
        basics = {"helium": HELIUM_BASICS, "dsp": DSP_BASICS}.get(self.assembly or "")
        return routine(
            name,
            160 + 80 * has_rest + 30 * self.unrolled * (self.assembly == "dsp"),
            basics or ASSEMBLY_SUPPORT,
            template="sum_taps",
            has_rest=has_rest,
            **{k: getattr(self, k) for k in ("value", "weight", "taps", "lanes", "unrolled")},
            assembly=self.assembly,
        )

    @property
    def cycles(self) -> float:
        rate, rest = self.core.cycles_per_instruction, self.channels % 4
        in_assembly = {"helium": 1.2 + 3 / self.lanes, "dsp": 2.7, "thumb_1": 8.3}
        each = in_assembly.get(self.assembly or "", 5 * rate)
        return 30 + (self.channels - rest) * (3 + each * self.taps) + rest * self.taps * 8 * rate
