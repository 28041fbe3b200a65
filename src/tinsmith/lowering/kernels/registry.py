"""The table of kernels, by operator, type and instruction set."""

import importlib
import pkgutil
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, Literal, TypeAlias, TypeVar

from tinsmith.ir import Node, Operator
from tinsmith.lowering import kernels
from tinsmith.lowering.kernels.interface import Kernel, Site
from tinsmith.lowering.targets.cores import Simd
from tinsmith.lowering.targets.processor import Processor

SIMD_CHANNELS = 4
"""The fast kernels take channels this many at a time."""

Use: TypeAlias = Literal["layer", "fused_add", "shared_weights", "lavish", "frugal"]
"""What the scheduler wants kernels for: a layer by itself, a convolution with the ADD after it
(`Site.residual`), further choices for layers that should keep one copy of the same weights, or
further choices that buy speed with much flash or RAM. Those also serve sites with a residual.
Frugal kernels stand in where the lavish ones take too much RAM, at the price of further code."""
Reading: TypeAlias = Literal["block", "list", "ring"]
"""How a site's input lies: as usual, as it does if it `lists_rows`, or as its `ring_input` says."""
BLOCK_OR_LIST: tuple[Reading, ...] = ("block", "list")
BLOCK_OR_RING: tuple[Reading, ...] = ("block", "ring")
Builder: TypeAlias = Callable[[Site, Any], Kernel | Sequence[Kernel]]
"""Takes a site and its operator. It returns an empty list for a shape that it cannot compute.
All the kernels of a site must take the same operands."""
_Builder = TypeVar("_Builder", bound=Builder)


@dataclass(frozen=True)
class _Offer:
    build: Builder
    operators: tuple[type[Operator], ...]
    types: tuple[str, ...]
    instruction_sets: tuple[Simd, ...]
    condition: Callable[[Node], bool]
    use: Use
    readings: tuple[Reading, ...]

    def covers(self, node: Node, simd: Simd, use: Use, reading: Reading) -> bool:
        return (
            isinstance(node.operator, self.operators)
            and use == self.use
            and reading in self.readings
            and (not self.instruction_sets or simd in self.instruction_sets)
            and (not self.types or node.input.dtype.name in self.types)
            and self.condition(node)
        )

    def kernels_for(self, site: Site) -> Sequence[Kernel]:
        built = self.build(site, site.node.operator)
        found = [built] if isinstance(built, Kernel) else built
        if self.instruction_sets:
            return found
        return [_priced_as_plain_c(kernel, site) for kernel in found]


def _priced_as_plain_c(kernel: Kernel, site: Site) -> Kernel:
    """Each constant is taken to be read once."""
    core, node = site.processor.core, site.node
    rate = core.cycles_per_instruction
    if node.macs and node.output.dtype.kind == "f":
        # Half of the instructions in such a loop are the float arithmetic.
        rate *= (1 + core.float_instructions) / 2
    stalls = site.processor.stall_cycles(sum(each.values.nbytes for each in kernel.constants))
    per_row = stalls / (kernel.images * kernel.rows.count)
    return replace(kernel, cycles=lambda rows: rate * kernel.cycles(rows) + per_row * rows)


_OFFERS: list[_Offer] = []


def offers(
    *operators: type,
    types: tuple[str, ...] = (),
    on: Simd | tuple[Simd, ...] = (),
    when: Callable[[Node], bool] = lambda _: True,
    use: Use = "layer",
    reads: Reading | tuple[Reading, ...] = "block",
) -> Callable[[_Builder], _Builder]:
    """Registers a builder for these operators and their subclasses. It may be applied repeatedly.

    `types` are those of the first input, and `on` names the instruction sets of which a core needs
    one. Either stands for all if it is left out. `when` is any further condition on the node.

    A builder with `on` prices its kernels in cycles of `site.processor`. One without it counts the
    instructions of its plain C, which the registry turns into cycles at the core's usual rate.
    """

    def register(build: _Builder) -> _Builder:
        instruction_sets = on if isinstance(on, tuple) else (on,)
        readings = reads if isinstance(reads, tuple) else (reads,)
        _OFFERS.append(_Offer(build, operators, types, instruction_sets, when, use, readings))
        return build

    return register


def candidates(site: Site, processor: Processor, use: Use = "layer") -> tuple[Kernel, ...]:
    """Every kernel that the core can run for the site. A plain layer has at least one."""
    reading: Reading = "ring" if site.ring_input else "list" if site.lists_rows else "block"
    if site.residual and use not in ("lavish", "frugal"):
        use = "fused_add"
    site = replace(site, processor=processor)
    found: list[Kernel] = []
    for offer in _load_offers():
        if offer.covers(site.node, processor.core.simd, use, reading):
            found += offer.kernels_for(site)
    if use == "layer" and reading == "block" and not (found or site.matrix_view):
        raise TypeError(f"{site.node.operator.name} has no kernel")
    return tuple(found)


@cache
def _load_offers() -> list[_Offer]:
    """Plain C first, then by module: the order breaks ties, so it must not depend on imports."""
    for module in pkgutil.walk_packages(kernels.__path__, f"{kernels.__name__}."):
        importlib.import_module(module.name)
    return sorted(_OFFERS, key=lambda offer: (bool(offer.instruction_sets), offer.build.__module__))
