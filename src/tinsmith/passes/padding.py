"""Folds a PAD into the convolution that reads it."""

from dataclasses import replace

from tinsmith import ops
from tinsmith.ir import Graph, Node
from tinsmith.passes.manager import Pass


def fold_padding(graph: Graph) -> Graph:
    folded: dict[Node, Node | None] = {}
    removed: dict[int, str] = {}
    for node in graph.nodes:
        if isinstance(node.operator, ops.Pad) and (reader := graph.only_consumer(node.output)):
            merged = _with_padding(reader, node, node.operator)
            if merged:
                folded |= {node: None, reader: merged}
                removed |= dict.fromkeys(node.sources, f"Folded into {graph.label(reader)}.")
    if not folded:
        return graph
    return graph.with_nodes(filter(None, (folded.get(node, node) for node in graph.nodes)), removed)


def _with_padding(reader: Node, node: Node, pad: ops.Pad) -> Node | None:
    operator = reader.operator
    if not isinstance(operator, ops.Convolution):
        return None
    batch, rows, columns, channels = pad.widths
    if any(batch + channels) or node.input.quantization != node.output.quantization:
        return None
    top, bottom, left, right = map(sum, zip(operator.padding, rows + columns, strict=True))
    padded = replace(operator, padding=(top, bottom, left, right))
    return replace(reader, operator=padded, inputs=(node.input, *reader.inputs[1:]))


FOLD_PADDING = Pass("fold-padding", fold_padding)
