"""Stores each constant once, however many layers use it: an unrolled loop repeats its weights."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace

from tinsmith.ir import Tensor, ops
from tinsmith.lowering.cpu.units import CpuLayer, Unit
from tinsmith.lowering.kernels.interface import Content, Field, Kernel, content_of
from tinsmith.lowering.kernels.registry import candidates
from tinsmith.lowering.program.code import Constant
from tinsmith.lowering.targets.processor import Processor

FEWEST_SPARED_BYTES = 256
"""Copies that come to less are not worth a slower kernel."""


class ConstantPool:
    """If it `shares`, the first constant of each content stands for all."""

    def __init__(self, shares: bool = True) -> None:
        self._shares = shares
        self._constants: dict[Content, Constant] = {}
        self._kernels: dict[Kernel, Kernel] = {}

    def constant(self, constant: Constant) -> Constant:
        key = content_of(constant.values, constant.alignment)
        return self._constants.setdefault(key, constant) if self._shares else constant

    def kernel(self, kernel: Kernel) -> Kernel:
        if kernel not in self._kernels:
            invocations = tuple(
                replace(call, fields={name: self._field(v) for name, v in call.fields.items()})
                for call in kernel.invocations
            )
            self._kernels[kernel] = replace(kernel, invocations=invocations)
        return self._kernels[kernel]

    def _field(self, field: Field) -> Field:
        if isinstance(field, list | tuple):
            return [self._field(member) for member in field]
        return self.constant(field) if isinstance(field, Constant) else field


def unify_layouts(units: Sequence[Unit], processor: Processor) -> list[Unit]:
    """Layers with the same weights keep only the kernels that store them in the same way."""
    users: defaultdict[Tensor, list[CpuLayer]] = defaultdict(list)
    for unit in units:
        if isinstance(unit, CpuLayer) and isinstance(unit.site.node.operator, ops.Weighted):
            users[unit.site.node.inputs[1]].append(unit)
    families: defaultdict[Content, list[CpuLayer]] = defaultdict(list)
    for weights, layers in users.items():
        if weights.is_constant:
            families[content_of(weights.values)] += layers
    in_loops = {
        content
        for unit in units
        if isinstance(unit, CpuLayer) and isinstance(unit.site.node.operator, ops.Loop)
        for content in unit.kernels[0].constant_sizes
    }
    narrowed: dict[Unit, CpuLayer] = {}
    for layers in families.values():
        if in_loops and (beside := _follow_loop(layers, in_loops, processor)):
            narrowed.update(beside)
        elif (len(layers) - 1) * layers[0].site.node.inputs[1].nbytes >= FEWEST_SPARED_BYTES:
            narrowed.update(zip(layers, _share_layout(layers, processor), strict=True))
    return [narrowed.get(unit, unit) for unit in units]


def _follow_loop(
    layers: Sequence[CpuLayer], in_loops: Collection[Content], processor: Processor
) -> dict[Unit, CpuLayer]:
    """The steps before and after a loop read the loop's copy of the weights."""
    return {
        layer: replace(layer, kernels=tuple(kernels), shares_weights=True)
        for layer in layers
        for layout, kernels in _by_layout(layer, processor).items()
        if layout in in_loops
    }


def _share_layout(layers: Sequence[CpuLayer], processor: Processor) -> Sequence[CpuLayer]:
    unlike = {layer.kernels: layer for layer in layers}
    layouts = {kernels: _by_layout(layer, processor) for kernels, layer in unlike.items()}
    offers = [layouts[layer.kernels] for layer in layers]
    common = [layout for layout in offers[0] if all(layout in offer for offer in offers)]
    if not common:
        return layers

    def cycles(layout: Content) -> float:
        return sum(min(k.whole_cycles for k in offer[layout]) for offer in offers)

    best = min(common, key=cycles)
    return [
        replace(layer, kernels=tuple(offer[best]), shares_weights=True)
        for layer, offer in zip(layers, offers, strict=True)
    ]


def _by_layout(layer: CpuLayer, processor: Processor) -> dict[Content, list[Kernel]]:
    layouts = defaultdict(list)
    for kernel in (*layer.kernels, *candidates(layer.site, processor, "shared_weights")):
        layouts[find_layout(kernel)].append(kernel)
    return layouts


def find_layout(kernel: Kernel) -> Content:
    """The content of its largest constant."""
    sizes = kernel.constant_sizes
    return max(sizes, key=sizes.__getitem__)
