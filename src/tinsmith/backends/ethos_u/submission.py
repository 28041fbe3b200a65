"""A graph as we hand it to Vela, and Vela's answer in terms of that graph."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass

from tinsmith import ops
from tinsmith.backends.ethos_u.exactness import (
    hoist_activations_over_transposes,
    reason_to_withhold,
)
from tinsmith.backends.ethos_u.vela import VelaResult
from tinsmith.errors import refusal
from tinsmith.formats.tflite.schema import operator_code_index, pack, text, unpack
from tinsmith.formats.tflite.writer import TfliteModel, with_standard_padding
from tinsmith.ir import Graph, Node, Tensor
from tinsmith.program.model import Probe

_WITHHELD = "CUSTOM:tinsmith-cpu"
"""Vela passes an operator that it does not know through, untouched."""


@dataclass(frozen=True)
class Partition:
    graph: Graph
    """The CPU's nodes, with one node for each command stream among them."""
    offsets: Mapping[Tensor, int]
    cpu_reasons: Mapping[Node, str]


class Submission:
    def __init__(self, graph: Graph, distrusted: Collection[int] = ()) -> None:
        self.graph = hoist_activations_over_transposes(with_standard_padding(graph))
        self._file = TfliteModel(self.graph)
        reasons = {n: reason_to_withhold(self.graph, n, distrusted) for n in self.graph.nodes}
        self._withheld = {node: reason for node, reason in reasons.items() if reason}
        model = self._file.model
        for node, operator in zip(self.graph.nodes, model.subgraphs[0].operators, strict=True):
            if node in self._withheld:
                operator.opcodeIndex = operator_code_index(model, _WITHHELD)
                # Vela crashes on a custom operator with a builtin's options.
                operator.builtinOptionsType, operator.builtinOptions = 0, None
        self.model = pack(model)

    def partition(self, result: VelaResult) -> Partition:
        file = result.file
        nodes, reasons = [], {}
        for compiled in file.graph.nodes:
            outputs = tuple(map(self._ours, compiled.outputs))
            if isinstance(compiled.operator, ops.EthosUStream):
                inputs = tuple(self._ours(t) for t in compiled.inputs if not t.is_constant)
                sources = self.graph.producers[outputs[0]].sources
                nodes.append(Node(compiled.operator, inputs, outputs, sources))
                continue
            nodes.append(node := self.graph.producers[outputs[0]])
            why = result.rejections.get(compiled.output.name, "It gave no reason")
            reasons[node] = self._withheld.get(node) or f"Vela left it out. {why.rstrip('.')}."
        edges = (t for node in file.graph.nodes for t in (*node.inputs, *node.outputs))
        planned = [t for t in (*file.graph.inputs, *edges) if t in file.offsets]
        offsets = {self._ours(tensor): file.offsets[tensor] for tensor in planned}
        return Partition(self.graph.with_nodes(nodes), offsets, reasons)

    def cycles_by_node(self, result: VelaResult) -> Counter[int]:
        cycles: Counter[int] = Counter()
        nodes = self._nodes_by_step(result)
        for row in result.report["tables"].get("perf", ()):
            if row["id"] in nodes:
                cycles[nodes[row["id"]]] += int(row["op_cycles"])
        return cycles

    def peak_node(self, result: VelaResult) -> int:
        nodes = self._nodes_by_step(result)
        rows = [row for row in result.report["tables"].get("perf", ()) if row["id"] in nodes]
        peak = max(rows, key=lambda row: int(row["staging_usage"]), default=None)
        return nodes[peak["id"]] if peak else 0

    def probes(self, result: VelaResult) -> Iterator[Probe]:
        queue, nodes = result.report["tables"].get("queue", ()), self._nodes_by_step(result)
        streams = sorted({int(row["cmdstream_id"]) for row in queue})
        for row in queue:
            if (node := nodes.get(row["scheduled_id"])) is not None:
                job = streams.index(int(row["cmdstream_id"]))
                yield Probe(job, int(row["offset"]), node, self._is_stored(self.graph.nodes[node]))

    def for_tflite_micro(self, result: VelaResult) -> bytes:
        """Vela's file, with the operators that we hid from it put back."""
        if not self._withheld:
            return result.model
        model = unpack(result.model)
        subgraph, ours = model.subgraphs[0], TfliteModel(self.graph).model.subgraphs[0].operators
        for operator in subgraph.operators:
            output = self._file.tensors[text(subgraph.tensors[operator.outputs[0]].name)]
            node = self.graph.producers[output]
            if node in self._withheld:
                original = ours[self.graph.nodes.index(node)]
                operator.opcodeIndex = operator_code_index(model, node.operator.name)
                operator.builtinOptionsType = original.builtinOptionsType
                operator.builtinOptions = original.builtinOptions
        return pack(model)

    def _ours(self, tensor: Tensor) -> Tensor:
        ours = self._file.tensors.get(tensor.name)
        if ours is None or ours.nbytes != tensor.nbytes:
            message = f"Vela's output has a tensor {tensor.name!r} that it was not given."
            raise refusal("vela_failed", message, "Please report this with the model.")
        return ours

    def _nodes_by_step(self, result: VelaResult) -> dict[str, int]:
        tables = result.report["tables"]
        sources = {row["id"]: row["ext_key"] for row in tables.get("source", ())}
        steps = {row["id"]: sources.get(row["source_id"], "") for row in tables.get("perf", ())}
        return {step: int(node) for step, node in steps.items() if node.isdigit()}

    def _is_stored(self, node: Node) -> bool:
        """Vela may fuse a function of each value into the layer before, across mere moves."""
        if not isinstance(node.operator, ops.Weighted | ops.Pool | ops.Add):
            return False
        pending = [node.output]
        while pending:
            for reader in self.graph.consumers[pending.pop()]:
                if isinstance(reader.operator, ops.Unary) and reader.output.dtype.kind != "f":
                    return False
                if isinstance(reader.operator, ops.Reshape | ops.Transpose | ops.Slice):
                    pending.append(reader.output)
        return True
