"""The reference interpreter."""

from collections.abc import Sequence

from tinsmith.ir import Array, Graph, Tensor


def evaluate_all(graph: Graph, inputs: Sequence[Array]) -> dict[Tensor, Array]:
    """The value of every input and every computed tensor."""
    values = dict(zip(graph.inputs, inputs, strict=True))
    for node in graph.nodes:
        operands = [
            tensor.values if tensor.is_constant else values[tensor] for tensor in node.inputs
        ]
        values[node.output] = node.operator.evaluate(node, operands)
    return values


def evaluate(graph: Graph, inputs: Sequence[Array]) -> list[Array]:
    values = evaluate_all(graph, inputs)
    return [values[tensor] for tensor in graph.outputs]
