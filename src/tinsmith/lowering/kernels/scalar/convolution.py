"""Convolutions that multiply two pixels at once, in tiles that fill the core's registers."""

import math
from dataclasses import dataclass

import numpy as np

from tinsmith.ir import Node, ops
from tinsmith.lowering.kernels.exact_forms import Filters, has_plain_filters
from tinsmith.lowering.kernels.interface import (
    Field,
    Invocation,
    Kernel,
    RoutinesBeside,
    Site,
)
from tinsmith.lowering.kernels.registry import BLOCK_OR_LIST, offers
from tinsmith.lowering.kernels.scalar.finishing import SCALES, Finish
from tinsmith.lowering.kernels.support.basics import WINDOW
from tinsmith.lowering.kernels.support.fields import as_convolution, nest_fields
from tinsmith.lowering.program.code import Routine
from tinsmith.lowering.targets.cores import Core

routine = RoutinesBeside(__name__)
_SOURCE = routine("patch_source", 0, WINDOW)
_LAYER = routine("paired_layer", 0, _SOURCE, SCALES)
_OFFSET = 0x7F00
"""What the kernel adds to every two products, to make them unsigned."""
_GREATEST_DEPTH = 4096
"""Beyond it, the scratch would outgrow the tensors of any small model."""
_BATCHES = (2, 4, 8)


@dataclass(frozen=True)
class _Tile:
    pairs: int
    """Of pixels."""
    filters: int

    @property
    def pixels(self) -> int:
        return 2 * self.pairs

    def step_cycles(self, core: Core) -> float:
        """For four values of the window."""
        sums, loads = self.pairs * self.filters, 4 * (self.pairs + self.filters)
        if core.pipeline == "cortex-m3":
            return 12 * sums + loads + 2 * self.filters + 6
        return 14 * sums + loads + 5


def _is_matrix_product(node: Node) -> bool:
    operator = node.operator
    if not has_plain_filters(node):
        return False
    if isinstance(operator, ops.DepthwiseConv2D):
        is_dense = node.input.channels == 1
    else:
        is_dense = not isinstance(operator, ops.Conv2D) or operator.groups(node) == 1
    return is_dense and node.inputs[1].size <= _GREATEST_DEPTH * node.output.channels


@offers(
    ops.Convolution, ops.FullyConnected, on="scalar", when=_is_matrix_product, reads=BLOCK_OR_LIST
)
def offer_paired(site: Site, operator: ops.Weighted) -> list[Kernel]:
    finish = Finish.of(Filters.of(site.node))
    return [_build_kernel(site, finish, tile, 1) for tile in _list_tiles(site)]


@offers(ops.Convolution, on="scalar", when=_is_matrix_product, use="lavish", reads=BLOCK_OR_LIST)
def offer_batches(site: Site, operator: ops.Weighted) -> list[Kernel]:
    """Weights that overflow the cache of a slow flash are read once for several tiles."""
    processor = site.processor
    if not (processor.wait_states and 0 < processor.cache_bytes < site.node.inputs[1].size):
        return []
    finish, tile = Finish.of(Filters.of(site.node)), _list_tiles(site)[0]
    return [_build_kernel(site, finish, tile, tiles) for tiles in _BATCHES]


def _list_tiles(site: Site) -> list[_Tile]:
    """The fastest first. Two sums for each pair and filter must stay in registers."""
    return [_Tile(2, 4), _Tile(1, 4)] if site.processor.core.registers > 16 else [_Tile(1, 2)]


def _build_kernel(site: Site, finish: Finish, tile: _Tile, tiles: int) -> Kernel:
    node, processor = site.node, site.processor
    count, values = finish.filters.weights.shape
    more_filters = (0, -count % tile.filters)
    weights = np.pad(finish.filters.weights, (more_filters, (0, -values % 4)))
    depth, groups = weights.shape[1], len(weights) // tile.filters
    packed = weights.reshape(groups, tile.filters, -1, 2).swapaxes(1, 2)
    records = finish.records - [_OFFSET * depth // 2, 0, 0, 0]
    rows, width, images, window = as_convolution(node)
    patches, gathering = _describe_patches(site, values)
    group_bytes = tile.filters * (depth + 16)
    cached_groups = max(processor.cache_bytes // (2 * group_bytes), 1)
    fields: dict[str, Field] = {
        "weights": site.constant("paired_weights", np.ascontiguousarray(packed, np.int8)),
        **finish.fields(site, "paired", np.pad(records, (more_filters, (0, 0)))),
        "depth": depth,
        "tiles": tiles,
        "span": tile.filters * (cached_groups if tiles > 1 else groups),
        **patches,
        **nest_fields("patches", window),
    }
    rate = processor.core.cycles_per_instruction
    result = finish.instructions + 2
    per_group = depth // 4 * tile.step_cycles(processor.core) + rate * (12 + 6 * tile.filters)
    per_tile = groups * per_group + rate * (
        75 + tile.pairs * gathering + tile.pixels * count * result
    )

    def cycles(band: int) -> float:
        tile_count = math.ceil(band * width / tile.pixels)
        waits = processor.stall_cycles(groups * group_bytes, math.ceil(tile_count / tiles))
        return float(60 * rate + tile_count * per_tile + waits)

    call = Invocation(_routine_for(site, tile, finish), fields)
    return Kernel((call,), cycles, rows, 4 * tile.pairs * depth * tiles, images)


def _describe_patches(site: Site, values: int) -> tuple[dict[str, Field], float]:
    """The members, and the instructions that gather a pair of pixels."""
    node, operator = site.node, site.node.operator
    copying = 5.8 * values
    window = operator.window(node.inputs) if isinstance(operator, ops.Convolution) else None
    is_one_tap = window and window.size == window.stride == (1, 1) and not any(window.padding)
    if window is None or (is_one_tap and not site.lists_rows):
        return {"is_pointwise": 1, "patches.channels": values}, 25 + copying
    (tall, wide), (_, height, width, channels) = window.size, node.input.shape
    has_gaps = window.extent != window.size
    padding = np.full(wide * channels, node.input.zero_point, np.int8)
    fields: dict[str, Field] = {
        "padding": site.constant("row_padding", padding) if any(window.padding) else None,
        "channels": channels,
        "inside_rows": 0 if has_gaps else max(height - tall + 1, 0),
        "inside_columns": max(width - wide + 1, 0),
    }
    at_ends = min(sum(window.padding[:2]) / (window.stride[0] * node.output.shape[1]), 1)
    at_sides = min(2 * sum(window.padding[2:]) / (window.stride[1] * node.output.shape[2]), 1)
    runs = tall * (wide if has_gaps else at_ends + at_sides * wide)
    per_row = 14 + 6 * site.lists_rows
    return nest_fields("patches", fields), 85 + per_row * tall + 45 * runs + copying


def _routine_for(site: Site, tile: _Tile, finish: Finish) -> Routine:
    gather = routine(
        f"gather_one_of_{tile.pairs}_pairs", 800, _SOURCE, template="gather_pair", pairs=tile.pairs
    )
    gather, results = site.adapt(gather), tile.pixels * tile.filters
    code = routine(
        f"paired_{tile.pixels}_by_{tile.filters}_{finish.rounding}",
        500 + results * (26 + 3 * finish.instructions),
        *(_LAYER, gather),
        template="paired_convolution",
        pairs=tile.pairs,
        filters=tile.filters,
        rounding=finish.rounding,
        gather=gather.name,
    )
    return site.adapt(code)
