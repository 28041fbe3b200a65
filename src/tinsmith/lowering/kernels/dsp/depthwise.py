"""Depthwise convolutions of any size, four channels at a time."""

import math
from functools import lru_cache

import numpy as np

from tinsmith.ir import Array, ops
from tinsmith.lowering.kernels.dsp.common import BASICS, add_activation, halves, records
from tinsmith.lowering.kernels.dsp.depthwise_3x3 import build_depthwise_3x3
from tinsmith.lowering.kernels.dsp.finishing import requantize
from tinsmith.lowering.kernels.dsp.four_channels import (
    FOUR_SUMS,
    find_depthwise_rounding,
    multiply_tap_pairs,
)
from tinsmith.lowering.kernels.dsp.listing import (
    BYTES_PER_INSTRUCTION,
    REGISTERS,
    add_constant,
    arrange,
    count_cycles,
)
from tinsmith.lowering.kernels.exact_forms import (
    Filters,
    SingleRounding,
    has_plain_filters,
    has_plain_filters_on_one_channel,
)
from tinsmith.lowering.kernels.interface import Field, Kernel, RoutinesBeside, Site
from tinsmith.lowering.kernels.registry import BLOCK_OR_LIST, offers
from tinsmith.lowering.kernels.support.basics import WINDOW
from tinsmith.lowering.kernels.support.fields import tap_table_fields, tap_table_instructions
from tinsmith.lowering.targets.cores import Core

routine = RoutinesBeside(__name__)
_MOST_TAPS = 100
"""Each takes a pointer on the stack."""
_LARGEST_MULTIPLIER = 1024
"""Outputs are stored at immediate offsets."""


@offers(ops.DepthwiseConv2D, on="dsp", when=has_plain_filters, reads=BLOCK_OR_LIST)
@offers(ops.Conv2D, on="dsp", when=has_plain_filters_on_one_channel, reads=BLOCK_OR_LIST)
def offer_depthwise(site: Site, operator: ops.Convolution) -> list[Kernel]:
    filters = Filters.of(site.node)
    if (form := find_depthwise_rounding(filters)) is None:
        return []
    kernels = (
        build_depthwise_3x3(site, operator, filters, form),
        _any_size(site, filters.weights, form),
    )
    return [add_activation(kernel, site) for kernel in kernels if kernel]


def _any_size(site: Site, weights: Array, form: SingleRounding) -> Kernel | None:
    node = site.node
    channels, taps = node.input.channels, weights.shape[1]
    multiplier = node.output.channels // channels
    if channels < 4 or taps > _MOST_TAPS or multiplier > _LARGEST_MULTIPLIER:
        return None
    step = form.negative_step
    lines = _list_pixel_loop(site.processor.core, taps, multiplier, step)
    code = routine(
        f"depthwise_{taps}_taps{f'_times_{multiplier}' * (multiplier > 1)}{'_signed' * bool(step)}",
        260 + int(BYTES_PER_INSTRUCTION * len(lines)),
        *(BASICS, WINDOW),
        template="depthwise",
        taps=taps,
        multiplier=multiplier,
        negative_step=step,
        lines=lines,
    )
    packed = _records(weights << form.headroom, form, multiplier)
    fields: dict[str, Field] = {
        "records": site.constant("fours", packed),
        "filter_words": packed.size // multiplier,
        **tap_table_fields(site),
    }
    width, core = node.output.shape[2], site.processor.core
    rate, stall_cycles = core.cycles_per_instruction, site.processor.stall_cycles
    per_pixel = multiplier * (22 * rate + math.ceil(channels / 4) * count_cycles(lines, core))
    per_row = tap_table_instructions(node) * rate + width * per_pixel
    return Kernel.sliding(
        node,
        site.adapt(code),
        fields,
        lambda rows: 40 * rate + rows * per_row + stall_cycles(packed.nbytes, rows * width),
    )


@lru_cache(maxsize=64)
def _list_pixel_loop(core: Core, taps: int, multiplier: int, negative_step: int) -> list[str]:
    """r0 is the record, r1 the table of taps, r2 the output and r3 the offset from the taps."""

    def load_tap(value: str, tap: int) -> list[str]:
        return [f"ldr {value}, [r1, #{4 * tap}]", f"ldr {value}, [{value}, r3]"]

    def load_weights(value: str, channel: int, pair: int) -> str:
        return f"ldr {value}, [r0, #{16 * (1 + pair) + 4 * channel}]"

    lines = [f"ldr {total}, [r0, #{4 * channel}]" for channel, total in enumerate(FOUR_SUMS)]
    lines += multiply_tap_pairs(taps // 2, load_tap, load_weights)
    at = 16 + 8 * taps
    if taps % 2:
        lines += load_tap("$last", taps - 1)
        for half, rotation in enumerate(("", ", ror #8")):
            low, high = FOUR_SUMS[half::2]
            lines += [f"sxtb16 $values{half}, $last{rotation}"]
            lines += [f"ldr $weights{half}, [r0, #{at - 8 + 4 * half}]"]
            lines += [f"smlabb {low}, $values{half}, $weights{half}, {low}"]
            lines += [f"smlatt {high}, $values{half}, $weights{half}, {high}"]
    for channel, total in enumerate(FOUR_SUMS):
        scaling = [f"${name}{channel}" for name in ("multiplier", "addend", "shift")]
        lines += [f"ldr {scaling[i]}, [r0, #{at + 8 * channel + 4 * i}]" for i in range(2)]
        lines += [f"ldrb {scaling[2]}, [r0, #{at + 32 + channel}]"]
        lines += requantize(total, scaling[0], scaling[1], scaling[2], negative_step)
        lines += [f"strb {total}, [r2, #{channel * multiplier}]"]
    lines += [f"ldr $step, [r0, #{at + 36}]", *add_constant("r0", at + 40), "add r3, r3, $step"]
    if multiplier == 1:
        lines += ["add r2, r2, $step"]
    else:
        lines += [f"movw $multiplier, #{multiplier}", "mla r2, $step, $multiplier, r2"]
    return arrange([*lines, "cmp $step, #0", "bne 1b"], REGISTERS[4:10], core)


def _records(weights: Array, form: SingleRounding, multiplier: int) -> Array:
    """As templates/depthwise.c describes. The last four channels may overlap those before."""
    channels, taps = len(weights) // multiplier, weights.shape[1]
    starts = np.minimum(np.arange(0, channels, 4), channels - 4)
    fours = np.add.outer(starts, np.arange(4)) * multiplier
    outputs = np.concatenate([fours + index for index in range(multiplier)])
    chosen = weights[outputs]
    words = [halves(chosen[..., tap], chosen[..., tap + 1]) for tap in range(0, taps - 1, 2)]
    if taps % 2:
        words.append(halves(chosen[:, :2, -1], chosen[:, 2:, -1]))
    scaling = np.stack([form.multipliers[outputs], form.addends[outputs]], axis=2).reshape(-1, 8)
    return records(
        form.bias[outputs] << form.headroom,
        *words,
        scaling,
        (form.shifts[outputs] << 8 * np.arange(4)).sum(axis=1),
        np.tile(np.diff(starts, append=starts[-1]), multiplier),
    )
