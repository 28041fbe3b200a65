"""Operators that only the MAX7800x's networks have."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import StrEnum
from functools import reduce

import numpy as np

from tinsmith.ir import Array, Node, Shape, Tensor
from tinsmith.ops import rules
from tinsmith.ops.activation import Activation
from tinsmith.ops.movement import Reshape
from tinsmith.ops.pooling import Pool
from tinsmith.ops.unary import Unary
from tinsmith.ops.window import Pair, Window


@dataclass(frozen=True)
class Passthrough(Reshape):
    """A layer that only copies. It matters to hand placement, and costs a CPU nothing."""

    kind = "PASSTHROUGH"


@dataclass(frozen=True)
class Abs(Unary):
    """Of the stored value; -128 becomes 127."""

    kind = "SATURATING_ABS"

    def value_violations(self, node: Node) -> Iterator[str]:
        return _unscaled(node)

    def evaluate(self, node: Node, inputs: Sequence[Array]) -> Array:
        return Activation.NONE.clamp(np.abs(inputs[0].astype(np.int16)), node.output)


@dataclass(frozen=True)
class _UnpaddedPool(Pool):
    def value_violations(self, node: Node) -> Iterator[str]:
        if any(self.padding) or self.activation != Activation.NONE:
            yield "It can have no padding and no activation."


@dataclass(frozen=True)
class TruncatingAveragePool2D(_UnpaddedPool):
    """The mean is rounded toward zero."""

    kind = "TRUNCATING_AVERAGE_POOL_2D"

    def evaluate(self, node: Node, inputs: Sequence[Array]) -> Array:
        sums = self._combine(node, inputs[0], np.add, 0)
        means: Array = np.sign(sums) * (np.abs(sums) // (self.size[0] * self.size[1]))
        return means.astype(node.output.dtype)


@dataclass(frozen=True)
class DilatedMaxPool2D(_UnpaddedPool):
    kind = "DILATED_MAX_POOL_2D"

    dilation: Pair = (1, 1)

    def window(self, inputs: Sequence[Tensor]) -> Window:
        return Window(self.size, self.stride, self.dilation)

    def evaluate(self, node: Node, inputs: Sequence[Array]) -> Array:
        return self._combine(node, inputs[0], np.maximum, 0).astype(node.output.dtype)


class Combiner(StrEnum):
    ADD = "add"
    SUB = "sub"
    OR = "or"
    XOR = "xor"


_FUNCTIONS: dict[Combiner, np.ufunc] = {
    Combiner.ADD: np.add,
    Combiner.SUB: np.subtract,
    Combiner.OR: np.bitwise_or,
    Combiner.XOR: np.bitwise_xor,
}


@dataclass(frozen=True)
class Elementwise(rules.CheckedOperator):
    """Stored values of one shape, combined from left to right at full width and clamped once."""

    kind = "ELEMENTWISE"
    input_count = None

    function: Combiner

    def output_shape(self, inputs: Sequence[Tensor]) -> Shape:
        return inputs[0].shape

    def operand_violations(self, node: Node) -> Iterator[str]:
        yield from rules.quantized(node.output, "output")
        for tensor in node.inputs:
            yield from rules.quantized(tensor, "input")
        if len(node.inputs) < 2 or len({tensor.shape for tensor in node.inputs}) > 1:
            yield "It needs two or more inputs of one shape."

    def value_violations(self, node: Node) -> Iterator[str]:
        return _unscaled(node)

    def evaluate(self, node: Node, inputs: Sequence[Array]) -> Array:
        combined = reduce(_FUNCTIONS[self.function], (x.astype(np.int32) for x in inputs))
        return Activation.NONE.clamp(combined, node.output)


def _unscaled(node: Node) -> Iterator[str]:
    output = node.output
    if output.zero_point or any(t.quantization != output.quantization for t in node.inputs):
        yield "Its inputs and output must share one scale, and have no zero point."
