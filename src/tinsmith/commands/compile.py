"""The main job."""

import tempfile
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from tinsmith.boards.catalog import load_target
from tinsmith.boards.target import Target
from tinsmith.codegen.names import checked_name, default_name
from tinsmith.commands.arguments import (
    PathArgument,
    import_options,
    one_of,
    runnable_model,
    single_path,
    size_limit,
)
from tinsmith.commands.emission import Draft, code_bytes_estimate, draft_folder
from tinsmith.commands.lowering import Lowered, lower
from tinsmith.emulation.toolchain import Compiler
from tinsmith.errors import raise_if_any, refusal
from tinsmith.formats.source import Model
from tinsmith.ir import Tensor
from tinsmith.ir.text import type_text
from tinsmith.output.folder import check_replaceable, install, write_files
from tinsmith.output.record import read_build
from tinsmith.program.options import Api, Io, Objective, Options, Runtime, Search
from tinsmith.progress import announce
from tinsmith.results import CompileResult, VerifyResult
from tinsmith.verification.inputs import seeded_samples
from tinsmith.verification.programs import measure_footprint
from tinsmith.verification.verdict import DEFAULT_SAMPLES, verify_build

_TRIES_TO_FIT_FLASH = 3


def compile(
    model: PathArgument | Sequence[PathArgument],
    *,
    target: PathArgument,
    output: PathArgument,
    name: str | None = None,
    optimize: Objective = "speed",
    search: Search = "fast",
    ram: int | str | None = None,
    flash: int | str | None = None,
    original: PathArgument | None = None,
    disable_passes: str | Iterable[str] = (),
    ignore_memory_limits: bool = False,
    verify: bool = True,
    io: Io = "arena",
    runtime: Runtime = "none",
    compiler: Compiler = "clang",
    vela_config: PathArgument | None = None,
    system_config: str | None = None,
    memory_mode: str | None = None,
    config: PathArgument | None = None,
    sample_input: PathArgument | None = None,
    input_shape: Sequence[int] | None = None,
    avg_pool_rounding: bool = False,
    keep_placement: bool = False,
    api: Api = "tinsmith",
) -> CompileResult:
    """Turns a model into a C library in the folder `output`, and proves it in an emulator.

    The folder is written only if everything succeeds. docs/commands.md explains each option.
    """
    path, folder = single_path(model), Path(output)
    if config is not None and Path(config).suffix.lower() == ".ini" and vela_config is None:
        # Vela's own command line calls its settings --config.
        config, vela_config = None, config
    disabled = [disable_passes] if isinstance(disable_passes, str) else disable_passes
    options = Options(
        name=default_name(path) if name is None else checked_name(name),
        optimize=one_of(optimize, Objective, "optimize"),
        search=one_of(search, Search, "search"),
        ram_limit=size_limit(ram, "--ram"),
        flash_limit=size_limit(flash, "--flash"),
        disabled_passes=frozenset(each.replace("_", "-") for each in disabled),
        io=one_of(io, Io, "io"),
        runtime=one_of(runtime, Runtime, "runtime"),
        keep_placement=keep_placement,
        api=one_of(api, Api, "api"),
        vela_config=None if vela_config is None else Path(vela_config),
        system_config=system_config,
        memory_mode=memory_mode,
    )
    one_of(compiler, Compiler, "compiler")
    board = load_target(target)
    check_replaceable(folder)
    announce(f"Reading {path.name}")
    source = runnable_model(
        path, import_options(config, sample_input, input_shape, avg_pool_rounding)
    )
    compiled = compile_model(
        source,
        board,
        options,
        reference=_reference(source, original),
        ignore_memory_limits=ignore_memory_limits,
        verify=verify,
        compiler=compiler,
    )
    install(compiled.files, folder)
    return compiled.result(folder)


@dataclass(frozen=True)
class Compiled:
    draft: Draft
    verification: VerifyResult | None

    @property
    def files(self) -> dict[str, str | bytes]:
        return self.draft.with_report(self.verification)

    def result(self, folder: Path) -> CompileResult:
        return CompileResult(
            directory=folder,
            name=self.draft.summary.name,
            target=self.draft.target.name,
            arena_bytes=self.draft.summary.arena_bytes,
            models=(self.draft.summary,),
            verdict=self.verification and self.verification.verdict,
            verification=self.verification,
            notes=self.draft.notes,
        )


def compile_model(
    source: Model,
    board: Target,
    options: Options,
    *,
    reference: Model | None,
    ignore_memory_limits: bool = False,
    verify: bool = True,
    compiler: Compiler = "clang",
) -> Compiled:
    """All of `compile` but reading the model and writing the folder."""
    flash_margin = 0
    for tries_left in reversed(range(_TRIES_TO_FIT_FLASH)):
        lowered = lower(
            source,
            board,
            options,
            ignores_target_limits=ignore_memory_limits,
            flash_margin=flash_margin,
        )
        raise_if_any([*lowered.ram_problems(), *lowered.flash_problems(None)])
        announce("Writing C")
        draft = draft_folder(source, reference, lowered)
        code_bytes = _code_bytes_if_tight(draft, lowered, compiler)
        if not (over := list(lowered.flash_problems(code_bytes))):
            break
        if not tries_left:
            raise_if_any(over)
        # Lowering went by estimates, so it is asked for as much less as they were short.
        assert lowered.flash and code_bytes is not None
        excess = lowered.program.constant_bytes + code_bytes - lowered.flash.bytes
        flash_margin = lowered.flash.bytes if tries_left == 1 else 2 * excess

    return Compiled(draft, _verified(draft, source, compiler) if verify else None)


def _reference(source: Model, original: PathArgument | None) -> Model | None:
    if original is None:
        return None if source.is_vendor_compiled else source
    reference = runnable_model(Path(original))
    if reference.is_vendor_compiled or not source.is_vendor_compiled:
        message = "--original is for a model that a vendor's tool compiled, and must be uncompiled."
        raise refusal("bad_option", message, "Leave it out, or swap the two files.")
    ours, theirs = (_edges(m.graph.inputs, m.graph.outputs) for m in (source, reference))
    if ours != theirs:
        message = f"The model is {ours}, but its supposed original is {theirs}."
        raise refusal("wrong_original", message, "Give the file that the vendor's tool was given.")
    return reference


def _edges(inputs: Sequence[Tensor], outputs: Sequence[Tensor]) -> str:
    return " -> ".join(", ".join(map(type_text, tensors)) for tensors in (inputs, outputs))


def _code_bytes_if_tight(draft: Draft, lowered: Lowered, compiler: Compiler) -> int | None:
    """Building takes time, so the code is measured only if it could break the flash limit."""
    program = lowered.program
    at_most = program.constant_bytes + 4 * code_bytes_estimate(program)
    if lowered.flash is None or at_most <= lowered.flash.bytes:
        return None
    with tempfile.TemporaryDirectory(prefix="tinsmith-") as folder:
        write_files(Path(folder), draft.files)
        footprint = measure_footprint(read_build(Path(folder)), compiler)
    return footprint and footprint.flash_bytes - program.constant_bytes


def _verified(draft: Draft, model: Model, compiler: Compiler) -> VerifyResult:
    with tempfile.TemporaryDirectory(prefix="tinsmith-") as folder:
        write_files(Path(folder), draft.files)
        build = read_build(Path(folder))
        samples = seeded_samples(build.graph, DEFAULT_SAMPLES, model.sample)
        result = verify_build(build, samples, compiler)
    raise_if_any(result.errors)
    return result
