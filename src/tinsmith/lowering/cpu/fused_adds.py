"""Merges a residual ADD into the convolution that runs just before it, where that is faster."""

from collections.abc import Sequence
from dataclasses import replace

from tinsmith.ir import Graph, ops
from tinsmith.lowering.cpu.groups import CALL_CYCLES
from tinsmith.lowering.cpu.units import CpuLayer, Unit
from tinsmith.lowering.kernels.interface import FusedAdd
from tinsmith.lowering.kernels.registry import candidates
from tinsmith.lowering.targets.processor import Processor

FUSE_ADD = "fuse-add"


def fuse_adds(units: Sequence[Unit], graph: Graph, processor: Processor) -> list[Unit]:
    """Only neighbours are merged, as any delay would keep the convolution's input alive longer."""
    result: list[Unit] = []
    for unit in units:
        if result and (fused := _fuse(result[-1], unit, graph, processor)):
            result[-1] = fused
        else:
            result.append(unit)
    return result


def _fuse(convolution: Unit, add: Unit, graph: Graph, processor: Processor) -> CpuLayer | None:
    if not (isinstance(convolution, CpuLayer) and isinstance(add, CpuLayer)):
        return None
    result = convolution.outputs[0]
    if not isinstance(convolution.site.node.operator, ops.Conv2D) or convolution.shares_weights:
        return None
    if graph.only_consumer(result) is not add.site.node:
        return None
    if (residual := FusedAdd.of(add.site, result)) is None:
        return None
    site = replace(convolution.site, residual=residual)
    if not (kernels := candidates(site, processor)):
        return None
    inputs = tuple(site.operands[index] for index in kernels[0].inputs)
    fused = CpuLayer(convolution.label, inputs, add.outputs, kernels, site)
    apart = _least_cycles(convolution) + _least_cycles(add)
    return fused if _least_cycles(fused) < apart else None


def _least_cycles(layer: CpuLayer) -> float:
    """For the whole layer at once: bands only add to the gain, by saving a call each."""
    return min(k.images * (CALL_CYCLES + k.cycles(k.rows.count)) for k in layer.kernels)
