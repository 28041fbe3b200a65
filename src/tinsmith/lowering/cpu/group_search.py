"""Lists the groups that are worth considering, at each place in a workload."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from tinsmith.lowering.cpu.groups import (
    CALL_CYCLES,
    BandedGroup,
    ForeignGroup,
    Group,
    Reuse,
    list_reuses,
)
from tinsmith.lowering.cpu.units import Banded, ForeignUnit
from tinsmith.lowering.cpu.workload import Workload
from tinsmith.lowering.kernels.interface import Kernel
from tinsmith.lowering.planning.rows import RowStage

_LEAN_SLOWDOWN = 1.3
"""How much slower a kernel may be, to be chosen for its smaller scratch."""
_MOST_BANDS = 512
"""Planning visits every band, so a very tall layer takes several rows at a time."""
_Picks: TypeAlias = tuple[tuple[Kernel, int], ...]
"""For each stage of a group, its kernel and its band."""
_Lifetimes: TypeAlias = tuple[list[bool], list[Reuse]]
"""Which stages are windowed, and what an output may reuse. Neither depends on the picks."""


@dataclass(frozen=True)
class Effort:
    longest_group: int
    band_pixels: tuple[int, ...]
    """Each stage takes enough rows at a time to make this many pixels."""
    reuses_memory: bool = True


LAYER_BY_LAYER = Effort(1, (), reuses_memory=False)
WHOLE_LAYERS = Effort(1, ())
FAST = Effort(13, (1, 4, 8, 12, 24, 48, 96, 256))
THOROUGH = Effort(24, (1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 96, 128, 256, 512))


class GroupSearch:
    def __init__(self, workload: Workload, effort: Effort) -> None:
        self._workload, self._effort = workload, effort
        self._choices: dict[tuple[Banded, int, bool], list[tuple[Kernel, int]]] = {}
        self._lifetimes: dict[tuple[int, int], _Lifetimes] = {}
        # The model's edges are whole in any plan, so saving memory below them gains nothing.
        edges = (workload.inputs, workload.outputs)
        self._floor = max(sum(tensor.nbytes for tensor in set(tensors)) for tensors in edges)

    def starting_at(self, first: int) -> list[Group]:
        """Those that no other group over the same units beats in both memory and speed."""
        unit = self._workload.units[first]
        if isinstance(unit, ForeignUnit):
            return [ForeignGroup(self._workload, first, unit)]
        singles = [
            self._group(first, [unit], [(kernel, kernel.rows.count)], [(None,) * len(unit.inputs)])
            for kernel in unit.kernels
        ]
        found: list[Group] = []
        for end in range(first + 1, first + 1 + self._effort.longest_group):
            members = [u for u in self._workload.units[first:end] if isinstance(u, Banded)]
            if len(members) < end - first:
                break
            groups = [*(singles if end == first + 1 else ()), *self._list_banded(first, members)]
            found += _drop_dominated(groups)
            if not any(kernel.rows.count > 1 for kernel in members[-1].kernels):
                break
        return found

    def _list_banded(self, first: int, units: Sequence[Banded]) -> Iterator[BandedGroup]:
        workload, end = self._workload, first + len(units)
        unfused = max(workload.bytes_alive(step, step + 1) for step in range(first, end))
        sources = self._sources(units)
        if unfused <= self._floor or sources is None:
            return
        seen = set()
        for pixels in self._effort.band_pixels:
            fast, lean = (self._picks(units, sources, pixels, each) for each in (False, True))
            for picks in (fast, lean, *(_pair_rows(units, sources, fast) if fast else ())):
                if picks and picks not in seen:
                    seen.add(picks)
                    group = self._group(first, units, picks, sources)
                    if len(units) > 1 and not _saves_memory(group, unfused):
                        return
                    yield group

    def _sources(self, units: Sequence[Banded]) -> list[tuple[int | None, ...]] | None:
        """Which member makes each input; None unless every member but the last feeds another."""
        owner = self._workload.views.owner
        makers = {tensor: stage for stage, unit in enumerate(units) for tensor in unit.outputs}
        # The state must not change amid the bands of a unit that reads it, or that can fail.
        if len(units) > 1 and not all(map(self._workload.is_in_arena, makers)):
            return None
        written = set(map(owner, makers))
        inputs = [tensor for unit in units for tensor in unit.inputs]
        if any(tensor not in makers and owner(tensor) in written for tensor in inputs):
            return None
        if not all(unit.outputs and unit.outputs[0] in inputs for unit in units[:-1]):
            return None
        return [tuple(makers.get(tensor) for tensor in unit.inputs) for unit in units]

    def _picks(
        self,
        units: Sequence[Banded],
        sources: Sequence[tuple[int | None, ...]],
        pixels: int,
        lean: bool,
    ) -> _Picks | None:
        picks: list[tuple[Kernel, int]] = []
        for stage, unit in enumerate(units):
            ranked = self._rank_kernels(unit, pixels, lean)
            is_last = stage == len(units) - 1
            for best in ranked:
                if is_last or not best[0].rows.accumulates:
                    break
            else:
                return None
            picks.append(best)
            for position, source in enumerate(sources[stage]):
                expected = best[0].rows.of_input(position).input_count
                if source is not None and picks[source][0].rows.output_count != expected:
                    return None
        return tuple(picks)

    def _rank_kernels(self, unit: Banded, pixels: int, lean: bool) -> list[tuple[Kernel, int]]:
        """The unit's kernels that can work in bands, each with its band, best first."""
        if (unit, pixels, lean) not in self._choices:
            costs = {}
            for kernel in unit.kernels:
                count = kernel.rows.count
                if kernel.images == 1 and count > 1:
                    rows_of = unit.inputs if kernel.rows.accumulates else unit.outputs
                    tensor = (*rows_of, *unit.inputs)[0]
                    share = max(pixels * count * tensor.channels / tensor.size, count / _MOST_BANDS)
                    band = min(math.ceil(share), count)
                    cost = (CALL_CYCLES + kernel.cycles(band)) / band
                    costs[kernel, band] = cost
            tolerated = _LEAN_SLOWDOWN * min(costs.values(), default=0)
            self._choices[unit, pixels, lean] = sorted(
                costs,
                key=lambda pick: (
                    pick[0].scratch_bytes if lean and costs[pick] <= tolerated else math.inf,
                    costs[pick],
                ),
            )
        return self._choices[unit, pixels, lean]

    def _group(
        self,
        first: int,
        units: Sequence[Banded],
        picks: Sequence[tuple[Kernel, int]],
        sources: Sequence[tuple[int | None, ...]],
    ) -> BandedGroup:
        windowed, reuses = self._find_lifetimes(first, units)
        stages = tuple(
            RowStage(kernel.rows, band, made_by, windowed=is_windowed)
            for (kernel, band), made_by, is_windowed in zip(picks, sources, windowed, strict=True)
        )
        kernels = [kernel for kernel, _ in picks]
        return BandedGroup(self._workload, first, units, kernels, stages, reuses)

    def _find_lifetimes(self, first: int, units: Sequence[Banded]) -> _Lifetimes:
        workload, end = self._workload, first + len(units)
        if (first, end) not in self._lifetimes:
            windowed = [
                unit is not units[-1]
                and workload.views.stands_alone(unit.outputs[0])
                and workload.dies[unit.outputs[0]] < end
                for unit in units
            ]
            reuses = list_reuses(workload, first, units, windowed)
            self._lifetimes[first, end] = windowed, [*reuses] if self._effort.reuses_memory else []
        return self._lifetimes[first, end]


