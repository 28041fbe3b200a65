"""Chooses between a kernel that reads the state where it lies, and one that is given a copy."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from tinsmith.ir import Graph, Node, Tensor, ops
from tinsmith.lowering.cpu.sharing import FEWEST_SPARED_BYTES, find_layout
from tinsmith.lowering.cpu.slicing import is_sliced
from tinsmith.lowering.kernels.interface import Site
from tinsmith.lowering.kernels.registry import candidates
from tinsmith.lowering.request import LoweringRequest
from tinsmith.lowering.state.moves import estimate_copy_cycles
from tinsmith.lowering.targets.processor import Processor

_CYCLES_PER_LOOK_UP = 2
"""Of a copy that also converts its values."""
_SLOWDOWN = 0.05
_SLOWDOWN_TO_SPARE_ARENA = 0.2
"""The share of a layer's time that is given up in order not to copy its rows."""


@dataclass(frozen=True, eq=False)
class StateReader:
    """A layer that could read the state where it lies, at that site."""

    node: Node
    site: Site
    otherwise: Node
    """The layer that would be given a copy."""
    skipped: Sequence[Node] = ()
    """What would have made that copy, beside the views of the state."""

    @property
    def copied(self) -> Tensor:
        return self.otherwise.inputs[1 if self.site.matrix_view else 0]


@dataclass(frozen=True)
class WindowSlide:
    least_bytes: int
    """If copies out of a ring come to as much, sliding moves no more, and needs no arena."""
    weight: tuple[int, int]
    """As `weigh_slide` gives it."""


@dataclass(frozen=True)
class KernelChoice:
    graph: Graph
    numbering: Mapping[Node, int]
    processor: Processor
    request: LoweringRequest
    pinned: Collection[Tensor]
    slide: WindowSlide | None = None
    """If a window can be put in one block within the state. Any other copy is in the arena."""

    def choose_in_place(self, readers: Sequence[StateReader]) -> list[StateReader]:
        """Those that read a piece where it lies.

        If one needs its window in a block, the window slides for all. So one may lose what the
        others gain.
        """
        losses = {reader: self._estimate_loss(reader) for reader in readers}
        chosen = [reader for reader in readers if losses[reader] <= self._estimate_copy(reader)]
        copied = (each.copied for each in readers if each not in chosen)
        if self.slide and sum(tensor.nbytes for tensor in copied) >= self.slide.least_bytes:
            sliding = estimate_copy_cycles(*self.slide.weight, self.processor.core)
            return list(readers) if sum(losses.values()) <= sliding else chosen
        return chosen

    def _estimate_loss(self, reader: StateReader) -> float:
        """The cycles that reading in place adds to the layer's own, beyond what is allowed."""
        site, processor = reader.site, self.processor
        if is_sliced(site.node, self.request) or not (kernels := candidates(site, processor)):
            return math.inf
        usual = candidates(Site(reader.otherwise, site.index), processor)
        if self._shares_weights(reader.otherwise):
            layouts = set(map(find_layout, usual))
            kernels = tuple(kernel for kernel in kernels if find_layout(kernel) in layouts)
        stays_in_state = self.slide and not (site.ring_input and site.ring_input.edges)
        allowed = 1 + (_SLOWDOWN if stays_in_state else _SLOWDOWN_TO_SPARE_ARENA)
        in_place = min((kernel.whole_cycles for kernel in kernels), default=math.inf)
        return in_place - allowed * min(kernel.whole_cycles for kernel in usual)

    def _estimate_copy(self, reader: StateReader) -> float:
        view, copied = reader.site.matrix_view, reader.copied
        cycles = estimate_copy_cycles(copied.nbytes, 3, self.processor.core)
        return cycles + _CYCLES_PER_LOOK_UP * copied.size * bool(view and view.table is not None)

    def _shares_weights(self, node: Node) -> bool:
        """With other layers, so that a layout of its own would store them a second time."""
        if not isinstance(node.operator, ops.Weighted):
            return False
        weights = node.inputs[1]
        return (len(self.graph.consumers[weights]) - 1) * weights.nbytes >= FEWEST_SPARED_BYTES
