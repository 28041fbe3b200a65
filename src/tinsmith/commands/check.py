"""What would run where, and what would fit, without writing or verifying anything."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from tinsmith.cache import CacheSettings, caching
from tinsmith.chips.max7800x.settings import Api, Max7800xSettings
from tinsmith.commands.project import apply_project
from tinsmith.commands.settings import TargetSettings, changed_arguments
from tinsmith.compiler.alike import PlanLender
from tinsmith.compiler.emission import gather_notes
from tinsmith.compiler.installing import measure_accuracy
from tinsmith.compiler.loading import load_members
from tinsmith.compiler.lowering import Lowered, available_bytes
from tinsmith.compiler.member import Member
from tinsmith.compiler.outcome import Outcome
from tinsmith.compiler.quantizing import add_rough_int8_form, is_left_in_float
from tinsmith.compiler.settings import ModelArgument, PerModel, PipelineSettings, sort_arguments
from tinsmith.compiler.streaming import suggest_streaming
from tinsmith.compiler.survey import check_all
from tinsmith.data.data_set import DataSource
from tinsmith.data.frontends.files import FrontendSource
from tinsmith.errors import Problem, TinsmithError
from tinsmith.formats.model import BlockedError
from tinsmith.formats.scaling import Numbers
from tinsmith.formats.settings import Assignments, InputLayout
from tinsmith.lowering.settings import Io, Objective, PlanSettings, Runtime, Search
from tinsmith.lowering.targets.catalog import builtin_names, load_target
from tinsmith.lowering.targets.target import Target
from tinsmith.output.report.advice import advise_on_npu_layers
from tinsmith.output.report.layers import build_layer_rows
from tinsmith.output.report.section import ReportSection
from tinsmith.output.settings import EnergySettings
from tinsmith.quantization.recipe import Activations, Calibration, IoType, Recipe, Rounding
from tinsmith.results import CheckResult, TargetCheck
from tinsmith.settings import PathArgument
from tinsmith.verification.settings import Compiler, ToolchainSettings


def check(
    model: "ModelArgument | Sequence[PathArgument] | None" = None,
    example_input: Any = None,
    *,
    target: PathArgument | None = None,
    name: str | None = None,
    model_names: Sequence[str | None] = (),
    original: PerModel[PathArgument] = None,
    custom_sources: PathArgument | Iterable[PathArgument] = (),
    arduino: bool = False,
    config: PerModel[PathArgument] = None,
    sample_input: PerModel[PathArgument] = None,
    input_shape: PerModel[Sequence[int]] = None,
    input_layout: PerModel[InputLayout] = None,
    outputs: PerModel[str] = None,
    state: PerModel[Assignments] = None,
    input_value: PerModel[Assignments] = None,
    avg_pool_rounding: bool = False,
    source_check: bool = True,
    data: PerModel[DataSource] = None,
    scale: PerModel[Numbers] = None,
    mean: PerModel[Numbers] = None,
    std: PerModel[Numbers] = None,
    label_column: PerModel[str] = None,
    window: PerModel[int] = None,
    hop: PerModel[int] = None,
    time_column: PerModel[str] = None,
    frontend: PerModel[FrontendSource] = None,
    stream: bool | None = None,
    stream_axis: PerModel[int] = None,
    stream_hop: PerModel[int] = None,
    activations: Activations = Recipe.activations,
    io_type: IoType = Recipe.io_type,
    calibration: Calibration = Recipe.calibration,
    percentile: float = Recipe.percentile,
    rounding: Rounding = Recipe.rounding,
    equalize: bool = Recipe.equalize,
    correct_biases: bool = Recipe.correct_biases,
    samples: int = Recipe.samples,
    accept_loss: bool = False,
    optimize: Objective = PlanSettings.optimize,
    search: Search = PlanSettings.search,
    ram: int | str | None = None,
    flash: int | str | None = None,
    latency: float | None = None,
    max_drop: float | None = None,
    ignore_memory_limits: bool = False,
    disable_passes: str | Iterable[str] = (),
    io: Io = PlanSettings.io,
    runtime: Runtime = PlanSettings.runtime,
    on_cpu: str | int | Iterable[str | int] = (),
    table_error: float | None = None,
    compress_weights: bool = False,
    fetch_constants: bool = False,
    weights_file: bool = False,
    profile: bool = False,
    rate: float | None = None,
    battery_mah: float | None = None,
    battery_volts: float = EnergySettings.battery_volts,
    sleep_uw: float | None = None,
    compiler: Compiler = ToolchainSettings.compiler,
    vela_config: PathArgument | None = None,
    system_config: str | None = None,
    memory_mode: str | None = None,
    keep_placement: bool = False,
    api: Api = Max7800xSettings.api,
    converter_version: str | None = None,
    cache: bool = True,
) -> CheckResult:
    """Runs `compile` as far as it takes to tell whether the models fit one target, or each.

    The result is `ok` if they fit any that was checked.
    """
    return from_arguments(changed_arguments(locals(), check))


def from_arguments(given: Mapping[str, Any]) -> CheckResult:
    """Takes only the arguments that the user gave, as those override a project file's."""
    given = apply_project(given)
    with caching(CacheSettings.of(given)):
        return _check_targets(given)


