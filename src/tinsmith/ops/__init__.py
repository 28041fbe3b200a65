"""Each operator's rules, shape and reference arithmetic, defined once."""

from tinsmith.ops.activation import Activation
from tinsmith.ops.binary import Add
from tinsmith.ops.movement import Concatenation, Pad, Reshape, Slice, Transpose
from tinsmith.ops.opaque import EthosUStream, Opaque, Unsupported
from tinsmith.ops.pooling import AveragePool2D, MaxPool2D, Pool
from tinsmith.ops.softmax import Softmax
from tinsmith.ops.unary import Dequantize, Logistic, Quantize, Relu, Tanh, Unary
from tinsmith.ops.weighted import Conv2D, Convolution, DepthwiseConv2D, FullyConnected, Weighted
from tinsmith.ops.window import Window

__all__ = [
    "Activation",
    "Add",
    "AveragePool2D",
    "Concatenation",
    "Conv2D",
    "Convolution",
    "DepthwiseConv2D",
    "Dequantize",
    "EthosUStream",
    "FullyConnected",
    "Logistic",
    "MaxPool2D",
    "Opaque",
    "Pad",
    "Pool",
    "Quantize",
    "Relu",
    "Reshape",
    "Slice",
    "Softmax",
    "Tanh",
    "Transpose",
    "Unary",
    "Unsupported",
    "Weighted",
    "Window",
]
