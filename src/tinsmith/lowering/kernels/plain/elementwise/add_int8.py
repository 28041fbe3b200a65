"""The sum of two int8 tensors of one size."""

import numpy as np

from tinsmith.ir import Node, ops
from tinsmith.ir.ops.binary import ADD_HEADROOM_BITS
from tinsmith.ir.ops.fixed_point import split_factor
from tinsmith.lowering.kernels.exact_forms import LinearAdd, has_plain_arithmetic, nearly_linear_add
from tinsmith.lowering.kernels.interface import (
    Field,
    Fields,
    Invocation,
    Kernel,
    RoutinesBeside,
    Site,
    elementwise_rows,
)
from tinsmith.lowering.kernels.plain.elementwise.mapping import find_varying
from tinsmith.lowering.kernels.registry import offers
from tinsmith.lowering.kernels.support.basics import CLAMP, LOOP_HINTS, RESCALE
from tinsmith.lowering.kernels.support.fields import output_fields
from tinsmith.lowering.program.actions import Overlap
from tinsmith.lowering.program.code import Routine

routine = RoutinesBeside(__name__)
_ADD_INSTRUCTIONS = 78
_LEAST_GENERAL_SHIFT = 16
"""It leaves a result that fits 16 bits."""
_ADD_PAIR = routine("add_pair", 200, RESCALE, headroom_bits=ADD_HEADROOM_BITS)
_ADD = routine("add", 120, _ADD_PAIR)


def is_int8_add_of_one_size(node: Node) -> bool:
    """Unless only one byte varies, as in `x + x`. Its kernels are then tables, of one input."""
    return (
        isinstance(node.operator, ops.Add)
        and all(t.dtype == np.int8 and t.size == node.output.size for t in node.inputs)
        and len(find_varying(node)) != 1
    )


@offers(ops.Add, when=is_int8_add_of_one_size)
def offer_add(site: Site, operator: ops.Add) -> list[Kernel]:
    fields = _list_scaling_fields(site.node, operator)
    if site.is_general:
        return [combine_by_rows(site, *build_general_add(site.node, operator), 9)]
    return [
        combine_by_rows(site, _ADD, fields, _ADD_INSTRUCTIONS),
        *_linear_add(site, operator, fields),
    ]


def build_general_add(
    node: Node, operator: ops.Add, vectors: Routine | None = None
) -> tuple[Routine, Fields]:
    """Code that suits any scales. `vectors` does as much of the work as it can."""
    form = nearly_linear_add(node) if has_plain_arithmetic(node) else None
    if form is None or form.shift < _LEAST_GENERAL_SHIFT:
        # Every sum is then 0, and doubtful.
        form = LinearAdd((0, 0), 0, _LEAST_GENERAL_SHIFT, doubtful=1)
    is_clamped = operator.activation.limits(node.output) != (-128, 127)
    code = routine(
        f"general_add{'_clamped' * is_clamped}{'_by_vectors' * bool(vectors)}",
        560,
        *(_ADD_PAIR, LOOP_HINTS, *filter(None, [vectors])),
        template="general_add",
        is_clamped=is_clamped,
        vectors=vectors and vectors.name,
    )
    return code, {
        "multipliers": form.multipliers,
        "addend": form.addend,
        "shift": form.shift,
        "doubtful": form.doubtful,
        **_list_scaling_fields(node, operator),
    }


def _list_scaling_fields(node: Node, operator: ops.Add) -> dict[str, Field]:
    multipliers, shifts = zip(*map(split_factor, operator.factors(node)), strict=True)
    scaling = {
        "multipliers": multipliers,
        "shifts": shifts,
        "input_zero_points": [tensor.zero_point for tensor in node.inputs],
        **output_fields(node, operator.activation),
    }
    return {f"scaling.{name}": value for name, value in scaling.items()}


def _linear_add(site: Site, operator: ops.Add, scaling: dict[str, Field]) -> list[Kernel]:
    form = nearly_linear_add(site.node) if has_plain_arithmetic(site.node) else None
    if form is None:
        return []
    low, high = operator.activation.limits(site.node.output)
    has_doubts, is_clamped = bool(form.doubtful), (low, high) != (-128, 127)
    code = routine(
        f"linear_add_{form.shift}{'_clamped' * is_clamped}{'_checked' * has_doubts}",
        300 + 140 * is_clamped + 260 * has_doubts,
        _ADD_PAIR if has_doubts else CLAMP,
        LOOP_HINTS,
        template="linear_add",
        shift=form.shift,
        is_clamped=is_clamped,
        has_doubts=has_doubts,
    )
    fields: dict[str, Field] = {
        **({**scaling, "doubtful": form.doubtful} if has_doubts else {}),
        "multipliers": form.multipliers,
        "addend": form.addend,
        "output_min": low,
        "output_max": high,
    }
    each = 7 + 6 * is_clamped + 4 * has_doubts + _ADD_INSTRUCTIONS * form.doubtful_share
    return [combine_by_rows(site, code, fields, each)]


def combine_by_rows(site: Site, code: Routine, fields: Fields, instructions_each: float) -> Kernel:
    """For a routine that combines operands of the output's size, given `row_size`."""
    node = site.node
    rows = elementwise_rows(node)
    row_size = node.output.size // rows.count
    inputs = tuple(range(len(node.inputs)))
    return Kernel(
        (Invocation(code, {**fields, "row_size": row_size}, inputs),),
        lambda count: count * row_size * instructions_each,
        rows,
        overlap=Overlap.SAME_START,
    )
