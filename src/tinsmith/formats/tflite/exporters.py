"""From one of our nodes to a flatbuffer operator's options and extra operands."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from tinsmith import ops
from tinsmith.errors import TinsmithError, refusal
from tinsmith.formats.tflite.schema import schema
from tinsmith.ir import Node, Tensor


def padding_mode(node: Node) -> int | None:
    """SAME or VALID, whichever gives the node's geometry; None if neither does."""
    assert isinstance(node.operator, ops.Convolution | ops.Pool)
    window, size = node.operator.window(node.inputs), node.input.shape[1:3]
    if not any(window.padding):
        return int(schema.Padding.VALID)
    same = window.with_same_padding(size)
    agree = same.padding[::2] == window.padding[::2] and same.output_size(
        size
    ) == window.output_size(size)
    return int(schema.Padding.SAME) if agree else None


def export_operator(node: Node) -> tuple[Any, Sequence[Tensor]]:
    """The options table or None, and the constant operands that follow the node's inputs."""

    def integers(role: str, values: Any) -> Tensor:
        return Tensor.constant(f"{node.output.name}_{role}", np.array(values, np.int32))

    if isinstance(node.operator, ops.Weighted) and node.operator.arithmetic != ops.Arithmetic.TFLM:
        raise _inexpressible(node, "rounds as the MAX7800x does")
    match operator := node.operator:
        case ops.Conv2D():
            return schema.Conv2DOptionsT(**_convolution(operator, node)), ()
        case ops.DepthwiseConv2D():
            fields = {"depthMultiplier": operator.multiplier(node), **_convolution(operator, node)}
            return schema.DepthwiseConv2DOptionsT(**fields), ()
        case ops.FullyConnected():
            fields = {"keepNumDims": operator.keep_dimensions, **_fused(operator.activation)}
            return schema.FullyConnectedOptionsT(**fields), ()
        case ops.MaxPool2D(size=(height, width)) | ops.AveragePool2D(size=(height, width)):
            fields = {"filterHeight": height, "filterWidth": width, **_sliding(operator, node)}
            return schema.Pool2DOptionsT(**fields), ()
        case ops.Add():
            return schema.AddOptionsT(**_fused(operator.activation)), ()
        case ops.Softmax():
            return schema.SoftmaxOptionsT(beta=operator.beta), ()
        case ops.Concatenation():
            return schema.ConcatenationOptionsT(axis=operator.axis), ()
        case ops.Reshape() if not isinstance(operator, ops.Passthrough):
            return None, [integers("shape", operator.shape)]
        case ops.Pad():
            return None, [integers("padding", operator.widths)]
        case ops.Transpose():
            return None, [integers("permutation", operator.permutation)]
        case ops.Slice():
            return None, [integers("begin", operator.begin), integers("size", operator.size)]
        case ops.Quantize() | ops.Dequantize() | ops.Relu() | ops.Logistic() | ops.Tanh():
            return None, ()
    raise _inexpressible(node, f"is a {operator.name}")


def _inexpressible(node: Node, reason: str) -> TinsmithError:
    return refusal(
        "no_tflite_form",
        f"The layer that writes {node.output.name!r} {reason}, which a .tflite file cannot "
        "express. --runtime tflm needs such a file.",
        "Compile without --runtime tflm.",
    )


def _fused(activation: ops.Activation) -> dict[str, int]:
    return {"fusedActivationFunction": getattr(schema.ActivationFunctionType, activation.name)}


def _sliding(operator: ops.Convolution | ops.Pool, node: Node) -> dict[str, int]:
    mode = padding_mode(node)
    if mode is None:
        raise TypeError(f"padding {operator.padding} of {operator.name} has no .tflite form")
    height, width = operator.stride
    return {"padding": mode, "strideH": height, "strideW": width, **_fused(operator.activation)}


def _convolution(operator: ops.Convolution, node: Node) -> dict[str, int]:
    height, width = operator.dilation
    return {"dilationHFactor": height, "dilationWFactor": width, **_sliding(operator, node)}
