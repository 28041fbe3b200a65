"""Which formula computes each element-wise node, and with what numbers."""

import numpy as np

from tinsmith.ir import Array, Node, ops
from tinsmith.ir.ops import transcendental
from tinsmith.ir.ops.fixed_point import split_factor
from tinsmith.ir.ops.functions import Interpolated
from tinsmith.ir.ops.logic import COMPARISON_HEADROOM_BITS
from tinsmith.ir.ops.piecewise import PiecewiseLinear
from tinsmith.ir.ops.unary import BYTES, NARROW_INTEGERS
from tinsmith.lowering.kernels.exact_forms import nearly_linear_add
from tinsmith.lowering.kernels.interface import Kernel, RoutinesBeside, Site
from tinsmith.lowering.kernels.plain.elementwise.add_int8 import is_int8_add_of_one_size
from tinsmith.lowering.kernels.plain.elementwise.mapping import (
    Formula,
    find_varying,
    map_formula,
    tabulate,
)
from tinsmith.lowering.kernels.registry import offers
from tinsmith.lowering.kernels.support import float_math
from tinsmith.lowering.kernels.support.basics import CLAMP, INVERSE_ROOT, RESCALE
from tinsmith.lowering.kernels.support.sigmoid16 import LOGISTIC16, TANH16

routine = RoutinesBeside(__name__)
_RECIPROCALS = transcendental.reciprocal(np.arange(1, 256))[0].astype(np.int32)
_DIVIDE = routine("divide_bytes", 1150, RESCALE, reciprocals=_RECIPROCALS)
_FIXED_POINT = routine("fixed_point", 0, float_math.FLOAT_BITS)
_QUOTIENT_MARGIN = 2.0**-13
"""A quotient of up to 256 that is estimated by a reciprocal is nearer than this to the true one."""
_MOST_FOLDED_SHIFT = 22
"""Beyond it, a zero point would not fit beside the product."""
_FLOAT_ROUTINES = {
    "absolute_value": float_math.FLOAT_BITS,
    "atan": float_math.ATAN,
    "ceil": float_math.FLOOR,
    "cos": float_math.SINE,
    "elu": float_math.EXPM1,
    "exp": float_math.EXP,
    "floor": float_math.FLOOR,
    "floor_div": float_math.FLOOR,
    "floor_mod": float_math.MODULO,
    "gelu": float_math.GELU,
    "gelu_by_tanh": float_math.LOGISTIC,
    "log": float_math.LOG,
    "logistic": float_math.LOGISTIC,
    "pow": float_math.POW,
    "round": float_math.ROUND,
    "round_to_half": float_math.ROUND_TO_HALF,
    "rsqrt": float_math.SQRT,
    "sin": float_math.SINE,
    "sqrt": float_math.SQRT,
    "tanh": float_math.TANH,
}


@offers(ops.Unary, ops.Broadcasting, ops.Table, when=lambda node: not is_int8_add_of_one_size(node))
def offer_by_formula(site: Site, _: ops.Unary | ops.Broadcasting | ops.Table) -> Kernel:
    return map_formula(site, choose_formula(site))


def choose_formula(site: Site) -> Formula:
    match operator := site.node.operator:
        case ops.Broadcasting():
            return _of_broadcasting(site, operator)
        case ops.Unary():
            return _of_unary(site, operator)
        case PiecewiseLinear():
            return _piecewise(site, operator)
    assert isinstance(operator, ops.Table)
    return _look_up(site, operator.table(site.node))


def _of_unary(site: Site, operator: ops.Unary) -> Formula:
    node = site.node
    match operator:
        case ops.Cast() if node.output.dtype.kind == "b":
            return Formula("is_nonzero", 6)
        case ops.Cast() if node.input.dtype.kind == "f" and node.output.dtype.kind != "f":
            lowest, highest = operator.float_limits(node)
            return Formula("cast", 16, {"lowest": lowest, "highest": highest})
        case ops.Cast():
            return Formula("cast", 5)
        case ops.LogicalNot():
            return Formula("logic", 6, kind=_kind(node))
        case ops.Dequantize():
            return Formula("dequantize", 8, {"scale": node.input.scale, **_zero_points(node)})
        case ops.Quantize() if node.input.dtype.kind == "f":
            return _quantize(site)
    if node.input.dtype.name in BYTES:
        return _look_up(site, operator.table(node))
    is_quantized = node.input.dtype == np.int16 or isinstance(operator, ops.Quantize)
    return _of_wide_steps(site) if is_quantized else _real(node)


