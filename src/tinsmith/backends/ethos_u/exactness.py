"""Where Vela's result would differ from TFLite Micro's, and how each case is avoided."""

from collections.abc import Collection
from dataclasses import replace

from tinsmith import ops
from tinsmith.ir import Graph, Node


def reason_to_withhold(graph: Graph, node: Node, distrusted: Collection[int]) -> str | None:
    """Why a node that Vela would take must stay on the CPU."""
    operator = node.operator
    if any(source in distrusted for source in node.sources):
        return "Vela's code for it gave wrong results in the simulator."
    keeps_values = isinstance(
        operator, ops.Pool | ops.Pad | ops.Reshape | ops.Slice | ops.Transpose
    )
    if keeps_values and node.input.quantization != node.output.quantization:
        return "Its input and output scales differ, and the NPU would rescale where TFLM does not."
    if case := _known_miscompile(node, graph.producers.get(node.input)):
        return f"Vela 5.2's code for {case} gives wrong results in the simulator."
    return None


def _known_miscompile(node: Node, maker: Node | None) -> str | None:
    operator, shape = node.operator, node.input.shape
    is_unsigned = node.output.dtype.kind == "u"
    if isinstance(operator, ops.Slice) and len(shape) == 4 and shape[0] > 1:
        return "a slice of a batch of images"
    if isinstance(operator, ops.Transpose) and is_unsigned:
        return "a transpose of uint8 values"
    if maker is None or not isinstance(maker.operator, ops.Weighted):
        return None
    multiplies = isinstance(maker.operator, ops.DepthwiseConv2D) and (
        1 < maker.input.channels < maker.output.channels
    )
    if isinstance(operator, ops.Pad) and multiplies:
        return "padding after a depthwise layer with a multiplier"
    # Vela fuses the two, and goes on clamping at int8's 127.
    is_fused = node.input.zero_point == 0 and maker.operator.activation == ops.Activation.NONE
    if isinstance(operator, ops.Quantize) and is_unsigned and is_fused:
        return "a change to uint8 from a zero point of 0"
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
