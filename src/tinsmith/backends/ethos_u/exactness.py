"""Where Vela's result would differ from TFLite Micro's, and how each case is avoided."""

from dataclasses import replace

from tinsmith import ops
from tinsmith.ir import Graph, Node


def reason_to_withhold(node: Node) -> str | None:
    """Why a node that Vela would take must stay on the CPU."""
    keeps_values = isinstance(
        node.operator, ops.Pool | ops.Pad | ops.Reshape | ops.Slice | ops.Transpose
    )
    if keeps_values and node.input.quantization != node.output.quantization:
        return (
            "Its input and output scales differ; the NPU would rescale, and TFLite Micro does not."
        )
    return None


def hoist_activations_over_transposes(graph: Graph) -> Graph:
    """Vela 5.2 fuses a TRANSPOSE with the activation after it, and then ignores that the result
    belongs inside the larger tensor of a PAD or CONCATENATION. The other order is safe."""
    nodes = list(graph.nodes)
    changed = False
    for position, node in enumerate(nodes):
        if not isinstance(node.operator, ops.Unary) or node.output.dtype.kind == "f":
            continue
        makers = (n for n in reversed(nodes[:position]) if node.input in n.outputs)
        transpose = next(makers, None)
        if transpose is None or not isinstance(transpose.operator, ops.Transpose):
            continue
        if node.input in graph.outputs or sum(node.input in n.inputs for n in nodes) > 1:
            continue
        if transpose.input.quantization != transpose.output.quantization:
            continue
        between = replace(node.output, name=node.input.name, shape=transpose.input.shape)
        nodes[nodes.index(transpose)] = replace(node, inputs=transpose.inputs, outputs=(between,))
        nodes[position] = replace(transpose, inputs=(between,), outputs=node.outputs)
        changed = True
    return graph.with_nodes(nodes) if changed else graph
