"""Each operator's rules, shape and reference arithmetic, defined once."""

from tinsmith.ops.activation import Activation
from tinsmith.ops.ai8x import (
    Abs,
    Combiner,
    DilatedMaxPool2D,
    Elementwise,
    Passthrough,
    TruncatingAveragePool2D,
)
from tinsmith.ops.arithmetic import Arithmetic
from tinsmith.ops.binary import Add
from tinsmith.ops.movement import Concatenation, Pad, Reshape, Slice, Transpose
from tinsmith.ops.opaque import EthosUStream, Opaque, Unsupported
from tinsmith.ops.pooling import AveragePool2D, MaxPool2D, Pool
from tinsmith.ops.softmax import Softmax
from tinsmith.ops.unary import Dequantize, Logistic, Quantize, Relu, Tanh, Unary
from tinsmith.ops.weighted import (
    Conv2D,
    Convolution,
    DepthwiseConv2D,
    FullyConnected,
    UpsamplingConv2D,
    Weighted,
)
from tinsmith.ops.window import Window

__all__ = [
    "Abs",
    "Activation",
    "Add",
    "Arithmetic",
    "AveragePool2D",
    "Combiner",
    "Concatenation",
    "Conv2D",
    "Convolution",
    "DepthwiseConv2D",
    "Dequantize",
    "DilatedMaxPool2D",
    "Elementwise",
    "EthosUStream",
    "FullyConnected",
    "Logistic",
    "MaxPool2D",
    "Opaque",
    "Pad",
    "Passthrough",
    "Pool",
    "Quantize",
    "Relu",
    "Reshape",
    "Slice",
    "Softmax",
    "Tanh",
    "Transpose",
    "TruncatingAveragePool2D",
    "Unary",
    "Unsupported",
    "UpsamplingConv2D",
    "Weighted",
    "Window",
]
