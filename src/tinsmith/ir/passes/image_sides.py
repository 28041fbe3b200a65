"""The tensors and operators for images whose height and width have traded places."""

from dataclasses import replace

from tinsmith.ir import Node, Operator, Tensor, ops

SWAP_SIDES = (0, 2, 1, 3)


def turn_tensor(tensor: Tensor) -> Tensor:
    if len(tensor.shape) != 4:
        return tensor
    shape = tuple(tensor.shape[axis] for axis in SWAP_SIDES)
    data = tensor.values.transpose(SWAP_SIDES).copy() if tensor.is_constant else None
    return replace(tensor, name=f"{tensor.name}_turned", shape=shape, data=data, layout=None)


def turn_operator(node: Node) -> Operator:
    operator = node.operator
    if not isinstance(operator, ops.Convolution | ops.Pool):
        return operator
    top, bottom, left, right = operator.padding
    turned = replace(operator, stride=operator.stride[::-1], padding=(left, right, top, bottom))
    if isinstance(turned, ops.Pool):
        return replace(turned, size=turned.size[::-1])
    return replace(turned, dilation=turned.dilation[::-1])
