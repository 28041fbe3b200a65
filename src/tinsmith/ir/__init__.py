"""The typed, channels-last graph that every stage reads and rewrites."""

from tinsmith.ir.graph import Graph, Node, Operator, SourceLayer
from tinsmith.ir.tensor import Array, Quantization, Shape, Tensor

__all__ = ["Array", "Graph", "Node", "Operator", "Quantization", "Shape", "SourceLayer", "Tensor"]
