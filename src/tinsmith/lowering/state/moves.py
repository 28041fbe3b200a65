"""The CPU's work on the state that is no layer's: copies, and a ring's reads and pushes."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np

from tinsmith.ir import Node, Tensor, ops
from tinsmith.lowering.cpu.units import Foreign
from tinsmith.lowering.kernels.interface import RoutinesBeside, StateRing
from tinsmith.lowering.kernels.plain.movement.update import describe_block
from tinsmith.lowering.kernels.support.basics import CLAMP, LOOP_HINTS, MOVE_BYTES, RING
from tinsmith.lowering.program.actions import Access, Address, Argument, KernelCall
from tinsmith.lowering.program.code import Constant, Routine
from tinsmith.lowering.state.patterns import WindowPart
from tinsmith.lowering.targets.cores import Core

routine = RoutinesBeside(__name__)
_COPY_BLOCKS = routine("copy_blocks", 0, RING, LOOP_HINTS, template="copy_forward", words=4)
_COPY_WORDS = routine("copy_words", 0, RING, LOOP_HINTS, template="copy_forward", words=1)
_SAVE_BLOCK = routine("save_block", 160, CLAMP, MOVE_BYTES)
_SAVE_ROWS = routine("save_rows", 80, CLAMP, MOVE_BYTES)
_MIX_PLANES = routine("mix_planes", 70, LOOP_HINTS)
_SWAP = routine("swap_saved", 90, LOOP_HINTS)
LABEL = "state"
_BLOCK_BYTES = 16
_MOST_BYTES_IN_WORDS = 64
_CYCLES_PER_COPY = 30
_CYCLES_PER_SWAPPED_BYTE = 8

Call: TypeAlias = tuple[Routine, Sequence[Argument]]


def estimate_copy_cycles(size: int, pieces: int, core: Core) -> float:
    per_byte = 0.25 if core.simd == "helium" else 0.9
    return size * per_byte + pieces * _CYCLES_PER_COPY


def weigh_slide(frames: Tensor, window: Tensor, planes: int, core: Core) -> tuple[int, int]:
    """The size and the pieces of aligned copies that would take as long."""
    if frames.nbytes // planes % 4 == 0:
        return window.nbytes, 2 + planes
    # Such a step leaves words unaligned, so the smaller cores move single bytes.
    slowness = {"helium": 1, "dsp": 2}.get(core.simd, 10)
    return slowness * window.nbytes, 2 + 2 * planes


def _specialise(
    template: str, code_bytes: int, longest: int, *sizes: int, is_newest_first: bool = False
) -> Routine:
    """For copies of up to `longest` bytes, whose sizes and offsets are multiples of the `sizes`.

    They are often so short that a call of `move_bytes` would take longer than the copy itself.
    """
    unit = math.gcd(*sizes)
    is_short = unit % 4 == 0 and longest <= _MOST_BYTES_IN_WORDS
    copy = _COPY_BLOCKS if unit % _BLOCK_BYTES == 0 else _COPY_WORDS if is_short else MOVE_BYTES
    return _move_by(copy, template, code_bytes, is_newest_first)


def _move_by(copy: Routine, template: str, code_bytes: int, is_newest_first: bool) -> Routine:
    name = f"{template}{'_in_front' * is_newest_first}_in_{copy.name.partition('_')[2]}"
    parameters = {"copy": copy.name, "is_newest_first": is_newest_first}
    return routine(name, code_bytes, RING, copy, template=template, **parameters)


@dataclass(frozen=True)
class SavedPieces:
    """What a write at an index replaces: each piece's offset as an int32, then all their bytes."""

    home: Tensor
    copy: Tensor
    count: int
    piece_bytes: int


@dataclass(frozen=True)
class Move(Foreign):
    can_fail: bool = False
    inputs: tuple[Tensor, ...] = ()
    outputs: tuple[Tensor, ...] = ()
    commits: Tensor | None = None
    """The home that it brings up to date from its first input, once nothing needs the old value."""
    is_whole: bool = False
    """That input is the home's whole next value, so it could be computed right there."""
    saves: SavedPieces | None = None


