"""Element-wise operators with one input."""

import math
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from tinsmith.ir import Array, Node, Shape, Tensor
from tinsmith.ops import rules, transcendental
from tinsmith.ops.activation import Activation
from tinsmith.ops.fixed_point import Rescale, round_half_away, rounding_shift

_NARROW_INTEGERS = ("int8", "uint8", "int16")


@dataclass(frozen=True)
class Unary(rules.CheckedOperator):
    def output_shape(self, inputs: Sequence[Tensor]) -> Shape:
        return inputs[0].shape

    def operand_violations(self, node: Node) -> Iterator[str]:
        return rules.quantized_operands(node)

    def table(self, node: Node) -> Array:
        """The output for each 8-bit input, indexed by the input's byte."""
        return self.evaluate(node, [np.arange(256, dtype=np.uint8).view(node.input.dtype)])


def _requantized(node: Node, values: Array, factor: float) -> Array:
    centred = values.astype(np.int64) - node.input.zero_point
    return Rescale.by(factor)(centred) + node.output.zero_point


@dataclass(frozen=True)
class Quantize(Unary):
    """From float, or from another scale or integer type. NaN becomes the lowest value."""

    kind = "QUANTIZE"

    def factor(self, node: Node) -> float:
        return node.input.scale / node.output.scale

    def operand_violations(self, node: Node) -> Iterator[str]:
        if node.input.dtype != np.float32:
            yield from rules.quantized(node.input, "input", _NARROW_INTEGERS)
        yield from rules.quantized(node.output, "output", _NARROW_INTEGERS)

    def value_violations(self, node: Node) -> Iterator[str]:
        if node.input.dtype != np.float32:
            yield from rules.representable(self.factor(node))

    def evaluate(self, node: Node, inputs: Sequence[Array]) -> Array:
        if node.input.dtype == np.float32:
            with np.errstate(over="ignore", invalid="ignore"):
                steps = round_half_away(inputs[0] / np.float32(node.output.scale))
            stored = np.where(np.isnan(steps), -np.inf, steps) + node.output.zero_point
        else:
            stored = _requantized(node, inputs[0], self.factor(node))
        return Activation.NONE.clamp(stored, node.output)


@dataclass(frozen=True)
class Dequantize(Unary):
    kind = "DEQUANTIZE"

    def operand_violations(self, node: Node) -> Iterator[str]:
        yield from rules.quantized(node.input, "input", _NARROW_INTEGERS)
        yield from rules.typed(node.output, "output", ("float32",))

    def evaluate(self, node: Node, inputs: Sequence[Array]) -> Array:
        centred = inputs[0].astype(np.float32) - np.float32(node.input.zero_point)
        return centred * np.float32(node.input.scale)


@dataclass(frozen=True)
class Relu(Unary):
    kind = "RELU"

    def value_violations(self, node: Node) -> Iterator[str]:
        return rules.representable(node.input.scale / node.output.scale)

    def evaluate(self, node: Node, inputs: Sequence[Array]) -> Array:
        factor = float(np.float32(node.input.scale) / np.float32(node.output.scale))
        return Activation.RELU.clamp(_requantized(node, inputs[0], factor), node.output)


@dataclass(frozen=True)
class _Sigmoid(Unary):
    """An S-shaped curve, computed on inputs with four integer bits and saturated beyond."""

    output_bits: ClassVar[int]
    output_zero_point: ClassVar[int]

    @abstractmethod
    def curve(self, values: Array, integer_bits: int) -> Array: ...

    def value_violations(self, node: Node) -> Iterator[str]:
        scale, zero_point = 2.0**-self.output_bits, self.output_zero_point
        output = node.output
        if not math.isclose(output.scale, scale, rel_tol=1e-3) or output.zero_point != zero_point:
            yield f"Its output must have scale {scale} and zero point {zero_point}."
        yield from rules.representable(node.input.scale * 2**26)

    def evaluate(self, node: Node, inputs: Sequence[Array]) -> Array:
        rescale = Rescale.by(node.input.scale * 2**27)
        radius = math.floor(math.ldexp(15, 27 - int(rescale.shifts[0])))
        centred = inputs[0].astype(np.int64) - node.input.zero_point
        inside = np.where(np.abs(centred) < radius, centred, 0)
        curve = rounding_shift(self.curve(rescale(inside), 4), 31 - self.output_bits)
        stored = np.select(
            [centred <= -radius, centred >= radius], [-128, 127], curve + self.output_zero_point
        )
        return Activation.NONE.clamp(stored, node.output)


@dataclass(frozen=True)
class Logistic(_Sigmoid):
    kind = "LOGISTIC"
    output_bits = 8
    output_zero_point = -128

    def curve(self, values: Array, integer_bits: int) -> Array:
        return transcendental.logistic(values, integer_bits)


@dataclass(frozen=True)
class Tanh(_Sigmoid):
    kind = "TANH"
    output_bits = 7
    output_zero_point = 0

    def curve(self, values: Array, integer_bits: int) -> Array:
        return transcendental.tanh(values, integer_bits)
