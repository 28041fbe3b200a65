"""Weights in the layout that the model has, and the arithmetic from their sums to outputs."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, Self, TypeAlias

import numpy as np

from tinsmith.ir import Array, Node, ops
from tinsmith.ir.ops.fixed_point import INT32_MAX, Rescale
from tinsmith.lowering.kernels.exact_forms import has_plain_filters
from tinsmith.lowering.kernels.interface import Field, RoutinesBeside, Site
from tinsmith.lowering.kernels.support.basics import LIMIT_FLOAT, LOOP_HINTS, RESCALE
from tinsmith.lowering.kernels.support.fields import nest_fields, output_fields
from tinsmith.lowering.program.code import Routine

routine = RoutinesBeside(__name__)
_WALK = routine("walk", 0, LOOP_HINTS)

Rounding: TypeAlias = Literal["twice", "once", "wide"]
"""As `Rescale`'s call, its `once` and its `of_wide`."""


def choose_rounding(node: Node) -> Rounding:
    assert isinstance(node.operator, ops.Weighted)
    if node.operator.sums_in_64_bits(node):
        return "wide"
    return "once" if node.operator.rounds_once(node) else "twice"


def has_constant_filters(node: Node) -> bool:
    """And the arithmetic of TensorFlow Lite."""
    operator = node.operator
    return (
        isinstance(operator, ops.Weighted)
        and operator.arithmetic == ops.Arithmetic.TFLM
        and all(tensor.is_constant for tensor in node.inputs[1:])
    )


def has_other_constant_filters(node: Node) -> bool:
    """Those that the int8 kernels do not take."""
    return has_constant_filters(node) and not has_plain_filters(node)


@dataclass(frozen=True)
class Form:
    """The types of a layer's arithmetic. Layers of one form share their code."""

    value: np.dtype[Any]
    weight: np.dtype[Any]
    sum: np.dtype[Any]
    bias: np.dtype[Any]
    rounding: Rounding
    centres_weights: bool
    """Whether the weights' zero point is subtracted."""

    @classmethod
    def of(
        cls, node: Node, rows: Array | None, depth: int, bias: np.dtype[Any], rounding: Rounding
    ) -> Self:
        """`rows` has the weights of each output, if they are known."""
        source, weights = node.inputs[:2]
        centres = weights.dtype == np.uint8 or weights.zero_point != 0
        if source.dtype.kind == "f":
            return cls(source.dtype, weights.dtype, source.dtype, bias, rounding, centres)
        if rows is None:
            gain = depth * 256**weights.dtype.itemsize
        else:
            gain = int(np.abs(rows.astype(np.int32) - weights.zero_point).sum(axis=-1).max())
        fits = gain * (255 if source.dtype.itemsize == 1 else 2**15) <= INT32_MAX
        return cls(
            source.dtype, weights.dtype, np.dtype("i4" if fits else "i8"), bias, rounding, centres
        )

    @property
    def is_float(self) -> bool:
        return self.value.kind == "f"

    @property
    def is_hybrid(self) -> bool:
        return self.is_float and self.weight.kind != "f"

    @property
    def centres_values(self) -> bool:
        return self.value.itemsize == 1

    @property
    def block_filters(self) -> int:
        """As many as leave their sums for two pixels in registers."""
        return 4 if self.is_float else 2

    @property
    def name(self) -> str:
        parts = [self.value.name]
        if self.weight != self.value:
            parts.append(f"by_{self.weight.name}")
        if self.centres_weights and self.weight != np.uint8:
            parts.append("offset")
        parts += [f"{role}64" for role in ("sum", "bias") if getattr(self, role) == np.int64]
        if self.rounding != "twice" and self.bias != np.int64:
            parts.append(self.rounding)
        return "_".join(parts)

    @cached_property
    def filters(self) -> Routine:
        """Declares the type of a kernel's member `filters`, and turns a sum into an output."""
        needs = LIMIT_FLOAT if self.is_float else RESCALE
        return routine(f"filters_{self.name}", 120, needs, template="filters", form=self)

    @cached_property
    def products(self) -> Routine:
        """Applies a range of filters to one or two pixels."""
        name, needs = f"apply_{self.name}", (self.filters, _WALK)
        return routine(name, 1500, *needs, template="products", form=self, lists_rows=False)

    def instructions(self, macs: float, outputs: float, *, paired: bool) -> float:
        """A rough estimate, for a core with the DSP extension and an FPU."""
        return macs * (3.3 if paired else 4.0) * (1 + self.is_hybrid / 2) + outputs * 60


def filter_fields(
    site: Site,
    form: Form,
    weights: Array | None,
    bias: Array | None,
    rescale: Rescale | None,
    activation: ops.Activation,
) -> dict[str, Field]:
    """For the member `filters`. Weights and biases that are computed are None."""
    node = site.node
    fields: dict[str, Field] = {
        "weights": None if weights is None else site.constant("weights", weights),
        "bias": site.constant("bias", bias) if bias is not None and bias.any() else None,
        "count": node.output.channels,
        **output_fields(node, activation),
    }
    if form.is_hybrid:
        scales = np.array(node.inputs[1].scales, np.float32)
        fields |= {"scales": site.constant("scales", scales), "per_channel": int(len(scales) > 1)}
    if rescale:
        per_channel = bool(np.ptp(rescale.multipliers) or np.ptp(rescale.shifts))
        kept = slice(None if per_channel else 1)
        multipliers = rescale.short_multipliers if form.rounding == "wide" else rescale.multipliers
        fields |= {
            "multipliers": site.constant("multipliers", multipliers[kept].astype(np.int32)),
            "shifts": site.constant("shifts", rescale.shifts[kept].astype(np.int8), alignment=1),
            "per_channel": int(per_channel),
        }
    if form.centres_values:
        fields["input_zero_point"] = node.input.zero_point
    if form.centres_weights:
        fields["weight_zero_point"] = node.inputs[1].zero_point
    return nest_fields("filters", fields)
