"""Shows Vela less of a model's state, so that it plans no memory or work that is not needed."""

from collections.abc import Collection
from dataclasses import replace

from tinsmith.ir import Graph, Node, Tensor, ops
from tinsmith.lowering.state.patterns import ShiftRegister

_CARRIERS = (ops.Reshape, ops.Slice, ops.Concatenation, ops.DynamicUpdateSlice, ops.Scattering)


def find_cpu_state(graph: Graph, withheld: Collection[Node]) -> set[Tensor]:
    """The state, and its windows and versions, that only the CPU touches. It uses them in place."""
    found = {*graph.state_inputs, *graph.state_outputs}
    for node in graph.nodes:
        if isinstance(node.operator, _CARRIERS) and node.input in found:
            found.add(node.output)
    on_npu = (t for n in graph.nodes if n not in withheld for t in (*n.inputs, *n.outputs))
    return found - {*on_npu, *graph.data_inputs, *graph.data_outputs}


def shorten_next_states(graph: Graph, withheld: Collection[Node]) -> dict[Node, Node]:
    """For the slice that makes a shift register's next state, one of only the rows to be pushed."""
    shorter = {}
    for old, new in zip(graph.state_inputs, graph.state_outputs, strict=True):
        register = ShiftRegister.find(graph, old, new)
        is_seen = graph.consumers[new] or graph.outputs.count(new) > 1
        if register is None or register.planes > 1 or is_seen:
            continue
        cut, frames = graph.producers[new], register.frames
        if cut.input is not register.joint.output or cut in withheld or frames.size >= new.size:
            continue
        begin = tuple(
            0 if register.is_newest_first else whole - part
            for whole, part in zip(cut.input.shape, frames.shape, strict=True)
        )
        rows = replace(new, shape=frames.shape)
        shorter[cut] = replace(cut, operator=ops.Slice(begin, frames.shape), outputs=(rows,))
    return shorter
