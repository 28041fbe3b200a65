"""Element-wise operators with two inputs, which broadcast as in NumPy."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from tinsmith.ir import Array, Node, Shape, Tensor
from tinsmith.ops import rules
from tinsmith.ops.activation import Activation
from tinsmith.ops.fixed_point import Rescale

ADD_HEADROOM_BITS = 20


@dataclass(frozen=True)
class Add(rules.CheckedOperator):
    """Both inputs are brought to a common fine scale, summed, and rescaled."""

    kind = "ADD"
    input_count = 2

    activation: Activation = Activation.NONE

    def factors(self, node: Node) -> tuple[float, float, float]:
        """For the first input, the second input and the sum."""
        first, second = (tensor.scale for tensor in node.inputs)
        common = 2 * max(first, second)
        return first / common, second / common, common / (node.output.scale * 2**ADD_HEADROOM_BITS)

    def output_shape(self, inputs: Sequence[Tensor]) -> Shape:
        return np.broadcast_shapes(inputs[0].shape, inputs[1].shape)

    def operand_violations(self, node: Node) -> Iterator[str]:
        yield from rules.quantized_operands(node)
        yield from rules.quantized(node.inputs[1], "second input")
        first, second = (tensor.shape for tensor in node.inputs)
        sizes = zip(reversed(first), reversed(second), strict=False)
        if any(a != b and 1 not in (a, b) for a, b in sizes):
            yield f"Its inputs {list(first)} and {list(second)} do not broadcast."

    def value_violations(self, node: Node) -> Iterator[str]:
        if self.factors(node)[2] >= 1:
            yield "Its output scale is too small for the scales of its inputs."

    def evaluate(self, node: Node, inputs: Sequence[Array]) -> Array:
        *input_factors, output_factor = self.factors(node)
        first, second = (
            Rescale.by(factor)((values.astype(np.int64) - tensor.zero_point) << ADD_HEADROOM_BITS)
            for factor, values, tensor in zip(input_factors, inputs, node.inputs, strict=True)
        )
        scaled = Rescale.by(output_factor)(first + second)
        return self.activation.clamp(scaled + node.output.zero_point, node.output)
