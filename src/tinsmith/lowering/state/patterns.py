"""Recognises the ways in which a piece of state becomes its next value."""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from tinsmith.ir import Array, Graph, Node, Tensor, ops


@dataclass(frozen=True)
class ShiftRegister:
    """The state's oldest rows are cut off, and as many new frames are joined to its other end.

    Either may come first. What the joint makes is the window.
    """

    joint: Node
    axis: int
    """Of time, in the window."""
    earlier_cut: Node | None
    """If the cut comes first, so that the state is the whole window."""
    is_newest_first: bool

    @classmethod
    def find(cls, graph: Graph, old: Tensor, new: Tensor) -> Self | None:
        last = graph.producers.get(skip_reshapes(graph, new))
        if last is None:
            return None
        if isinstance(last.operator, ops.Slice):
            joint = graph.producers.get(skip_reshapes(graph, last.input))
        else:
            joint = last
        if not (joint and isinstance(joint.operator, ops.Concatenation) and len(joint.inputs) == 2):
            return None
        for side, kept in enumerate(joint.inputs):
            cut = graph.producers.get(skip_reshapes(graph, kept)) if last is joint else last
            if cut and isinstance(cut.operator, ops.Slice):
                found = cls(joint, joint.operator.axis, cut if last is joint else None, side == 1)
                if found._shifts(graph, old, cut, cut.input if last is joint else kept):
                    return found
        return None

    def _shifts(self, graph: Graph, old: Tensor, cut: Node, source: Tensor) -> bool:
        """`source` is the old state as the first of the two steps takes it."""
        if self.frames.is_constant or old is not skip_reshapes(graph, source):
            return False
        sides = {(s[: self.axis], s[self.axis + 1 :]) for s in (old.shape, self.frames.shape)}
        if self.planes > 1 and (len(sides) > 1 or len(old.shape) != len(self.frames.shape)):
            return False
        places, step = np.arange(cut.input.size), self.frames.size // self.planes
        kept = cut.operator.evaluate(cut, [places.reshape(cut.input.shape)])
        newest = slice(-step) if self.is_newest_first else slice(step, None)
        return np.array_equal(kept.ravel(), places.reshape(self.planes, -1)[:, newest].ravel())

    @property
    def frames(self) -> Tensor:
        return self.joint.inputs[0 if self.is_newest_first else 1]

    @property
    def hop(self) -> int:
        return self.frames.shape[self.axis]

    @property
    def planes(self) -> int:
        """The product of the axes before time, such as attention's heads."""
        return math.prod(self.frames.shape[: self.axis])

    @property
    def row_size(self) -> int:
        """The values of one moment. A ring keeps them together, whichever plane they are in."""
        return self.frames.size // self.hop

    def place_state(self, old: Tensor) -> Array:
        """For each of its values, the index among those of the ring's rows."""
        return self._place(old, 0)

    def place_window(self) -> Array:
        """As `place_state`. The frames follow the ring's rows, or have negative places."""
        first_row = -self.hop if self.is_newest_first else self.hop * bool(self.earlier_cut)
        return self._place(self.joint.output, first_row)

    def part_planes(self) -> "tuple[Node, WindowPart]":
        """The layer that makes the window from a copy of its rows, and which rows those are."""
        window, axis = self.joint.output, self.axis
        rows = np.moveaxis(self.place_window(), axis, 0)
        order = (*range(1, axis + 1), 0, *range(axis + 1, rows.ndim))
        source, part = replace(window, shape=rows.shape), WindowPart.of(rows, self.row_size)
        assert part
        return replace(self.joint, operator=ops.Transpose(order), inputs=(source,)), part

    def _place(self, tensor: Tensor, first_row: int) -> Array:
        places = np.arange(tensor.size) + first_row * self.row_size
        by_rows = places.reshape(-1, self.planes, self.row_size // self.planes)
        return by_rows.swapaxes(0, 1).reshape(tensor.shape)


@dataclass(frozen=True)
class WindowPart:
    """The same run of values from evenly spaced rows of a window."""

    first_row: int
    row_step: int
    row_count: int
    start: int
    width: int

    @classmethod
    def of(cls, places: Array, row_size: int) -> Self | None:
        """`places` has, for each value of a tensor, its index in the window."""
        rows, columns = np.divmod(places.ravel(), row_size)
        width = int((rows == rows[0]).sum())
        step = int(rows[width] - rows[0]) if width < rows.size else 1
        count, index = rows.size // width, np.arange(rows.size)
        is_even = (rows == rows[0] + index // width * step).all() and count * width == rows.size
        if not (step > 0 and is_even and (columns == columns[0] + index % width).all()):
            return None
        return cls(int(rows[0]), step, count, int(columns[0]), width)

    def has_frames(self, ring_rows: int) -> bool:
        last_row = self.first_row + (self.row_count - 1) * self.row_step
        return self.first_row < 0 or last_row >= ring_rows


def find_svdf(graph: Graph, old: Tensor, new: Tensor) -> Node | None:
    """The SVDF whose memory this piece is, if nothing else sees it."""
    node = graph.only_consumer(old)
    if node is None or not isinstance(node.operator, ops.Svdf) or node.input.is_constant:
        return None
    is_private = not graph.consumers[new] and graph.outputs.count(new) == 1
    is_memory = node.input is not old and node.outputs[1] is new
    return node if is_private and is_memory else None


def find_indexed_writes(graph: Graph, old: Tensor, new: Tensor) -> list[Node]:
    """In order, if nothing else changes the piece."""
    writes: list[Node] = []
    while (new := skip_reshapes(graph, new)) is not old:
        node = graph.producers.get(new)
        if node is None or not isinstance(node.operator, ops.DynamicUpdateSlice | ops.Scattering):
            return []
        writes.insert(0, node)
        new = node.input
    return writes


def skip_reshapes(graph: Graph, tensor: Tensor) -> Tensor:
    while (node := graph.producers.get(tensor)) and isinstance(node.operator, ops.Reshape):
        tensor = node.input
    return tensor
