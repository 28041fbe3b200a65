"""The rows of a ring's window that each output pixel of a convolution or pool reads."""

import math
from dataclasses import dataclass
from typing import Self

from tinsmith.ir import Node, ops
from tinsmith.ir.passes.image_sides import turn_operator, turn_tensor
from tinsmith.lowering.kernels.interface import Field, RingInput, Site
from tinsmith.lowering.kernels.plain.rings.taps import tap_fields


def find_time_axis(site: Site) -> int | None:
    """Which of an image's two sides runs along the window's rows, as 0 or 1."""
    assert site.ring_input
    shape, row_size = site.node.input.shape, site.ring_input.row_size
    sides = (
        side
        for side in (0, 1)
        if math.prod(shape[: 1 + side]) == 1 and math.prod(shape[2 + side :]) == row_size
    )
    return next(sides, None)


def swap_sides(node: Node) -> Node:
    """The convolution or pool for an image whose height and width have traded places."""
    inputs = tuple(map(turn_tensor, node.inputs))
    return Node(turn_operator(node), inputs, (turn_tensor(node.output),), node.sources)


@dataclass(frozen=True)
class RingLine:
    """Each of a line of outputs reads `taps` whole rows of the layer's input."""

    source: RingInput
    taps: int
    outputs: int = 1
    stride: int = 1
    dilation: int = 1

    @classmethod
    def of(cls, site: Site, operator: ops.Convolution | ops.Pool) -> Self | None:
        """None if the layer has padding, slides across the rows, or slides over any edges."""
        node, source = site.node, site.ring_input
        assert source
        window, side = operator.window(node.inputs), find_time_axis(site)
        if side is None or any(window.padding):
            return None
        if window.size[1 - side] != node.input.shape[2 - side]:
            return None
        if source.edges and window.size != node.input.shape[1:3]:
            return None
        outputs = node.output.shape[1 + side]
        return cls(source, window.size[side], outputs, window.stride[side], window.dilation[side])

    @property
    def is_one_block(self) -> bool:
        """The taps of an output follow one another in the window, with nothing between them."""
        return self.source.row_step * self.dilation == 1 and self.source.has_whole_rows

    @property
    def fields(self) -> dict[str, Field]:
        """`taps`, `outputs`, the `skip` in rows between outputs, and a row's `start`."""
        source = self.source
        step, skip = source.row_step * self.dilation, source.row_step * self.stride
        count = self.taps - sum(edge.size for edge in source.edges) // source.row_size
        taps = tap_fields(source, source.first_row, step, count)
        return taps | {"outputs": self.outputs, "skip": skip, "start": source.first_byte}