def _check_targets(given: Mapping[str, Any]) -> CheckResult:
    target, (requests, settings) = TargetSettings.of(given).target, sort_arguments(given)
    boards = [load_target(each) for each in ([target] if target else builtin_names())]
    try:
        members = load_members(requests, settings.library.name)
    except BlockedError as error:
        return CheckResult(errors=error.errors, targets=())
    lenders = PlanLender(), PlanLender()

    def check_one(board: Target) -> TargetCheck:
        own = settings if target else _survey(board, settings)
        return _check_with_int8_form(members, board, own, lenders)

    checks = (check_one(boards[0]),) if target else check_all(boards, check_one)
    errors: tuple[Problem, ...] = ()
    if not any(each.fits for each in checks):
        errors = tuple(dict.fromkeys(error for each in checks for error in each.errors))
    return CheckResult(errors=errors, targets=checks)


def _survey(target: Target, settings: PipelineSettings) -> PipelineSettings:
    """When all targets are checked, each family's options are meant for that family."""
    names = [target.npu.family] if target.npu else []
    families = {name: settings.families[name] for name in names}
    return replace(settings, families=families, is_survey=True)


def _check_with_int8_form(
    members: Sequence[Member],
    target: Target,
    settings: PipelineSettings,
    lenders: tuple[PlanLender, PlanLender],
) -> TargetCheck:
    """One lender has the plans of the models as given, and the other those of their int8 forms."""
    as_given = _check(members, target, settings, lenders[0])
    if not any(is_left_in_float(member, target) for member in members):
        return as_given
    try:
        rough = [add_rough_int8_form(member, target, settings.recipe) for member in members]
    except TinsmithError as error:
        return replace(as_given, quantized=_result(target, Outcome(problems=error.errors)))
    return replace(as_given, quantized=_check(rough, target, settings, lenders[1]))


def _check(
    members: Sequence[Member], target: Target, settings: PipelineSettings, lender: PlanLender
) -> TargetCheck:
    try:
        outcome = lender.fit(members, target, settings)
        scored = () if settings.is_survey else (each.member for each in outcome.models)
        accuracy = tuple(filter(None, map(measure_accuracy, scored)))
        return replace(_result(target, outcome), accuracy=accuracy)
    except TinsmithError as error:
        return _result(target, Outcome(problems=error.errors))


def _result(target: Target, outcome: Outcome) -> TargetCheck:
    summaries = tuple(each.summary for each in outcome.models)
    placed = outcome.models[0].target if outcome.models else target
    return TargetCheck(
        target=target.name,
        fits=not outcome.problems,
        model=summaries[0] if summaries else None,
        models=summaries,
        code_bytes=outcome.draft.code_bytes if outcome.draft else None,
        ram_available_bytes=available_bytes(placed, "arena"),
        flash_available_bytes=available_bytes(placed, "constants"),
        memory=outcome.memory,
        errors=outcome.problems,
        notes=(*gather_notes(outcome.models), *_advise(outcome.models)),
    )


def _advise(models: Sequence[Lowered]) -> Iterator[str]:
    for each in models:
        lead = f"{each.member.name}: " * (len(models) > 1)
        rows = build_layer_rows(ReportSection(each.program, each.summary, None, None))
        yield from (lead + sentence for sentence in advise_on_npu_layers(rows, each.target))
        hints = suggest_streaming(each.member, each.optimized.graph, each.target)
        yield from (lead + hint for hint in hints)
