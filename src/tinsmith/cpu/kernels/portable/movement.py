"""Reshapes, pads, slices, transposes and concatenations, all as strided copies."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from tinsmith import ops
from tinsmith.cpu.kernels.interface import Field, Invocation, Kernel, Site
from tinsmith.cpu.kernels.portable.common import LOOP_HINTS, element_strides, merged_axes, routine
from tinsmith.ir import Node, Shape, Tensor
from tinsmith.program.actions import Overlap

MOVE_BYTES = routine("move_bytes", 300, LOOP_HINTS)
_STRIDED_COPY = routine("strided_copy", 160, MOVE_BYTES)
_FILL = routine("fill", 140, LOOP_HINTS)


def movement(site: Site) -> Kernel:
    node = site.node
    is_one_move = isinstance(node.operator, ops.Reshape)
    return Kernel(
        tuple(_invocations(node)),
        lambda _: 4 * node.output.nbytes,
        overlap=Overlap.FREELY if is_one_move else Overlap.NEVER,
    )


def _invocations(node: Node) -> Iterator[Invocation]:
    source, result = _byte_strides(node.input), _byte_strides(node.output)
    match operator := node.operator:
        case ops.Reshape():
            yield _copy(node, node.output.shape, result, result)
        case ops.Transpose():
            permuted = [source[axis] for axis in operator.permutation]
            yield _copy(node, node.output.shape, permuted, result)
        case ops.Slice():
            yield _copy(node, operator.size, source, result, input_at=operator.begin)
        case ops.Pad():
            pattern = np.full(4, operator.fill(node), node.output.dtype).view(np.uint8)[:4]
            fields = {"pattern.bytes": pattern.tolist(), "size": node.output.nbytes}
            yield Invocation(_FILL, "fill_t", fields, inputs=())
            corner = [before for before, _ in operator.widths]
            yield _copy(node, node.input.shape, source, result, output_at=corner)
        case ops.Concatenation():
            corner = [0] * len(result)
            for index, part in enumerate(node.inputs):
                yield _copy(node, part.shape, _byte_strides(part), result, index, output_at=corner)
                corner[operator.axis] += part.shape[operator.axis]


def _byte_strides(tensor: Tensor) -> list[int]:
    return [stride * tensor.dtype.itemsize for stride in element_strides(tensor.shape)]


def _copy(
    node: Node,
    shape: Shape,
    input_strides: list[int],
    output_strides: list[int],
    input_index: int = 0,
    input_at: Sequence[int] = (),
    output_at: Sequence[int] = (),
) -> Invocation:
    element = node.output.dtype.itemsize
    axes = merged_axes((*shape, element), [*input_strides, 1], [*output_strides, 1])
    run_bytes = axes.pop()[0] if axes[-1][1:] == (1, 1) else 1
    fields: dict[str, Field] = {
        "input_offset": sum(map(math.prod, zip(input_at, input_strides, strict=False))),
        "output_offset": sum(map(math.prod, zip(output_at, output_strides, strict=False))),
        "run_bytes": run_bytes,
        "run_count": math.prod(axis[0] for axis in axes),
        "axis_count": len(axes),
        "axes": axes or [(1, 0, 0)],
    }
    return Invocation(_STRIDED_COPY, "strided_copy_t", fields, (input_index,))
