"""From a flatbuffer operator's options and operands to one of our operators."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from tinsmith import ops
from tinsmith.formats.tflite.schema import ACTIVATIONS, names_of, schema
from tinsmith.ir import Operator, Tensor
from tinsmith.ops.window import Padding

Imported: TypeAlias = tuple[Operator, Sequence[Tensor]]


class NotImportableError(Exception):
    """Holds the reason, as a sentence."""


@dataclass(frozen=True)
class FileOperator:
    operands: Sequence[Tensor | None]
    outputs: Sequence[Tensor]
    raw_options: Any

    def input(self, index: int) -> Tensor:
        if index >= len(self.operands) or (tensor := self.operands[index]) is None:
            raise NotImportableError(f"Its input {index} is missing.")
        return tensor

    def inputs(self) -> list[Tensor]:
        return [self.input(index) for index in range(len(self.operands))]

    def integers(self, index: int, role: str) -> list[int]:
        tensor = self.input(index)
        if not tensor.is_constant or tensor.dtype.kind != "i":
            raise NotImportableError(f"Its {role} must be constant integers.")
        return [int(value) for value in tensor.values.ravel()]

    def options(self, kind: type) -> Any:
        if self.raw_options is not None and not isinstance(self.raw_options, kind):
            raise NotImportableError("Its options are those of another operator.")
        return self.raw_options or kind()


def _activation(options: Any) -> ops.Activation:
    code = options.fusedActivationFunction
    if code not in ACTIVATIONS:
        name = names_of(schema.ActivationFunctionType).get(code, code)
        raise NotImportableError(f"Its fused activation {name} is not supported.")
    return ACTIVATIONS[code]


def _padding(options: Any, window: ops.Window, image: Tensor) -> Padding:
    if options.padding not in (schema.Padding.SAME, schema.Padding.VALID):
        raise NotImportableError(f"Its padding mode {options.padding} is unknown.")
    # A malformed window or input is left for the operator's own rules to report.
    if options.padding == schema.Padding.VALID or any(window.violations()) or len(image.shape) != 4:
        return window.padding
    return window.with_same_padding(image.shape[1:3]).padding


def _weighted_inputs(operator: FileOperator) -> list[Tensor]:
    weights = operator.input(1)
    bias = operator.operands[2] if len(operator.operands) > 2 else None
    if bias is None:
        bias = Tensor.constant(
            f"{weights.name}_bias", np.zeros(operator.outputs[0].channels, np.int32)
        )
    return [operator.input(0), weights, bias]


def _convolution(kind: type[ops.Convolution], options_kind: type) -> Callable[..., Imported]:
    def convert(operator: FileOperator) -> Imported:
        options = operator.options(options_kind)
        image, weights, _ = inputs = _weighted_inputs(operator)
        if len(weights.shape) != 4:
            raise NotImportableError("Its weights must have 4 axes.")
        stride = (options.strideH, options.strideW)
        dilation = (options.dilationHFactor, options.dilationWFactor)
        window = ops.Window((weights.shape[1], weights.shape[2]), stride, dilation)
        return kind(
            _activation(options), stride, dilation, _padding(options, window, image)
        ), inputs

    return convert


def _fully_connected(operator: FileOperator) -> Imported:
    options = operator.options(schema.FullyConnectedOptionsT)
    if options.weightsFormat != schema.FullyConnectedOptionsWeightsFormat.DEFAULT:
        raise NotImportableError("Its weights are in a shuffled format.")
    # Old converters keep the axes without setting the flag that says so.
    keep_dimensions = len(operator.outputs[0].shape) != 2
    return ops.FullyConnected(_activation(options), keep_dimensions), _weighted_inputs(operator)


def _pool(kind: type[ops.Pool]) -> Callable[..., Imported]:
    def convert(operator: FileOperator) -> Imported:
        options = operator.options(schema.Pool2DOptionsT)
        window = ops.Window(
            (options.filterHeight, options.filterWidth), (options.strideH, options.strideW)
        )
        padding = _padding(options, window, operator.input(0))
        return kind(window.size, window.stride, padding, _activation(options)), operator.inputs()

    return convert


def _add(operator: FileOperator) -> Imported:
    return ops.Add(_activation(operator.options(schema.AddOptionsT))), operator.inputs()


def _softmax(operator: FileOperator) -> Imported:
    return ops.Softmax(operator.options(schema.SoftmaxOptionsT).beta), operator.inputs()


def _reshape(operator: FileOperator) -> Imported:
    # TFLite Micro, too, takes the shape from the output and never reads the second input.
    return ops.Reshape(operator.outputs[0].shape), [operator.input(0)]


def _pad(operator: FileOperator) -> Imported:
    widths = operator.integers(1, "padding")
    if len(operator.operands) != 2 or len(widths) % 2:
        raise NotImportableError("It must have one table of paddings, with two for each axis.")
    return ops.Pad(tuple(zip(widths[::2], widths[1::2], strict=True))), [operator.input(0)]


def _transpose(operator: FileOperator) -> Imported:
    return ops.Transpose(tuple(operator.integers(1, "permutation"))), [operator.input(0)]


def _slice(operator: FileOperator) -> Imported:
    source = operator.input(0)
    begin, size = operator.integers(1, "start"), operator.integers(2, "size")
    if len(begin) == len(size) == len(source.shape):
        spans = zip(begin, size, source.shape, strict=True)
        size = [whole - start if count == -1 else count for start, count, whole in spans]
    return ops.Slice(tuple(begin), tuple(size)), [source]


def _concatenation(operator: FileOperator) -> Imported:
    options = operator.options(schema.ConcatenationOptionsT)
    if _activation(options) != ops.Activation.NONE:
        raise NotImportableError("It cannot have a fused activation.")
    axis = options.axis + len(operator.outputs[0].shape) * (options.axis < 0)
    return ops.Concatenation(axis), operator.inputs()


def _plain(kind: type[ops.Unary]) -> Callable[..., Imported]:
    return lambda operator: (kind(), operator.inputs())


def _ethos_u(operator: FileOperator) -> Imported:
    # Vela's names for these four changed between releases; their positions did not.
    payload, constants, scratch, fast_scratch = (operator.input(index) for index in range(4))
    if not payload.is_constant:
        raise NotImportableError("It holds no command stream.")
    stream = ops.EthosUStream(
        payload.values.tobytes(),
        constants.values.tobytes() if constants.is_constant else b"",
        scratch.nbytes,
        0 if fast_scratch is scratch else fast_scratch.nbytes,
    )
    return stream, operator.inputs()[4:]


IMPORTERS: dict[str, Callable[[FileOperator], Imported]] = {
    "ADD": _add,
    "AVERAGE_POOL_2D": _pool(ops.AveragePool2D),
    "CONCATENATION": _concatenation,
    "CONV_2D": _convolution(ops.Conv2D, schema.Conv2DOptionsT),
    "CUSTOM:ethos-u": _ethos_u,
    "DEPTHWISE_CONV_2D": _convolution(ops.DepthwiseConv2D, schema.DepthwiseConv2DOptionsT),
    "DEQUANTIZE": _plain(ops.Dequantize),
    "FULLY_CONNECTED": _fully_connected,
    "LOGISTIC": _plain(ops.Logistic),
    "MAX_POOL_2D": _pool(ops.MaxPool2D),
    "PAD": _pad,
    "QUANTIZE": _plain(ops.Quantize),
    "RELU": _plain(ops.Relu),
    "RESHAPE": _reshape,
    "SLICE": _slice,
    "SOFTMAX": _softmax,
    "TANH": _plain(ops.Tanh),
    "TRANSPOSE": _transpose,
}