def _quantize(site: Site) -> Formula:
    output = site.node.output
    stored, zero_point = np.iinfo(output.dtype), output.zero_point
    lowest, highest = float(stored.min - zero_point), float(stored.max - zero_point)
    members = {"scale": output.scale, "lowest": lowest, "highest": highest, **_output(site.node)}
    if not (
        output.dtype.name in BYTES and site.processor.core.has_fpu and is_ordinary(output.scale)
    ):
        return Formula("quantize", 26, members)
    members |= {"reciprocal": 1 / output.scale, "bias": 0.5 - lowest + _QUOTIENT_MARGIN}
    return Formula("quantize", 16, members, (_FIXED_POINT, CLAMP))


def is_ordinary(scale: float) -> bool:
    """Whether it is so far from the ends of a float that neither overflow nor subnormals matter."""
    return 1e-20 < scale < 1e20


def _look_up(site: Site, table: Array, operand: int = 0) -> Formula:
    return Formula("look_up", 5, {"table": site.constant("table", table)}, operands=(operand,))


def _piecewise(site: Site, operator: PiecewiseLinear) -> Formula:
    entries = site.node.inputs[1].values
    table = {"table": site.constant("table", entries)}
    if entries.dtype == np.int16:
        window = {"low": int(operator.low), "high": int(operator.high), "shift": operator.shift}
        return Formula("piecewise", 20, {**table, **window}, (CLAMP,), operands=(0,))
    numbers: dict[str, float] = {
        "low": operator.low,
        "high": operator.high,
        "density": float(operator.density(entries)),
        "segments": len(entries) - 1,
        **dict(zip(("below_slope", "below"), operator.below, strict=True)),
        **dict(zip(("above_slope", "above"), operator.above, strict=True)),
    }
    floats = {name: float(number) for name, number in numbers.items()}
    return Formula("piecewise", 22, {**table, **floats}, operands=(0,))


def _of_broadcasting(site: Site, operator: ops.Broadcasting) -> Formula:
    node = site.node
    if isinstance(operator, ops.Choice | ops.Select):
        return Formula("logic", 8, kind=_kind(node))
    if node.input.dtype.name in BYTES and (tabulated := _tabulate(site)):
        return tabulated
    if isinstance(operator, ops.Comparison) and not operator.rescales(node):
        return Formula("logic", 9, kind=_kind(node))
    return _of_quantized(site) if node.input.dtype.name in NARROW_INTEGERS else _real(node)


def _tabulate(site: Site) -> Formula | None:
    """Where only one byte varies: beside a constant scalar, or on both sides."""
    node = site.node
    varying = find_varying(node)
    if len(varying) != 1:
        return None
    (operand,) = varying
    return _look_up(site, tabulate(node, operand), node.inputs.index(operand))


def _real(node: Node) -> Formula:
    operator, kind = node.operator, _kind(node)
    members: dict[str, float] = {}
    match operator:
        case ops.Relu():
            return Formula("limit", 9, _real_limits(node, operator.clamp))
        case ops.Fused():
            members = _real_limits(node, operator.activation)
        case ops.LeakyRelu():
            members = {"alpha": float(operator.alpha)}
        case ops.Gelu(approximate=True):
            kind = "gelu_by_tanh"
    if node.input.dtype.kind == "f" and kind in _FLOAT_ROUTINES:
        return Formula("real", 70, members, (_FLOAT_ROUTINES[kind],), kind)
    return Formula("real", 5 + 4 * len(members), members, kind=kind)


def _of_wide_steps(site: Site) -> Formula:
    """For quantized values that are too many for a table of them all."""
    node = site.node
    operator, kind = node.operator, _kind(node)
    if isinstance(operator, Interpolated):
        return Formula("interpolate", 13, {"table": site.constant("table", operator.entries(node))})
    if isinstance(operator, ops.Sigmoid):
        multiplier, shift = operator.table_scaling(node)
        curve = LOGISTIC16 if isinstance(operator, ops.Logistic) else TANH16
        return Formula("sigmoid", 21, {"multiplier": multiplier, "shift": shift}, (curve,), kind)
    if isinstance(operator, ops.Rsqrt):
        bits = operator.fraction_bits
        factor = _factor("", operator.factor(node) / 2**bits)
        return Formula("inverse_root", 170, {**factor, "fraction_bits": bits}, (INVERSE_ROOT,))
    assert isinstance(operator, ops.Quantize | ops.Rescaling)
    members = {**_zero_points(node), **_factor("", operator.factor(node)), **_output(node)}
    if isinstance(operator, ops.AbsoluteValue):
        return Formula("magnitude", 16, members, (RESCALE,))
    if isinstance(operator, ops.Relu):
        members["output_min"], members["output_max"] = operator.stored_limits(node)
    if isinstance(operator, ops.Relu6):
        return Formula("limit", 8, {name: members[name] for name in ("output_min", "output_max")})
    if isinstance(operator, ops.LeakyRelu):
        below = operator.negative_factor(node)
        members |= {**_factor("below_", abs(below)), "below_sign": -1 if below < 0 else 1}
        return Formula("two_slopes", 22, members, (RESCALE,))
    return Formula("requantize", 14, members, (RESCALE,))


