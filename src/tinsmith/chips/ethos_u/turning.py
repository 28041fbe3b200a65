"""Exchanges the rows and columns of a model's images, where that suits the NPU.

The NPU computes several neighbouring columns at a time, so an image of five columns costs as much
as one of six, and one of a single column as much as one of two. Sound is often laid out so.
"""

from collections.abc import Iterable, Set

from tinsmith.ir import Graph, Node, Tensor, ops
from tinsmith.ir.passes.image_sides import SWAP_SIDES, turn_operator, turn_tensor
from tinsmith.sizes import align

_COLUMNS_AT_ONCE = 2
_WORTHWHILE_SAVING = 0.05


def turn_narrow_images(graph: Graph, cpu_layers: Set[int] = frozenset()) -> Graph:
    turnable = [n for n in graph.nodes if cpu_layers.isdisjoint(n.sources) and _can_turn(n)]
    images = [n.output for n in turnable if isinstance(n.operator, ops.Convolution | ops.Pool)]
    as_given, turned = (sum(_count_computed(image, axis) for image in images) for axis in (2, 1))
    return _turn(graph, turnable) if turned < (1 - _WORTHWHILE_SAVING) * as_given else graph


def _count_computed(image: Tensor, axis: int) -> int:
    """How many values the NPU computes, if it takes this axis for the columns."""
    return image.size // image.shape[axis] * align(image.shape[axis], _COLUMNS_AT_ONCE)


def _turn(graph: Graph, turnable: Iterable[Node]) -> Graph:
    """Transposes come where those nodes meet the others."""
    twins: dict[Tensor, Tensor] = {}
    nodes, members = [], set(turnable)
    for node in graph.nodes:
        if node not in members:
            nodes.append(node)
            continue
        for tensor in node.inputs:
            if tensor not in twins:
                twins[tensor] = turn_tensor(tensor)
                if twins[tensor] is not tensor and not tensor.is_constant:
                    nodes.append(_move(tensor, twins[tensor], node))
        result = twins[node.output] = turn_tensor(node.output)
        inputs = tuple(twins[tensor] for tensor in node.inputs)
        nodes.append(Node(turn_operator(node), inputs, (result,), node.sources))
        if node.output in graph.outputs or not members.issuperset(graph.consumers[node.output]):
            nodes.append(_move(result, node.output, node))
    return graph.with_nodes(nodes)


def _can_turn(node: Node) -> bool:
    operator = node.operator
    if len(node.outputs) != 1 or len(node.output.shape) != 4 or node.output.dtype.kind == "f":
        return False
    if type(operator) in (ops.Conv2D, ops.DepthwiseConv2D):
        return all(tensor.is_constant for tensor in node.inputs[1:])
    if type(operator) in (ops.MaxPool2D, ops.AveragePool2D):
        return True
    broadcasts_alike = all(len(t.shape) == 4 or t.size == t.channels for t in node.inputs)
    return operator.is_elementwise and broadcasts_alike


def _move(source: Tensor, result: Tensor, layer: Node) -> Node:
    return Node(ops.Transpose(SWAP_SIDES), (source,), (result,), layer.sources)
