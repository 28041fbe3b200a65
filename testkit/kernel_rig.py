"""Runs every candidate kernel of some nodes, alone, against the reference interpreter."""

import subprocess
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path
from types import SimpleNamespace

import numpy as np

from testkit.processors import processor
from tinsmith.ir import Tensor, ops
from tinsmith.lowering import templating
from tinsmith.lowering.cpu.units import CpuLayer
from tinsmith.lowering.kernels.interface import FusedAdd, Kernel, RingInput, Site, StateRing
from tinsmith.lowering.kernels.registry import candidates
from tinsmith.lowering.program.code import Constant, add_dependencies
from tinsmith.lowering.targets.catalog import load_target
from tinsmith.output.codegen.firmware import LINKER_SCRIPT, board_files
from tinsmith.output.folder import write_files
from tinsmith.verification.emulation.machines import choose_machine
from tinsmith.verification.emulation.runs import FirmwareRun
from tinsmith.verification.emulation.toolchain import Source, Toolchain

_ROOM = {"FLASH": 4 * 2**20}


@dataclass
class Trial:
    name: str
    function: str
    kernel: Kernel
    bands: list
    tolerance: float
    further: list
    """What is expected of any outputs after the first, which are written whole."""


def sites_of(nodes):
    """Each node alone, and each convolution together with an ADD that follows and reads it."""
    sites = [Site(node, 0) for node in nodes]
    for first, second in pairwise(nodes):
        feeds = isinstance(first.operator, ops.Conv2D) and first.output in second.inputs
        if feeds and (residual := FusedAdd.of(Site(second, 0), first.output)):
            sites.append(Site(first, 0, residual))
    return sites


def move_to_ring(site, values, random):
    """The site and its operands' values, with its input's rows spread over a ring and frames."""
    image = values[0]
    rows = image.reshape(image.shape[1], -1)
    hop, is_newest_first = int(random.integers(1, len(rows))), bool(random.integers(2))
    frames, kept = (rows[:hop], rows[hop:]) if is_newest_first else (rows[-hop:], rows[:-hop])
    position = random.integers(len(kept))
    stored = np.hstack(
        [np.uint32([position]).view("u1"), np.roll(kept, position, 0).ravel().view("u1")]
    )
    memory = Tensor("ring", stored.shape, stored.dtype)
    window = RingInput(
        StateRing(memory, len(kept), rows[0].nbytes, is_newest_first),
        replace(site.node.input, shape=frames.shape),
        first_row=-hop * is_newest_first,
        row_size=rows.shape[1],
    )
    return replace(site, ring_input=window), [frames, stored, *values[len(site.node.inputs) :]]


def rig_files(nodes, simd, seed=0, inputs=None, on_ring=False):
    """The C files of a program that exits with 0 only if every kernel is right."""
    random = np.random.default_rng(seed)
    trials, routines, data, draw = [], [], [], inputs or _input
    for number, unnumbered in enumerate(sites_of(nodes)):
        node = unnumbered.node
        drawn = {t: t.values if t.is_constant else draw(t, random) for t in unnumbered.operands}
        values = [drawn[tensor] for tensor in unnumbered.operands]
        expected, *further = (
            Constant(f"expected_{number}_{position}", result)
            for position, result in enumerate(_reference(unnumbered, values))
        )
        operands, tolerance = {}, _tolerance(node, values)
        if on_ring:
            if not isinstance(node.operator, ops.Convolution | ops.Pool):
                continue
            unnumbered, values = move_to_ring(unnumbered, values, random)
            assert unnumbered.residual or candidates(unnumbered, processor(simd)), node.operator
        offered = _all_candidates(unnumbered, processor(simd))
        assert len({kernel.inputs for kernel in offered}) <= 1, f"{node.operator}: unlike operands"
        for choice in range(len(offered)):
            # Each choice gets its own index, as its constants are named by it.
            site = replace(unnumbered, index=100 * number + choice)
            kernel = _all_candidates(site, processor(simd))[choice]
            for index in kernel.inputs:
                operands.setdefault(index, Constant(f"input_{number}_{index}", values[index]))
            tensors = tuple(site.operands[index] for index in kernel.inputs)
            layer = CpuLayer(f"node {number}", tensors, site.last.node.outputs, (kernel,), site)
            routine = layer.routine(kernel)
            routines.append(routine)
            bands = _bands(kernel, [operands[i] for i in kernel.inputs], expected, random)
            name = f"{kernel.invocations[0].routine.name} on node {number} {node.operator}"
            trials.append(
                Trial(
                    f"{name} {[t.shape for t in node.inputs]}",
                    routine.name,
                    kernel,
                    bands,
                    tolerance,
                    further,
                )
            )
            data += [band.output[0] for band in bands if band.output[0] is not expected]
        data += [expected, *further, *operands.values()]
    return _render(trials, add_dependencies(routines), data)


def run_kernels(
    nodes,
    target_name,
    folder: Path,
    compiler="clang",
    optimization="2",
    seed=0,
    inputs=None,
    core=None,
    on_ring=False,
):
    """What the program printed about its failures; empty if there were none.

    With a `core`, the target's kernels are built for that one, and a Cortex-M55 runs them.
    """
    target = load_target(str(target_name))
    board = load_target("cortex-m55") if core else target
    machine = choose_machine(board.with_room(_ROOM) if board.placement else board)
    files = rig_files(nodes, target.processor, seed, inputs, on_ring)
    files |= board_files(machine.target, "rig")
    write_files(folder, files)
    toolchain = Toolchain(core or machine.core, compiler, optimization)
    sources = [Source(folder / name, ("-Werror",)) for name in files if name.endswith(".c")]
    objects = toolchain.compile(sources, folder)
    program = toolchain.link(objects, folder / "rig.elf", folder / LINKER_SCRIPT)
    (outcome,) = machine.execute([FirmwareRun(program, folder, 4 * 10**9)])
    return outcome.failure or outcome.console + ("" if outcome.exit_status == 0 else "failed")


