"""Decompresses a weight stream.

Where a round starts depends on the one before, so a Python loop walks the rounds. It only counts
bits and notes positions; numpy then decodes all the symbols of a slice at once.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .errors import WeightStreamError
from .scaling import Integers

_NO_RUNS = 6
_NO_SLICE = 7
_RAW = 7
_PLACES = 12
_PLACE_MASK = (1 << _PLACES) - 1
_MAX_LEAD_OVER_RUNS = 8
_MAX_CODE = 511
_ENDS_EARLY = "The weight stream ends in the middle of a slice."


class _Bits:
    def __init__(self, data: bytes) -> None:
        self.data = data
        self.size = 8 * len(data)
        self.position = 0
        padded = np.frombuffer(data + bytes(4), np.uint8)
        self._words: NDArray[np.uint32] = np.ndarray(len(data) + 1, "<u4", padded.data, 0, (1,))

    def take(self, width: int) -> int:
        byte, bit = divmod(self.position, 8)
        self.position += width
        if self.position > self.size:
            raise WeightStreamError(_ENDS_EARLY)
        return int.from_bytes(self.data[byte : byte + 4], "little") >> bit & (1 << width) - 1

    def gather(self, positions: Integers, width: int) -> Integers:
        fields: Integers = self._words[positions >> 3] >> (positions & 7) & (1 << width) - 1
        return fields


class _Palette(NamedTuple):
    entries: Integers
    entry_bits: int
    direct_offset: int


class _Slice(NamedTuple):
    weight_count: int
    palette: _Palette
    raw: bool
    truncated: bool
    remainder_bits: int
    run_count: int
    run_remainder_bits: int

    @property
    def run_places(self) -> int:
        return 8 if self.run_remainder_bits == 3 else _PLACES


@dataclass
class _Track:
    """What the rounds hold for either the weights or the runs."""

    unary_words: list[int] = field(default_factory=list)
    remainder_starts: list[int] = field(default_factory=list)
    remainder_counts: list[int] = field(default_factory=list)

    def symbols(self, bits: _Bits, quotients: Integers, width: int) -> Integers:
        counts = np.array(self.remainder_counts)
        origins = np.array(self.remainder_starts) - (counts.cumsum() - counts) * width
        positions = origins.repeat(counts) + np.arange(len(quotients)) * width
        return quotients << width | bits.gather(positions, width)


def decode_weights(data: bytes, count: int) -> NDArray[np.int16]:
    """Decodes a stream that must hold exactly `count` weights."""
    bits = _Bits(data)
    weights = np.zeros(count, np.int16)
    filled = 0
    palette = None
    while bits.position < bits.size:
        run_mode = bits.take(3)
        if run_mode == _NO_SLICE:
            bits.position += -bits.position % 8
            continue
        header = _read_header(bits, run_mode, palette)
        palette = header.palette
        values, places, length = _decode_slice(bits, header)
        if filled + length > count:
            raise WeightStreamError(
                f"The weight stream holds more than the {count} weights that the command needs."
            )
        weights[filled + places] = values
        filled += length
    if filled < count:
        raise WeightStreamError(
            f"The weight stream holds {filled} weights, but the command needs {count}."
        )
    return weights


def _read_header(bits: _Bits, run_mode: int, palette: _Palette | None) -> _Slice:
    count = bits.take(15) + 1
    remainder_bits = bits.take(3)
    truncated = bool(bits.take(1))
    new_palette = bits.take(1)
    if run_mode in (4, 5) or remainder_bits == 6:
        raise WeightStreamError("A slice of the weight stream uses a reserved coding mode.")
    if new_palette:
        direct_offset, size_field, entry_bits = bits.take(5), bits.take(5), bits.take(3) + 2
        entries = [bits.take(entry_bits) for _ in range(size_field + 1 if size_field else 0)]
        palette = _Palette(np.array(entries, np.int64), entry_bits, direct_offset)
    if palette is None:
        raise WeightStreamError("The weight stream's first slice has no palette.")
    raw = remainder_bits == _RAW
    if raw:
        size = len(palette.entries)
        remainder_bits = (size - 1).bit_length() if size else palette.entry_bits
    run_count = 0 if run_mode == _NO_RUNS else count + new_palette
    return _Slice(count, palette, raw, truncated, remainder_bits, run_count, run_mode)


def _decode_slice(bits: _Bits, header: _Slice) -> tuple[Integers, Integers, int]:
    """Returns the coded weights, their places among the runs of zeros, and the whole length."""
    weight_track, run_track = _walk_rounds(bits, header)
    indices = weight_track.symbols(
        bits, _weight_quotients(weight_track, header), header.remainder_bits
    )
    entries = header.palette.entries
    codes = indices - len(entries) + header.palette.direct_offset
    in_palette = indices < len(entries)
    codes[in_palette] = entries[indices[in_palette]]
    if codes.max() > _MAX_CODE:
        raise WeightStreamError("The weight stream holds a weight beyond 9 bits.")
    values = np.where(codes & 1, -(codes >> 1), codes >> 1)
    if not header.run_count:
        return values, np.arange(header.weight_count), header.weight_count

    ones = _unpack(np.array(run_track.unary_words), header.run_places)
    quotients = _sum_until_ends(ones, ones == 0, header.run_count)
    runs = run_track.symbols(bits, quotients, header.run_remainder_bits)
    if header.run_count == header.weight_count:
        runs = np.concatenate(([0], runs))
    zeros_before = runs.cumsum()
    return (
        values,
        np.arange(header.weight_count) + zeros_before[:-1],
        header.weight_count + int(zeros_before[-1]),
    )


def _walk_rounds(bits: _Bits, header: _Slice) -> tuple[_Track, _Track]:
    weights, runs = _Track(), _Track()
    data, size, position = bits.data, bits.size, bits.position
    count, _, raw, truncated, weight_width, run_count, run_width = header
    run_places = header.run_places
    run_mask = (1 << run_places) - 1
    raw_places = 8 if weight_width > 5 else _PLACES
    known_weights = known_runs = owed_weights = owed_runs = 0
    while known_weights < count or known_runs < run_count or owed_weights or owed_runs:
        lead = known_weights - known_runs
        take_weights = known_weights < count and (not run_count or lead < _MAX_LEAD_OVER_RUNS)
        byte = position >> 3
        window = int.from_bytes(data[byte : byte + 6], "little") >> (position & 7)
        new_weights = new_runs = mask = 0
        if take_weights and not raw:
            mask = window & _PLACE_MASK
            window >>= _PLACES
            position += _PLACES
        if known_runs < run_count and lead >= 0:
            ones = window & run_mask
            window >>= run_places
            position += run_places
            runs.unary_words.append(ones)
            new_runs = min(run_places - ones.bit_count(), run_count - known_runs)
        if take_weights:
            if raw:
                new_weights = raw_places
            else:
                extra_count = mask.bit_count()
                extras = window & (1 << extra_count) - 1
                position += extra_count
                weights.unary_words.append(extras << _PLACES | mask)
                new_weights = _PLACES if truncated else _PLACES - extras.bit_count()
            new_weights = min(new_weights, count - known_weights)
        if owed_weights:
            weights.remainder_starts.append(position)
            weights.remainder_counts.append(owed_weights)
            position += owed_weights * weight_width
        if owed_runs:
            runs.remainder_starts.append(position)
            runs.remainder_counts.append(owed_runs)
            position += owed_runs * run_width
        if position > size:
            raise WeightStreamError(_ENDS_EARLY)
        owed_weights, owed_runs = new_weights, new_runs
        known_weights += new_weights
        known_runs += new_runs
    bits.position = position
    return weights, runs


def _weight_quotients(track: _Track, header: _Slice) -> Integers:
    if header.raw:
        return np.zeros(header.weight_count, np.int64)
    words = np.array(track.unary_words)
    masks = _unpack(words, _PLACES)
    # A round's extra bits are packed: the nth belongs to the nth set bit of its mask.
    extras = words[:, None] >> (_PLACES - 1 + masks.cumsum(axis=1)) & masks
    return _sum_until_ends(masks + extras, (extras == 0) | header.truncated, header.weight_count)


def _unpack(words: Integers, places: int) -> Integers:
    return words[:, None] >> np.arange(places) & 1


def _sum_until_ends(steps: Integers, ends: NDArray[np.bool_], count: int) -> Integers:
    totals = steps.cumsum()[ends.ravel()][:count]
    totals[1:] -= totals[:-1].copy()
    return totals