def _of_quantized(site: Site) -> Formula:
    node = site.node
    operator, kind, members = node.operator, _kind(node), _zero_points(node)
    if isinstance(operator, ops.Comparison):
        members |= _factor("a_", node.inputs[0].scale) | _factor("b_", node.inputs[1].scale)
        members["headroom"] = 1 << COMPARISON_HEADROOM_BITS
        return Formula("logic", 36, members, (RESCALE,), kind)
    members |= _output(node)
    if isinstance(operator, ops.Additive | ops.SquaredDifference):
        for prefix, factor in zip(("a_", "b_", ""), operator.factors(node), strict=True):
            members |= _factor(prefix, factor)
        members["headroom"] = 1 << operator.headroom_bits(node)
        exact = Formula("on_common_scale", 26, members, (RESCALE,), kind)
        is_linear = isinstance(operator, ops.Additive) and node.input.dtype == np.int8
        return _linear(node, exact) if is_linear and not site.is_general else exact
    if isinstance(operator, ops.Prelu):
        above, below = operator.factors(node)
        members |= _factor("", above) | _factor("below_", below)
        return Formula("learnt_slope", 30, members, (RESCALE,), kind)
    assert isinstance(operator, ops.Mul | ops.Div)
    members |= _factor("", operator.factor(node))
    if isinstance(operator, ops.Div):
        return Formula("quotient", 110, members, (_DIVIDE,), kind)
    if 0 < (right := -members["shift"]) < _MOST_FOLDED_SHIFT:
        del members["shift"]
        addend = (2 * members.pop("output_zero_point") + 1) << (right - 1)
        members |= {"right_shift": right, "addend": addend}
        return Formula("small_product", 15, members, (RESCALE,))
    return Formula("product", 17, members, (RESCALE,))


def _linear(node: Node, exact: Formula) -> Formula:
    """The sum as one linear function, falling back on the exact one for any doubtful pairs."""
    if (form := nearly_linear_add(node)) is None:
        return exact
    members = {name: value for name, value in exact.members.items() if name.startswith("output_m")}
    if form.doubtful:
        members = {**exact.members, "doubtful": form.doubtful}
    for_a, for_b = form.multipliers
    members |= {"for_a": for_a, "for_b": for_b, "addend": form.addend, "fine_bits": form.shift}
    if not form.doubtful:
        return Formula("linear", 10, members, (CLAMP,))
    each = 14 + exact.instructions * form.doubtful_share
    return Formula(
        "linear", each, members, exact.needs, exact.kind, detour_share=form.doubtful_share
    )


def _kind(node: Node) -> str:
    return node.operator.kind.lower()


def _factor(prefix: str, factor: float) -> dict[str, int]:
    multiplier, shift = split_factor(factor)
    return {f"{prefix}multiplier": multiplier, f"{prefix}shift": shift}


def _zero_points(node: Node) -> dict[str, int]:
    return {f"{name}_zero_point": t.zero_point for name, t in zip("ab", node.inputs, strict=False)}


def _output(node: Node) -> dict[str, int]:
    activation = node.operator.activation if isinstance(node.operator, ops.Fused) else None
    limits, members = (activation or ops.Activation.NONE).limits(node.output), {}
    # The type's own limits are left out, as constants let a compiler saturate in one instruction.
    if limits != ops.Activation.NONE.limits(node.output):
        members["output_min"], members["output_max"] = limits
    return {"output_zero_point": node.output.zero_point, **members}


def _real_limits(node: Node, activation: ops.Activation) -> dict[str, float]:
    number = float if node.output.dtype.kind == "f" else int
    limits = zip(("output_min", "output_max"), activation.real_limits, strict=True)
    return {name: number(limit) for name, limit in limits if np.isfinite(limit)}
