"""Lowers a model for an Ethos-U: through Vela, or from a file that Vela already made."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from tinsmith import ops
from tinsmith.backends.ethos_u.hardware import hardware_of
from tinsmith.backends.ethos_u.search import ARENA_ALIGNMENT, search
from tinsmith.backends.ethos_u.streams import npu_part, schedule_streams
from tinsmith.backends.ethos_u.submission import Submission
from tinsmith.backends.ethos_u.summary import summary
from tinsmith.backends.ethos_u.vela import VelaResult
from tinsmith.backends.ethos_u.vela_settings import VelaSettings, vela_settings
from tinsmith.backends.ethos_u.width_folding import FOLD_WIDTH, fold_width
from tinsmith.boards.target import Target
from tinsmith.cpu.scheduler import cpu_placement, schedule
from tinsmith.errors import refusal
from tinsmith.formats.ethos_u_payload import parse_payload
from tinsmith.formats.source import Model
from tinsmith.formats.tflite.writer import write_tflite
from tinsmith.ir import Graph, Node
from tinsmith.passes.dead_channels import dead_channel_pass
from tinsmith.passes.manager import Pass, run_passes
from tinsmith.passes.unused_layers import REMOVE_UNUSED_LAYERS
from tinsmith.program.model import NpuPart, Placement, Program
from tinsmith.program.options import Options


@dataclass(frozen=True)
class EthosUBackend:
    target: Target
    settings: VelaSettings
    passes: Sequence[Pass] = (REMOVE_UNUSED_LAYERS, dead_channel_pass())
    own_pass_names: Sequence[str] = (FOLD_WIDTH,)

    def lower(self, model: Model, optimized: Graph, options: Options) -> Program:
        if model.is_vendor_compiled:
            return self._precompiled(model, options)
        if model.format == "ai8x":
            reason = "It uses the MAX7800x's arithmetic, which the Ethos-U lacks."
            return self._cpu_only(optimized, options, dict.fromkeys(optimized.nodes, reason))
        folded = run_passes(optimized, [Pass(FOLD_WIDTH, fold_width)], options.disabled_passes)
        submitted = {
            graph: Submission(graph, options.distrusted_layers)
            for graph in {optimized, folded, model.graph}
        }
        result = search(
            self.settings,
            submitted[model.graph].model,
            [submitted[graph].model for graph in dict.fromkeys((optimized, folded))],
            options,
            self.target.memory_for("fast_ram")[1].size
            if self.settings.has_dedicated_cache
            else None,
        )
        candidates = (submitted[graph] for graph in (optimized, folded, model.graph))
        submission = next(each for each in candidates if each.model == result.request.model)
        return self._from_vela(submission, result, options)

    def _from_vela(self, submission: Submission, result: VelaResult, options: Options) -> Program:
        graph, partition = submission.graph, submission.partition(result)
        if not result.streams:
            return self._cpu_only(graph, options, partition.cpu_reasons)
        planned = schedule_streams(
            partition.graph, partition.offsets, graph, self.target.cpu.simd, options
        )
        cycles = submission.cycles_by_node(result)
        placements = {
            node: Placement("cpu", partition.cpu_reasons[node])
            if node in partition.cpu_reasons
            else Placement("npu", npu_cycles=cycles[index])
            for index, node in enumerate(graph.nodes)
        }
        npu = replace(
            npu_part(partition.graph, self.settings.hardware, options.name, result.cycles),
            summary=summary(self.settings, result),
            probes=tuple(submission.probes(result)),
            is_foreign_code=True,
        )
        peak = graph.label(graph.nodes[submission.peak_node(result)])
        tflite = submission.for_tflite_micro(result) if options.runtime == "tflm" else None
        return Program(
            graph, replace(planned, peak_layer=peak), placements, ARENA_ALIGNMENT, npu, tflite
        )

    def _cpu_only(self, graph: Graph, options: Options, reasons: Mapping[Node, str]) -> Program:
        planned = schedule(graph, self.target.cpu.simd, options)
        return Program(
            graph,
            planned,
            {
                n: cpu_placement(n, planned, reasons.get(n, "Vela left it out."))
                for n in graph.nodes
            },
            npu=NpuPart(),
            tflite=write_tflite(graph) if options.runtime == "tflm" else None,
            notes=("No layer of this model runs on the NPU.",),
        )

    def _precompiled(self, model: Model, options: Options) -> Program:
        graph, hardware = model.graph, self.settings.hardware
        placements = {}
        for node in graph.nodes:
            if not isinstance(node.operator, ops.EthosUStream):
                placements[node] = Placement("cpu", "Vela left it out when it compiled this file.")
                continue
            placements[node] = Placement("npu")
            if (npu := parse_payload(node.operator.payload).npu) != hardware.name:
                raise refusal(
                    "wrong_npu",
                    f"The model was compiled for {npu}, but the target has {hardware.name}.",
                    "Give the model as it was before Vela, or choose a target with that NPU.",
                    graph.label(node),
                )
            if any(tensor not in model.offsets for tensor in (*node.inputs, *node.outputs)):
                message = "The file lacks Vela's memory plan, the metadata OfflineMemoryAllocation."
                raise refusal("bad_model", message, "Compile it again.", graph.label(node))
        return Program(
            graph,
            schedule_streams(graph, model.offsets, graph, self.target.cpu.simd, options),
            placements,
            ARENA_ALIGNMENT,
            npu_part(graph, hardware, options.name, None),
            model.data if options.runtime == "tflm" else None,
            ("Vela had already compiled this file, so its schedule is used as it is.",),
        )


def create(target: Target, options: Options) -> EthosUBackend:
    settings = vela_settings(hardware_of(target), options)
    return EthosUBackend(_placed_for(target, settings), settings)


def _placed_for(target: Target, settings: VelaSettings) -> Target:
    """Follows the memory mode, and refuses a placement that the NPU could not reach."""
    assert target.placement is not None
    placement = target.placement
    if settings.has_dedicated_cache:
        external = (n for n, m in target.memories.items() if m.writable and m.npu_ports[:1] == (1,))
        changes = {"fast_ram": placement.fast_ram or placement.arena}
        placement = placement.model_copy(
            update={**changes, "arena": next(external, placement.arena)}
        )
    elif settings.port("const") == settings.port("arena"):
        placement = placement.model_copy(update={"constants": placement.arena})
    placed = target.model_copy(update={"placement": placement})
    for part, ports in (("arena", settings.hardware.writable_ports), ("constants", (0, 1))):
        name, memory = placed.memory_for(part)
        if not memory.npu_ports or memory.npu_ports[0] not in ports:
            message = f"Target {target.name} puts the {part} in {name}, which the NPU cannot use."
            raise refusal(
                "bad_target", message, "Change its placement, or that memory's npu_ports."
            )
    return placed
