"""Turns a formula for one element into a kernel, with any broadcasting."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from tinsmith.ir import Array, Node, Shape, Tensor
from tinsmith.lowering.kernels.interface import (
    Field,
    Invocation,
    Kernel,
    RoutinesBeside,
    Site,
    elementwise_rows,
)
from tinsmith.lowering.kernels.support.basics import LOOP_HINTS
from tinsmith.lowering.kernels.support.fields import element_strides, merge_axes
from tinsmith.lowering.planning.rows import RowMap
from tinsmith.lowering.program.actions import Overlap
from tinsmith.lowering.program.code import Constant, Routine
from tinsmith.lowering.templating import c_type

routine = RoutinesBeside(__name__)
_BROADCAST = routine("broadcast", 60, LOOP_HINTS)
_LOOSE_INT64 = routine("loose_int64", 0)
_OPTIONAL = {
    "output_min": "_min",
    "output_max": "_max",
    "doubtful": "_checked",
    "reciprocal": "_estimated",
}
"""Members that change a formula's code, with what they add to its name."""
_RUN_INSTRUCTIONS = 12
_BLOCK_INSTRUCTIONS = 40


@dataclass(frozen=True)
class Formula:
    macro: str
    """Its name in templates/formulas.jinja."""
    instructions: float
    members: Mapping[str, int | float | Constant] = field(default_factory=dict)
    needs: tuple[Routine, ...] = ()
    kind: str = ""
    """Which function it is, where the macro has several."""
    operands: tuple[int, ...] | None = None
    """The inputs that it reads, if not all."""
    detour_share: float = 0
    """Of all elements, those that need a slower formula."""
    shared_table: str | None = None
    """The C name of a table that one of its routines defines."""

    @property
    def has_trained_numbers(self) -> bool:
        """Any that come of scales or zero points. Assembly has these written into it."""
        is_float = self.macro in ("real", "limit")
        return not is_float and not self.members.keys() <= {"table"}

    def factor(self, prefix: str = "") -> tuple[int, int]:
        """A multiplier and its shift."""
        if "right_shift" in self.members:
            return self.integer("multiplier"), -self.integer("right_shift")
        return self.integer(f"{prefix}multiplier"), self.integer(f"{prefix}shift")

    def integer(self, member: str) -> int:
        value = self.members[member]
        assert isinstance(value, int | np.integer)
        return int(value)

    def real(self, member: str) -> float:
        value = self.members[member]
        assert isinstance(value, float)
        return value


@dataclass(frozen=True)
class WalkedOperand:
    name: str
    tensor: Tensor
    is_broadcast: bool = False
    is_fixed: bool = False
    """One value serves a whole run."""
    run_stride: int = 0
    """From the start of one run to that of the next."""

    @property
    def type(self) -> str:
        return _type(self.tensor)

    @property
    def is_member(self) -> bool:
        """A broadcast constant, which the layer points at so that it is not cut into rows."""
        return self.is_broadcast and self.tensor.is_constant

    @property
    def suffix(self) -> str:
        manner = "fixed" if self.is_fixed else "repeated"
        return f"_{manner}_{'constant_' * self.is_member}{self.name}" * self.is_broadcast


@dataclass(frozen=True)
class ElementWalk:
    """How the output goes by: a row is blocks of runs. Without broadcasting, it is one run."""

    operands: Sequence[WalkedOperand]
    passed: tuple[int, ...]
    """The inputs that the kernel is given."""
    rows: RowMap
    overlap: Overlap
    fields: Mapping[str, Field]
    run_size: int
    runs: int = 1
    blocks: int = 1

    @property
    def broadcasts(self) -> bool:
        return any(operand.is_broadcast for operand in self.operands)

    @property
    def needs(self) -> list[Routine]:
        return [_BROADCAST] * self.broadcasts


def find_varying(node: Node) -> set[Tensor]:
    """Its inputs, but for constant scalars."""
    return {tensor for tensor in node.inputs if tensor.size > 1 or not tensor.is_constant}


def tabulate(node: Node, varying: Tensor) -> Array:
    """Its result for each value of that input's byte, if all its other inputs are scalars."""
    every = np.arange(256, dtype=np.uint8).view(varying.dtype)
    values = [every if tensor is varying else tensor.values.ravel() for tensor in node.inputs]
    return node.operator.evaluate(node, values)


def plan_walk(site: Site, formula: Formula) -> ElementWalk:
    node, output = site.node, site.node.output
    indices = formula.operands or tuple(range(len(node.inputs)))
    tensors = [node.inputs[index] for index in indices]
    passed = tuple(
        index
        for index, tensor in zip(indices, tensors, strict=True)
        if tensor.size == output.size or not tensor.is_constant
    )
    given = [node.inputs[index] for index in passed]
    rows = elementwise_rows(node) if all(t.size == output.size for t in given) else RowMap()
    size = output.size // rows.count
    operands = list(map(WalkedOperand, "abc", tensors))
    walk = ElementWalk(operands, passed, rows, _overlap(given, output), {"row_size": size}, size)
    return walk if all(t.size == output.size for t in tensors) else _broadcast(site, walk)