def _pair_rows(
    units: Sequence[Banded], sources: Sequence[tuple[int | None, ...]], picks: _Picks
) -> Iterator[_Picks]:
    """Gives one stage after another a kernel that computes rows in pairs, if that is faster.

    A stage runs only as far as its readers ask, so those need even bands too.
    """
    result = list(picks)
    for first, unit in enumerate(units):
        kernel, band = result[first]
        if not (rivals := [each for each in unit.kernels if each.pairs_rows]):
            continue
        kernel = min((kernel, *rivals), key=lambda each: each.cycles(band + band % 2))
        if not kernel.pairs_rows:
            continue
        result[first], paired = (kernel, band), {first}
        for stage in range(first, len(units)):
            kernel, band = result[stage]
            strides = (
                kernel.rows.of_input(at).stride
                for at, s in enumerate(sources[stage])
                if s in paired
            )
            if stage == first or any(stride % 2 for stride in strides):
                paired.add(stage)
                result[stage] = (kernel, min(band + band % 2, kernel.rows.count))
        yield tuple(result)


def _saves_memory(group: BandedGroup, unfused_bytes: int) -> bool:
    """Bands only grow from here, so a group that fails this is not tried with larger ones."""
    scratch = max(kernel.scratch_bytes for kernel in group.kernels)
    scratch += max(kernel.staged_bytes for kernel in group.kernels) * (1 + group.fetches)
    return group.peak_bytes - scratch < unfused_bytes


def _drop_dominated(groups: Sequence[BandedGroup]) -> list[Group]:
    kept: list[Group] = []
    for group in sorted(groups, key=lambda group: (group.peak_bytes, group.cycles)):
        if not kept or group.cycles < kept[-1].cycles:
            kept.append(group)
    return kept
