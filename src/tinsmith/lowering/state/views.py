"""Follows a piece of state through the layers that only rearrange or repeat its values."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace

import numpy as np

from tinsmith.ir import Array, Graph, Node, Tensor, ops
from tinsmith.lowering.kernels.interface import MatrixView
from tinsmith.lowering.kernels.plain.elementwise.mapping import find_varying, tabulate

REARRANGING = (
    ops.Reshape,
    ops.Slice,
    ops.StridedSlice,
    ops.Transpose,
    ops.Tile,
    ops.Gather,
    ops.Concatenation,
)


def follow_views(
    graph: Graph, roots: Mapping[Tensor, Array], on_cpu: Collection[Node]
) -> dict[Tensor, Array]:
    """For the roots and all that is made of only their values: where each value lies."""
    places = dict(roots)
    for node in graph.nodes:
        moved = node.inputs[:1] if isinstance(node.operator, ops.Gather) else node.inputs
        if (
            isinstance(node.operator, REARRANGING)
            and node in on_cpu
            and all(tensor in places for tensor in moved)
            and all(tensor.is_constant for tensor in node.inputs[len(moved) :])
        ):
            operands = [places[t] if t in moved else t.values for t in node.inputs]
            places[node.output] = node.operator.evaluate(node, operands)
    return places


def find_steps(places: Array) -> list[int]:
    """From the first value to the next one along each axis; 1 if there is no next one."""
    corners = np.eye(places.ndim, dtype=int) * (np.array(places.shape) > 1)
    return [
        int(places[tuple(corner)] - places.flat[0]) if corner.any() else 1 for corner in corners
    ]


def find_products(
    graph: Graph, source: Tensor, views: Mapping[Tensor, Array], on_cpu: Collection[Node]
) -> Iterator[tuple[Node, MatrixView, list[Node]]]:
    """The matrix products whose second input is one of the source's views, or a function of one.

    Attention often widens an int8 cache first. Each product comes with the layers that do that,
    and that rearrange the result.
    """
    forms: list[tuple[Mapping[Tensor, Array], Array | None]] = [(views, None)]
    for node in graph.nodes:
        if node in on_cpu and (table := _tabulate(node, views)) is not None:
            places = views[find_varying(node).pop()].reshape(node.output.shape)
            forms.append((follow_views(graph, {node.output: places}, on_cpu), table))
    for form, table in forms:
        makers = [] if table is None else [graph.producers[tensor] for tensor in form]
        for node in dict.fromkeys(n for tensor in form for n in graph.consumers[tensor]):
            if not isinstance(node.operator, ops.BatchMatMul) or node not in on_cpu:
                continue
            x, y = node.inputs
            if y in form and not x.is_constant and (view := _view_matrices(node, source, form[y])):
                yield node, replace(view, table=table), makers


def _tabulate(node: Node, views: Collection[Tensor]) -> Array | None:
    """The layer's result for each byte, if it is a function of one view of bytes."""
    if not isinstance(node.operator, ops.Unary | ops.Broadcasting):
        return None
    varying, *others = find_varying(node) or [node.input]
    if others or varying not in views or varying.dtype != np.int8:
        return None
    return tabulate(node, varying)


def _view_matrices(product: Node, source: Tensor, places: Array) -> MatrixView | None:
    """`places` are those of the product's second input. None unless they are evenly spaced."""
    assert isinstance(product.operator, ops.BatchMatMul)
    matrices = places.swapaxes(-1, -2) if product.operator.adjoint_y else places
    (*_, depth_step, column_step), starts = find_steps(matrices), matrices[..., :1, :1]
    down, across = np.indices(matrices.shape[-2:])
    is_even = (matrices == starts + down * depth_step + across * column_step).all()
    if not is_even or min(depth_step, column_step) < 1:
        return None
    stacked = np.broadcast_to(starts, (*product.output.shape[:-2], 1, 1))
    return MatrixView(source, tuple(stacked.ravel().tolist()), depth_step, column_step)