def map_formula(site: Site, formula: Formula) -> Kernel:
    walk = plan_walk(site, formula)
    run = walk.run_size * formula.instructions + _RUN_INSTRUCTIONS * walk.broadcasts
    row = walk.blocks * (walk.runs * run + _BLOCK_INSTRUCTIONS * walk.broadcasts)
    code = _routine(formula, walk, site.node.output)
    call = Invocation(code, {**formula.members, **walk.fields}, walk.passed)
    return Kernel((call,), lambda count: count * row, walk.rows, overlap=walk.overlap)


def _type(tensor: Tensor) -> str:
    return "loose_int64_t" if tensor.dtype == np.int64 else c_type(tensor.dtype)


def _overlap(inputs: Sequence[Tensor], output: Tensor) -> Overlap:
    """Only within a type, as C lets compilers assume that other types lie apart."""
    fits = [(t.size, t.dtype) == (output.size, output.dtype) for t in inputs]
    if all(fits):
        return Overlap.SAME_START
    if fits[0]:
        return Overlap.SAME_START_AS_FIRST
    return Overlap.SAME_START_AS_SECOND if fits[1:2] == [True] else Overlap.NEVER


def _broadcast(site: Site, walk: ElementWalk) -> ElementWalk:
    output = site.node.output
    shape, cut = output.shape, 2 * (walk.rows.count > 1)
    strides = [_broadcast_strides(operand.tensor.shape, shape) for operand in walk.operands]
    within = merge_axes(shape[cut:], *(steps[cut:] for steps in strides))
    *outer, repeat, run = [(1,) + (0,) * len(strides), *within]
    blocks = math.prod(axis[0] for axis in outer)
    outer = [*zip(shape[:cut], *(steps[:cut] for steps in strides), strict=True), *outer]
    fields: dict[str, Field] = {
        "blocks_per_row": blocks,
        "runs_per_block": repeat[0],
        "run_size": run[0],
    }
    operands = []
    for column, operand in enumerate(walk.operands, 1):
        name, tensor = operand.name, operand.tensor
        if tensor.size == output.size:
            operands.append(replace(operand, run_stride=run[0]))
            continue
        operands.append(WalkedOperand(name, tensor, True, run[column] == 0, repeat[column]))
        axes = merge_axes(tuple(axis[0] for axis in outer), [axis[column] for axis in outer])
        moves = any(size > 1 and stride for size, stride in axes)
        fields[f"{name}_walk"] = (repeat[column], len(axes) * moves, axes[::-1])
        if tensor.is_constant:
            values = site.constant(name, tensor.values, max(tensor.dtype.itemsize, 4))
            fields[f"{name}_values"] = values
    return replace(
        walk, operands=operands, fields=fields, run_size=run[0], runs=repeat[0], blocks=blocks
    )


def _broadcast_strides(shape: Shape, full: Shape) -> list[int]:
    padded = (1,) * (len(full) - len(shape)) + shape
    strides = zip(padded, element_strides(padded), strict=True)
    return [0 if size == 1 else stride for size, stride in strides]


def _routine(formula: Formula, walk: ElementWalk, output: Tensor) -> Routine:
    """Its name says all that its code depends on, so that like nodes share it."""
    operands, tensors = walk.operands, [operand.tensor for operand in walk.operands]
    dtypes = list(dict.fromkeys(tensor.dtype.name for tensor in tensors))
    macro = "" if formula.macro in ("real", "logic") else formula.macro
    name = "_".join([*filter(None, (formula.kind, macro)), *dtypes])
    if dtypes != [output.dtype.name]:
        name += f"_to_{output.dtype.name}"
    name += "".join(suffix for member, suffix in _OPTIONAL.items() if member in formula.members)
    return routine(
        name + "".join(operand.suffix for operand in operands),
        int(40 + 4 * min(formula.instructions, 60)) + 80 * walk.broadcasts,
        *formula.needs,
        *walk.needs,
        *[_LOOSE_INT64] * any(tensor.dtype == np.int64 for tensor in (*tensors, output)),
        template="map",
        formula=formula.macro,
        kind=formula.kind,
        operands=operands,
        result=_type(output),
        members={member: member_type(value) for member, value in formula.members.items()},
    )


def member_type(value: int | float | Constant) -> str:
    if isinstance(value, Constant):
        return f"const {c_type(value.values.dtype)} *"
    return "float " if isinstance(value, float) else "int32_t "