@dataclass(frozen=True)
class Moves:
    """Makes the moves for one core."""

    core: Core

    def copy(self, source: Tensor, target: Tensor) -> Move:
        def calls(start: Address, end: Address) -> list[Call]:
            return [(MOVE_BYTES, (start, end, source.nbytes))]

        return self._make((source,), (target,), calls, source.nbytes)

    def store(self, source: Tensor, home: Tensor) -> Move:
        move = self.copy(source, home)
        return replace(move, outputs=(), commits=home, is_whole=True)

    def mix_planes(self, source: Tensor, target: Tensor, planes: int, count: int) -> Move:
        """From `count` frames for each plane, to as many rows that each have all planes."""
        if planes == 1:
            return self.copy(source, target)
        size = source.nbytes // (planes * count)

        def calls(start: Address, end: Address) -> list[Call]:
            return [(_MIX_PLANES, (start, end, planes, count, size))]

        return self._make((source,), (target,), calls, source.nbytes * _CYCLES_PER_SWAPPED_BYTE)

    def slide(self, frames: Tensor, window: Tensor, planes: int, is_newest_first: bool) -> Move:
        sizes = (window.nbytes // planes, frames.nbytes // planes)
        if is_newest_first:
            # Only this copy can move bytes upwards.
            code = _move_by(MOVE_BYTES, "slide_window", 90, is_newest_first)
        else:
            code = _specialise("slide_window", 90, window.nbytes - sizes[1], *sizes)

        def calls(new: Address, home: Address) -> list[Call]:
            return [(code, (home, planes, *sizes, new))]

        work = weigh_slide(frames, window, planes, self.core)
        return self._make((frames,), (window,), calls, *work)

    def push(self, source: Tensor, count: int, ring: StateRing) -> Move:
        """The newest `count` rows of the source replace the ring's oldest."""
        size, template = count * ring.row_bytes, "push_rows" if count > 1 else "push_row"
        code = _specialise(template, 70, size, ring.row_bytes, is_newest_first=ring.is_newest_first)

        def calls(start: Address, home: Address) -> list[Call]:
            rows = start + (0 if ring.is_newest_first else source.nbytes - size)
            return [(code, (home, ring.rows, ring.row_bytes, rows, *[count] * (count > 1)))]

        move = self._make((source,), (ring.memory,), calls, size)
        return replace(move, outputs=(), commits=ring.memory)

    def read(self, ring: StateRing, frames: Tensor, part: WindowPart, target: Tensor) -> Move:
        size = target.dtype.itemsize
        rows = (part.first_row, part.row_step, part.row_count, part.start * size, part.width * size)
        is_dense = part.row_step == 1 and part.width * size == ring.row_bytes
        longest = target.nbytes if is_dense else part.width * size
        code = _specialise("read_ring", 140, longest, ring.row_bytes, *rows[3:])

        first_frame = ring.find_first_frame(frames)

        def calls(home: Address, *others: Address) -> list[Call]:
            new = others[0] if len(others) > 1 else "NULL"
            return [(code, (home, ring.rows, ring.row_bytes, new, first_frame, *rows, others[-1]))]

        inputs = (ring.memory, frames) if part.has_frames(ring.rows) else (ring.memory,)
        pieces = min(part.row_count, 3) if is_dense else part.row_count
        return self._make(inputs, (target,), calls, target.nbytes, pieces)

    def save(self, write: Node, index: int) -> Move:
        """What that write at an index is about to replace. Its operands are all inputs here."""
        home, *operands = write.inputs
        if isinstance(write.operator, ops.DynamicUpdateSlice):
            axes, count = describe_block(write)
            table = Address(0, Constant(f"saved_axes_{index}", axes, node=index))
            code, piece_bytes, place = _SAVE_BLOCK, operands[0].nbytes // count, 1
            geometry: tuple[Argument, ...] = (table, len(axes) - 1)
        else:
            code, piece_bytes, place = _SAVE_ROWS, home.nbytes // home.shape[0], 0
            count, geometry = operands[0].size, (home.shape[0],)
        copy = Tensor("saved", (count * (4 + piece_bytes),), np.dtype(np.uint8))

        def calls(whole: Address, *others: Address) -> list[Call]:
            return [(code, (whole, others[place], *geometry, count, piece_bytes, others[-1]))]

        move = self._make(write.inputs, (copy,), calls, copy.nbytes, count)
        return replace(move, saves=SavedPieces(home, copy, count, piece_bytes))

    def swap(self, saved: SavedPieces, *, backwards: bool) -> Move:
        """Takes a write back, or makes it again. Opposite orders keep a repeated index right."""

        def calls(home: Address, copy: Address) -> list[Call]:
            return [(_SWAP, (home, copy, saved.count, saved.piece_bytes, int(backwards)))]

        work = saved.copy.nbytes * _CYCLES_PER_SWAPPED_BYTE
        return self._make((saved.home, saved.copy), (), calls, work)

    def _make(
        self,
        inputs: tuple[Tensor, ...],
        outputs: tuple[Tensor, ...],
        calls: Callable[..., list[Call]],
        size: int,
        pieces: int = 1,
    ) -> Move:
        """`calls` is given the address of each input and output."""
        cycles = estimate_copy_cycles(size, pieces, self.core)

        def actions(access: Callable[[Tensor], Access], _: Address) -> list[KernelCall]:
            reads, writes = tuple(map(access, inputs)), tuple(map(access, outputs))
            made = calls(*(each.address for each in (*reads, *writes)))
            share = cycles / len(made)
            return [
                KernelCall(LABEL, code, tuple(given), reads, writes, cycles=share, moves_state=True)
                for code, given in made
            ]

        return Move(actions, inputs=inputs, outputs=outputs)
