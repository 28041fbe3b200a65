"""From a graph to a schedule: the order, the kernels, the grouping and the addresses."""

from collections.abc import Iterator, Mapping
from itertools import islice

from tinsmith.boards.cores import Simd
from tinsmith.cpu import group_search
from tinsmith.cpu.arena import Arena
from tinsmith.cpu.calls import actions_in
from tinsmith.cpu.flash_budget import within_flash
from tinsmith.cpu.group_search import Effort, GroupSearch
from tinsmith.cpu.units import Foreign
from tinsmith.cpu.views import Views
from tinsmith.cpu.workload import Workload, least_memory_order, units_of
from tinsmith.ir import Graph, Node, Tensor
from tinsmith.planning.tradeoff import Tradeoff
from tinsmith.program.model import Placement, Schedule
from tinsmith.program.options import Options

SLOWDOWN_FOR_RAM = {"speed": 0.015, "ram": 0.2, "flash": 0.0}
"""The share of estimated instructions that each objective gives up for a smaller arena."""
_TRIES_TO_FIT = 32


def schedule(
    graph: Graph,
    simd: Simd,
    options: Options,
    *,
    foreign: Mapping[Node, Foreign] | None = None,
    pinned: Mapping[Tensor, int] | None = None,
    traced_as: Graph | None = None,
) -> Schedule:
    """Every node runs on the CPU, but for those in `foreign`.

    `pinned` offsets come from a tool that planned for this order and for whole layers, so both are
    kept. Traces number each layer by its place in `traced_as`, which defaults to `graph`.
    """
    numbering = {node: index for index, node in enumerate((traced_as or graph).nodes)}
    if not pinned:
        graph = graph.with_nodes(least_memory_order(graph))
    views = Views(() if pinned else graph.nodes)
    uses_callbacks = options.io == "callbacks"
    units = list(units_of(graph, views, numbering, foreign or {}, simd, uses_callbacks))
    flash_limit = 0 if options.optimize == "flash" else options.flash_limit
    workload = Workload(
        units if flash_limit is None else within_flash(units, flash_limit),
        views,
        () if uses_callbacks else graph.inputs,
        () if uses_callbacks else graph.outputs,
    )
    arena = _plan(workload, options, pinned or {})
    return Schedule(
        tuple(actions_in(arena)),
        arena.allocation.size,
        tuple(map(arena.access, workload.inputs)),
        tuple(map(arena.access, workload.outputs)),
        arena.peak_label,
        arena.allocation.lower_bound,
        views.nodes,
    )


def cpu_placement(node: Node, planned: Schedule, reason: str) -> Placement:
    """For a node that was left to the CPU for this reason."""
    if node in planned.views:
        return Placement("removed", "It needs no code: its output shares its input's memory.")
    return Placement("cpu", reason)


def _plan(workload: Workload, options: Options, pinned: Mapping[Tensor, int]) -> Arena:
    """The first plan that fits, or else the smallest."""
    tried = []
    for effort in _efforts(options, bool(pinned)):
        for arena in islice(_ever_smaller(workload, effort, options, pinned), _TRIES_TO_FIT):
            tried.append(arena)
            if options.search == "thorough" and len(tried) == 1:
                arena.solve_exactly()
            if options.ram_limit is None or arena.allocation.size <= options.ram_limit:
                return arena
    return min(tried, key=lambda arena: arena.allocation.size)


def _efforts(options: Options, has_pins: bool) -> list[Effort]:
    if has_pins:
        return [group_search.LAYER_BY_LAYER]
    banded = group_search.THOROUGH if options.search == "thorough" else group_search.FAST
    # Bands cost code, so they are a last resort when flash is what counts.
    return [group_search.WHOLE_LAYERS, banded] if options.optimize == "flash" else [banded]


def _ever_smaller(
    workload: Workload, effort: Effort, options: Options, pinned: Mapping[Tensor, int]
) -> Iterator[Arena]:
    """The best plan for the objective, then slower ones with lower peaks."""
    search = GroupSearch(workload, effort)
    tradeoff = Tradeoff([search.starting_at(step) for step in range(len(workload.units))])
    wants_fastest = options.spend_ram and options.optimize == "speed"
    budget = tradeoff.least_budget(0 if wants_fastest else SLOWDOWN_FOR_RAM[options.optimize])
    if options.ram_limit is not None:
        budget = max(min(budget, options.ram_limit), tradeoff.least_budget())
    while (groups := tradeoff.fastest(budget)) is not None:
        yield Arena(workload, groups, pinned)
        if not groups:
            return
        budget = max(group.peak_bytes for group in groups) - 1
