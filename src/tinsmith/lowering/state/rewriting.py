"""From a graph with state to one whose layers and moves work on the state where it lies."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from tinsmith.ir import Graph, Node, Tensor, ops
from tinsmith.lowering.cpu.views import alignment_of
from tinsmith.lowering.kernels.interface import RingInput, Site, StateRing
from tinsmith.lowering.kernels.support.fields import element_strides
from tinsmith.lowering.program.state import POSITION_BYTES, StateLayout, StatePiece
from tinsmith.lowering.request import LoweringRequest
from tinsmith.lowering.state.choosing import KernelChoice, StateReader, WindowSlide
from tinsmith.lowering.state.moves import LABEL, Move, Moves, weigh_slide
from tinsmith.lowering.state.patterns import (
    ShiftRegister,
    WindowPart,
    find_indexed_writes,
    find_svdf,
    skip_reshapes,
)
from tinsmith.lowering.state.ring_readers import RingReaders
from tinsmith.lowering.state.views import REARRANGING, find_products, find_steps, follow_views
from tinsmith.lowering.targets.processor import Processor
from tinsmith.sizes import align

_SKIPPED = (*REARRANGING, ops.Unary, ops.Broadcasting)
"""The layers that a kernel may do without, by reading the state where it lies."""
_MOVE = ops.Unsupported(LABEL, "It only moves state.")


@dataclass(frozen=True)
class HousedGraph:
    graph: Graph
    """It has no state. The moves that commit a next value come last."""
    layout: StateLayout = field(default_factory=StateLayout)
    homes: Mapping[Tensor, int] = field(default_factory=dict)
    """The tensors that lie in the state, with their offsets in its content."""
    exposed: Collection[Tensor] = ()
    """Those that must not, as something needs them in the arena, or after the state has changed."""
    moves: Mapping[Node, Move] = field(default_factory=dict)
    sites: Mapping[Node, Site] = field(default_factory=dict)
    """For the layers that were changed."""
    origins: Mapping[Node, Node] = field(default_factory=dict)
    """What each of those was, and the node of its site."""
    dropped: frozenset[Node] = frozenset()
    """Layers that only prepared the state for others, and no longer have code of their own."""


def house_state(
    graph: Graph,
    whole: Graph,
    foreign: Collection[Node],
    pinned: Collection[Tensor],
    processor: Processor,
    request: LoweringRequest,
) -> HousedGraph:
    """`graph` is in its final order. `whole` also has the layers within its foreign nodes."""
    if not graph.states:
        return HousedGraph(graph)
    return _StateRewriter(graph, whole, foreign, pinned, processor, request).rewrite()


class _StateRewriter:
    def __init__(
        self,
        graph: Graph,
        whole: Graph,
        foreign: Collection[Node],
        pinned: Collection[Tensor],
        processor: Processor,
        request: LoweringRequest,
    ) -> None:
        self._numbering = {node: index for index, node in enumerate(whole.nodes)}
        self._graph, self._whole, self._foreign, self._pinned = graph, whole, foreign, pinned
        self._choice = KernelChoice(graph, self._numbering, processor, request, pinned)
        self._steps = {node: step for step, node in enumerate(graph.nodes)}
        failing = [n for n in graph.nodes if n in foreign or isinstance(n.operator, ops.Custom)]
        last_failure = max(map(self._steps.__getitem__, failing), default=-1)
        uses_callbacks = request.settings.io == "callbacks"
        self._last_failure = len(graph.nodes) if uses_callbacks else last_failure
        self._exposed = {*graph.data_outputs, *(t for node in failing for t in node.inputs)}
        self._make = Moves(processor.core)
        self._alignment = max(map(alignment_of, graph.state_inputs))
        self._size = 0
        self._homes: dict[Tensor, int] = {}
        self._moves: dict[Node, Move] = {}
        self._sites: dict[Node, Site] = {}
        self._origins: dict[Node, Node] = {}
        self._replacements: dict[Node, list[Node]] = {}
        self._first: list[Node] = []
        self._lazy_loads: dict[Tensor, Node] = {}
        self._commits: list[Node] = []

    def rewrite(self) -> HousedGraph:
        graph = self._graph
        pairs = list(zip(graph.state_inputs, graph.state_outputs, strict=True))
        # An NPU may give only the new rows of a shift register, so `whole` has other outputs.
        patterns = list(map(self._find_pattern, graph.state_inputs, self._whole.state_outputs))
        # What is committed must keep its value while other pieces change.
        for (_, new), pattern in zip(pairs, patterns, strict=True):
            if isinstance(pattern, ShiftRegister):
                self._exposed.add(pattern.frames if pattern.joint in self._steps else new)
            elif not pattern:
                self._exposed.add(new)
        pieces = []
        for (old, new), pattern in zip(pairs, patterns, strict=True):
            if isinstance(pattern, ShiftRegister):
                pieces.append(self._house_register(pattern, old, new))
            elif isinstance(pattern, Node):
                pieces.append(self._house_svdf(pattern))
            elif pattern:
                pieces.append(self._house_writes(pattern, old))
            else:
                pieces.append(self._house_plainly(old, new))
        nodes = self._drop_unread(list(self._list_nodes()))
        return HousedGraph(
            replace(
                graph, nodes=nodes, inputs=graph.data_inputs, outputs=graph.data_outputs, states=()
            ),
            StateLayout(tuple(pieces), self._size, self._alignment),
            self._homes,
            self._exposed,
            self._moves,
            self._sites,
            self._origins,
            frozenset(graph.nodes) - {self._origins.get(node, node) for node in nodes},
        )

    def _find_pattern(self, old: Tensor, new: Tensor) -> ShiftRegister | Node | list[Node]:
        whole = self._whole
        register = ShiftRegister.find(whole, old, new)
        if register and (register.planes == 1 or self._list_steps_to_joint(register, old)):
            return register
        writes = find_indexed_writes(whole, old, new)
        on_cpu = writes if all(node in self._steps for node in writes) else []
        return find_svdf(self._graph, old, new) or on_cpu

    def _house_plainly(self, old: Tensor, new: Tensor) -> StatePiece:
        home, loads = self._place(old, offset := self._reserve(old.nbytes))
        if loads:
            self._lazy_loads[old] = loads[0]
        self._commits.append(self._add_move(self._make.store(new, home)))
        self._read_matrices_in_place(old)
        self._read_matrices_in_place(new)
        return StatePiece(offset)

    def _house_svdf(self, node: Node) -> StatePiece:
        old, rows = node.inputs[-1], node.inputs[2].channels
        ring, piece = self._reserve_ring(rows, old.nbytes // rows)
        newest = replace(old, name="newest", shape=(old.size // rows,))
        layer = replace(node, outputs=(node.output, newest))
        site = Site(layer, self._numbering[node], ring_input=RingInput(ring, node.input))
        changed = replace(layer, inputs=(node.input, ring.memory))
        self._replacements[node] = [self._add_layer(changed, node, site)]
        self._commits.append(self._add_move(self._make.push(newest, 1, ring)))
        return replace(piece, is_transposed=True)

    def _house_register(self, register: ShiftRegister, old: Tensor, new: Tensor) -> StatePiece:
        joint, row_bytes = register.joint, register.row_size * old.dtype.itemsize
        rows, arriving, start = old.nbytes // row_bytes, register.frames, self._size
        ring, piece = self._reserve_ring(rows, row_bytes, register.is_newest_first)
        mixes_planes = register.planes > 1 and register.hop > 1
        # Whoever pinned the frames reuses their memory as soon as the window is joined.
        frames = replace(arriving) if mixes_planes or arriving in self._pinned else arriving
        # Sliding destroys the old value at once, so nothing may fail or need it.
        chain, slide = self._list_steps_to_joint(register, old), None
        if chain and self._last_failure < 0 and self._exposed.isdisjoint(chain):
            weight = weigh_slide(arriving, joint.output, register.planes, self._make.core)
            slide = WindowSlide(old.nbytes, weight)
        choice = replace(self._choice, slide=slide)
        readers = RingReaders(register, old, RingInput(ring, frames), choice)
        needed = readers.find_needed(self._exposed)
        if slide and sum(each.nbytes for each in needed) >= slide.least_bytes:
            self._size = start
            return self._house_window(register)

        def read(tensor: Tensor, part: WindowPart | None = None) -> Node:
            part = part or readers.parts[tensor]
            return self._add_move(self._make.read(ring, frames, part, tensor))

        if old in readers.parts:
            self._lazy_loads[old] = read(old)
        for node in readers.cuts:
            if node is not joint and node.input in needed:
                needed.add(node.output)
            elif node.output in readers.parts:
                self._replacements[node] = [read(node.output)]
            elif node is joint:
                parting, part = register.part_planes()
                self._replacements[node] = [
                    read(parting.input, part),
                    self._add_layer(parting, node),
                ]
        self._replace_layers(readers.in_ring)
        for node, thinned in readers.thinned.items():
            self._replacements[node] = [read(thinned.input), self._add_layer(thinned, node)]
        if joint not in self._steps:
            frames = new
        elif frames is not arriving:
            planes = register.planes if mixes_planes else 1
            move = self._make.mix_planes(arriving, frames, planes, register.hop)
            self._replacements[joint].insert(0, self._add_move(move))
        self._commits.append(self._add_move(self._make.push(frames, min(register.hop, rows), ring)))
        if register.planes > 1:
            return replace(piece, strides=tuple(find_steps(register.place_state(old))))
        return piece

    def _list_steps_to_joint(self, register: ShiftRegister, old: Tensor) -> list[Tensor]:
        """The old state, and its forms on the way there. Nothing if anything else reads one."""
        chain = [old]
        while (reader := self._graph.only_consumer(chain[-1])) is not register.joint:
            if not reader or not (
                reader is register.earlier_cut or isinstance(reader.operator, ops.Reshape)
            ):
                return []
            chain.append(reader.output)
        return chain

    def _house_window(self, register: ShiftRegister) -> StatePiece:
        joint, planes, frames = register.joint, register.planes, register.frames
        home, loads = self._place(joint.output, offset := self._reserve(joint.output.nbytes))
        slide = self._make.slide(frames, home, planes, register.is_newest_first)
        self._replacements[joint] = [self._add_move(slide), *loads]
        self._read_matrices_in_place(joint.output)
        if register.earlier_cut:
            return StatePiece(offset)
        offset += 0 if register.is_newest_first else frames.nbytes // planes
        return StatePiece(offset, strides=tuple(element_strides(home.shape) if planes > 1 else ()))

    def _house_writes(self, writes: Sequence[Node], old: Tensor) -> StatePiece:
        offset = self._reserve(old.nbytes)
        for version, write in zip((old, *(node.output for node in writes)), writes, strict=False):
            self._exposed.update(self._list_read_late(version, write))
            self._read_matrices_in_place(version, before=write)
        self._read_matrices_in_place(writes[-1].output)
        self._first += self._place(old, offset)[1]
        for write in writes:
            index, before = self._numbering[write], replace(write.input)
            self._homes[before] = offset
            after, loads = self._place(write.output, offset)
            changed = replace(write, inputs=(before, *write.inputs[1:]), outputs=(after,))
            nodes = [
                self._add_layer(changed, write, Site(changed, index, is_in_place=True)),
                *loads,
            ]
            if self._steps[write] < self._last_failure:
                nodes.insert(0, self._add_move(self._make.save(changed, index)))
            self._replacements[write] = nodes
        return StatePiece(offset)

    def _list_read_late(self, tensor: Tensor, write: Node) -> Iterator[Tensor]:
        """The tensor and its views, where they are read during or after the write."""
        for reader in self._graph.consumers.get(tensor, ()):
            if self._steps[reader] > self._steps[write] or tensor in write.inputs[1:]:
                yield tensor
            elif isinstance(reader.operator, ops.Reshape | ops.Slice):
                yield from self._list_read_late(reader.output, write)

    def _read_matrices_in_place(self, source: Tensor, before: Node | None = None) -> None:
        """Attention splits a cache into heads, and repeats them. Its products can do without."""
        graph = self._graph
        if source not in graph.consumers:
            return
        roots = {source: np.arange(source.size).reshape(source.shape)}
        views = follow_views(graph, roots, self._numbering)
        readers = []
        for node, view, _ in find_products(graph, source, views, self._numbering):
            is_late = before and self._steps[node] > self._steps[before]
            if not (is_late or skip_reshapes(graph, node.inputs[1]) is source):
                site = Site(node, self._numbering[node], matrix_view=view)
                readers.append(StateReader(node, site, node))
        self._replace_layers(self._choice.choose_in_place(readers))

    def _reserve(self, size: int) -> int:
        offset = align(self._size, self._alignment)
        self._size = offset + size
        return offset

    def _reserve_ring(
        self, rows: int, row_bytes: int, is_newest_first: bool = False
    ) -> tuple[StateRing, StatePiece]:
        memory = Tensor("ring", (POSITION_BYTES + rows * row_bytes,), np.dtype(np.uint8))
        self._homes[memory] = offset = self._reserve(memory.nbytes)
        ring = StateRing(memory, rows, row_bytes, is_newest_first)
        return ring, StatePiece(offset + POSITION_BYTES, rows)

    def _place(self, tensor: Tensor, offset: int) -> tuple[Tensor, list[Node]]:
        """The tensor at home, and the move that brings it into the arena if it is needed there."""
        home = replace(tensor) if tensor in self._exposed else tensor
        self._homes[home] = offset
        return home, [] if home is tensor else [self._add_move(self._make.copy(home, tensor))]

    def _add_move(self, move: Move) -> Node:
        self._moves[node := Node(_MOVE, move.inputs, move.outputs)] = move
        return node

    def _add_layer(self, node: Node, origin: Node, site: Site | None = None) -> Node:
        self._sites[node] = site = site or Site(node, self._numbering[origin])
        self._origins[node] = self._origins[site.node] = origin
        return node

    def _replace_layers(self, readers: Sequence[StateReader]) -> None:
        for reader in readers:
            changed = replace(reader.node, inputs=reader.site.operands)
            self._replacements[reader.node] = [self._add_layer(changed, reader.node, reader.site)]

    def _list_nodes(self) -> Iterator[Node]:
        """A piece that is needed in the arena is loaded just before its first use."""
        yield from self._first
        for original in self._graph.nodes:
            for node in self._replacements.get(original, [original]):
                yield from (self._lazy_loads.pop(t) for t in node.inputs if t in self._lazy_loads)
                yield node
        yield from self._lazy_loads.values()
        yield from self._commits

    def _drop_unread(self, nodes: Sequence[Node]) -> tuple[Node, ...]:
        read, kept = set(self._graph.data_outputs), []
        for node in reversed(nodes):
            if move := self._moves.get(node):
                is_optional = not (move.commits or move.saves or node.output in self._homes)
            else:
                is_optional = isinstance(node.operator, _SKIPPED) and node not in self._foreign
            if not is_optional or node.output in read:
                read.update(node.inputs)
                kept.append(node)
        return tuple(reversed(kept))
