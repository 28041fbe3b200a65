"""Finds the cheapest way for each layer that reads a shift register to get its rows from a ring."""

import math
from collections.abc import Collection
from dataclasses import replace

import numpy as np

from tinsmith.ir import Array, Node, Tensor, ops
from tinsmith.lowering.cpu.views import TENSOR_ALIGNMENT
from tinsmith.lowering.kernels.interface import MatrixView, RingInput, Site
from tinsmith.lowering.kernels.plain.rings.lines import swap_sides
from tinsmith.lowering.state.choosing import KernelChoice, StateReader
from tinsmith.lowering.state.patterns import ShiftRegister, WindowPart
from tinsmith.lowering.state.views import find_products, find_steps, follow_views


class RingReaders:
    def __init__(
        self, register: ShiftRegister, old: Tensor, window: RingInput, choice: KernelChoice
    ) -> None:
        self._graph, self._row_size = choice.graph, register.row_size
        self._window, self._choice = window, choice
        roots = {old: register.place_state(old)}
        if register.joint in self._graph.nodes:
            roots[register.joint.output] = register.place_window()
        self._views = follow_views(self._graph, roots, choice.numbering)
        self.cuts = [n for n in self._graph.nodes if any(t in self._views for t in n.outputs)]
        """The nodes that make the window, and its views and those of the state."""
        self.parts: dict[Tensor, WindowPart] = {}
        """The tensors that can be copied straight out of the ring."""
        self._readers: list[StateReader] = []
        self.thinned: dict[Node, Node] = {}
        """For a dilated layer, one without dilation whose input is a part with just its taps."""
        for tensor, places in self._views.items():
            self._add_part(tensor, places)
        for node in self._graph.nodes:
            reads_a_view = any(tensor in self._views for tensor in node.inputs)
            if not reads_a_view or node in self.cuts or node not in choice.numbering:
                continue
            if isinstance(node.operator, ops.Concatenation):
                self._follow_join(node, node.operator)
            elif node.input in self._views and all(t.is_constant for t in node.inputs[1:]):
                self._follow(node)
        for found in find_products(self._graph, window.ring.memory, self._views, choice.numbering):
            self._follow_product(*found)
        self.in_ring = choice.choose_in_place(self._readers)
        """The layers that read the ring itself."""
        for reader in self.in_ring:
            self.thinned.pop(reader.node, None)

    def find_needed(self, exposed: Collection[Tensor]) -> set[Tensor]:
        """The views that something needs in one block."""
        served = {node for reader in self.in_ring for node in (reader.node, *reader.skipped)}
        served |= {*self.thinned, *self.cuts}
        needed: set[Tensor] = set()
        for tensor in reversed(self._views):
            readers = self._graph.consumers[tensor]
            # A view that is no part is made from the one before it.
            passed_on = (n.output for n in readers if n in self.cuts and n.output not in self.parts)
            if tensor in exposed or not served.issuperset(readers) or needed & set(passed_on):
                needed.add(tensor)
        return needed

    def _add_part(self, tensor: Tensor, places: Array) -> bool:
        if part := WindowPart.of(places, self._row_size):
            self.parts[tensor] = part
        return part is not None

    def _follow(self, node: Node) -> None:
        is_part = node.input in self.parts
        if not (layer := node if is_part else self._reorder(node)):
            return
        is_convolution = isinstance(node.operator, ops.Conv2D | ops.DepthwiseConv2D)
        if is_convolution and is_part and (thinned := self._thin_out(node)):
            self.thinned[node] = thinned
        if site := self._describe_site(layer, node, layer.input, self._window):
            self._readers.append(StateReader(node, site, self.thinned.get(node, node)))

    def _reorder(self, node: Node) -> Node | None:
        """A layer with the same output, whose input has its values in the ring's order."""
        places, operator = self._views[node.input], node.operator
        if isinstance(operator, ops.Reduction):
            order = np.argsort(np.negative(find_steps(places)), kind="stable").tolist()
            kept = [axis for axis in order if axis not in operator.axes and places.shape[axis] > 1]
            if kept != sorted(kept):
                return None
            places = places.transpose(order)
            operator = replace(operator, axes=tuple(sorted(map(order.index, operator.axes))))
            layer = replace(
                node, operator=operator, inputs=(replace(node.input, shape=places.shape),)
            )
        elif isinstance(operator, ops.FullyConnected) and node.inputs[1].channels == places.size:
            weights, order = node.inputs[1], np.argsort(places, axis=None)
            weights = replace(weights, data=np.ascontiguousarray(weights.values[:, order]))
            layer = replace(node, inputs=(replace(node.input), weights, node.inputs[2]))
            places = places.ravel()[order]
        elif isinstance(operator, ops.Convolution | ops.Pool) and 1 in node.output.shape[1:3]:
            layer, places = swap_sides(node), places.swapaxes(1, 2)
        else:
            return None
        return layer if self._add_part(layer.input, places) else None

    def _follow_product(self, node: Node, view: MatrixView, makers: list[Node]) -> None:
        """Time may run along the columns of its second matrices, as for keys, or along the rows."""
        assert isinstance(node.operator, ops.BatchMatMul)
        _, depth, columns = node.operator.sizes(node.inputs)
        first_rows, starts = np.divmod(view.starts, self._row_size)
        view = replace(view, starts=tuple(starts.tolist()))
        if view.column_step > view.depth_step:
            count, time_step, view = columns, view.column_step, replace(view, column_step=0)
        else:
            count, time_step, view = depth, view.depth_step, replace(view, depth_step=0)
        last = starts.max() + (depth - 1) * view.depth_step + (columns - 1) * view.column_step
        if np.ptp(first_rows) or time_step % self._row_size or last >= self._row_size:
            return
        part = WindowPart(int(first_rows[0]), time_step // self._row_size, count, 0, self._row_size)
        rows = _narrow(self._window, part)
        site = Site(node, self._choice.numbering[node], ring_input=rows, matrix_view=view)
        self._readers.append(StateReader(node, site, node, makers))

    def _follow_join(self, join: Node, operator: ops.Concatenation) -> None:
        """A layer may take the window's edges as further rows."""
        kept = next((tensor for tensor in join.inputs if tensor in self.parts), None)
        if kept is None or math.prod(join.output.shape[: operator.axis]) > 1:
            return
        place, width = join.inputs.index(kept), self.parts[kept].width
        before, after = join.inputs[:place], join.inputs[place + 1 :]
        if len(before) > 1 or len(after) > 1:
            return
        # Whoever pinned an edge reuses its memory as soon as the window is joined.
        if any(t.is_constant or t.size % width or t in self._choice.pinned for t in before + after):
            return
        chain = [join]
        while (node := self._graph.only_consumer(chain[-1].output)) and isinstance(
            node.operator, ops.Reshape
        ):
            chain.append(node)
        if node and node in self._choice.numbering and all(t.is_constant for t in node.inputs[1:]):
            first, last = (next(iter(side), None) for side in (before, after))
            window = replace(self._window, before=first, after=last)
            if site := self._describe_site(node, node, kept, window):
                self._readers.append(StateReader(node, site, node, chain))

    def _thin_out(self, node: Node) -> Node | None:
        operator, places = node.operator, self._views[node.input]
        assert isinstance(operator, ops.Convolution)
        window = operator.window(node.inputs)
        for axis in (0, 1):
            is_padded = any(window.padding[2 * axis : 2 * axis + 2])
            if window.dilation[axis] == 1 or node.output.shape[1 + axis] > 1 or is_padded:
                continue
            taps = places.take(np.arange(window.size[axis]) * window.dilation[axis], 1 + axis)
            if self._add_part(source := replace(node.input, shape=taps.shape), taps):
                dilation = (1, window.dilation[1]) if axis == 0 else (window.dilation[0], 1)
                undilated = replace(operator, dilation=dilation)
                return replace(node, operator=undilated, inputs=(source, *node.inputs[1:]))
        return None

    def _describe_site(
        self, layer: Node, origin: Node, kept: Tensor, window: RingInput
    ) -> Site | None:
        """None for rows that are less aligned than kernels expect."""
        part, size = self.parts[kept], kept.dtype.itemsize
        alignment = math.gcd(part.width * size, TENSOR_ALIGNMENT)
        if math.gcd(part.start, self._row_size) * size % alignment:
            return None
        return Site(layer, self._choice.numbering[origin], ring_input=_narrow(window, part))


def _narrow(window: RingInput, part: WindowPart) -> RingInput:
    return replace(
        window,
        first_row=part.first_row,
        row_step=part.row_step,
        first_byte=part.start * window.frames.dtype.itemsize,
        row_size=part.width,
        reads_frames=part.has_frames(window.ring.rows),
    )