def run_sanitized(nodes, simd, folder: Path, seed=0, level="1", on_ring=False):
    """The exit status, output and errors of the same program on the host, under gcc's checks."""
    files = rig_files(nodes, simd, seed, on_ring=on_ring)
    write_files(folder, files | board_files(load_target("host"), "rig"))
    flags = "-std=c99 -Wall -Wextra -Werror -fsanitize=address,undefined -fno-sanitize-recover"
    sources = folder.glob("*.c")
    subprocess.run(
        ["gcc", *flags.split(), f"-O{level}", *sources, "-o", folder / "rig"], check=True
    )
    quiet = {"ASAN_OPTIONS": "detect_leaks=0"}
    result = subprocess.run([folder / "rig"], capture_output=True, text=True, env=quiet)
    return result.returncode, result.stdout, result.stderr


def _all_candidates(site, processor):
    uses = (
        "layer",
        "lavish",
        "frugal",
        *["shared_weights"] * bool(site.ring_input and not site.residual),
    )
    return [k for use in uses for k in candidates(site, processor, use)]


def _reference(site, values):
    node, add = site.node, site.last.node
    results = node.operator.evaluate_outputs(node, values[: len(node.inputs)])
    if site.residual is None:
        return results
    operands = [results[0] if t is node.output else values[-1] for t in add.inputs]
    return [add.operator.evaluate(add, operands)]


def _tolerance(node, values):
    """A float layer's sums may be taken in another order. Anything else is exact."""
    if node.output.dtype.kind != "f" or isinstance(node.operator, ops.Dequantize):
        return 0.0
    operator = node.operator
    if hasattr(operator, "activation"):
        operator = replace(operator, activation=ops.Activation.NONE)
    return 1e-5 * max(1.0, float(np.abs(operator.evaluate(node, values)).max()))


def _input(tensor, random):
    if tensor.dtype.kind == "f":
        return random.normal(0, 3, tensor.shape).astype(tensor.dtype)
    limits = np.iinfo(tensor.dtype)
    if random.integers(4) == 0:
        return random.choice([limits.min, limits.max], tensor.shape).astype(tensor.dtype)
    return random.integers(limits.min, limits.max + 1, tensor.shape).astype(tensor.dtype)


def _bands(kernel, inputs, expected, random):
    rows, bands = kernel.rows, []
    reads = [(constant, rows.of_input(position)) for position, constant in enumerate(inputs)]
    replaceable = [p for p in range(len(inputs)) if kernel.overlap.allows_same_start(p)]

    def part(constant, count, image, span):
        row_bytes = constant.values.nbytes // (kernel.images * count)
        return constant, (image * count + span[0]) * row_bytes, (span[1] - span[0]) * row_bytes

    for image in range(kernel.images):
        cuts = sorted({0, rows.count, *random.integers(0, rows.count + 1, 2).tolist()})
        spans = list(pairwise(cuts))
        for first, end in spans if rows.accumulates else [(0, rows.count), *spans[::-1]]:
            bands.append(
                SimpleNamespace(
                    first=first,
                    end=end,
                    inputs=[
                        part(c, r.input_count, image, r.rows_needed(first, end)) for c, r in reads
                    ],
                    output=part(expected, rows.output_count, image, rows.rows_written(first, end)),
                    replaced=replaceable[0] if replaceable and random.integers(2) else None,
                )
            )
            _keep_further_input(bands[-1], random)
    return bands


def _keep_further_input(band, random):
    """Where the output replaces the start of a longer input, the rest of that must stay."""
    if band.replaced is not None and band.inputs[band.replaced][2] > band.output[2]:
        before, after = (
            constant.values.ravel().view(np.int8)[offset : offset + size]
            for constant, offset, size in (band.inputs[band.replaced], band.output)
        )
        values = np.hstack([after, before[len(after) :]])
        band.output = (Constant(f"replaced_{random.integers(2**40)}", values), 0, len(after))


def _render(trials, routines, data):
    def code(routine):
        return library(routine.template, name=routine.name, **routine.parameters)

    def library(template, **parameters):
        return templating.render(template, parameters, library="rig")

    owned = {constant.name: constant for routine in routines for constant in routine.constants}
    program = SimpleNamespace(constants=[*owned.values(), *data])
    sizes = [*(c.values.nbytes for c in data), *(trial.kernel.scratch_bytes for trial in trials)]
    main = templating.environment().from_string(Path(__file__).with_suffix(".c").read_text())
    folder = "output/codegen/templates/library"
    return {
        "rig_constants.h": library(f"{folder}/constants.h", program=program),
        "rig_constants.c": library(f"{folder}/constants.c", program=program),
        "rig_kernels.h": library(
            f"{folder}/kernels.h", kernels=[code(r) for r in routines if r.shared]
        ),
        "rig.c": main.render(
            layers=[code(routine) for routine in routines if not routine.shared],
            trials=trials,
            slot_bytes=max(sizes) + 16,
            slot_count=2 + max(len(trial.kernel.inputs) + len(trial.further) for trial in trials),
        ),
    }
