"""The commands and their options. Each is a thin layer over the function of the same name."""

import re
import sys
from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Argument, Option

import tinsmith
from tinsmith.cli import views
from tinsmith.cli.session import perform, print_errors, print_json
from tinsmith.errors import Problem
from tinsmith.sizes import parse_size

app = typer.Typer(
    help="Compile neural networks into verified C for microcontrollers and their NPUs.",
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)


def _size(text: str) -> int:
    try:
        return parse_size(text)
    except ValueError as error:
        raise typer.BadParameter(str(error)) from error


def _shape(text: str | None) -> tuple[int, ...] | None:
    if text is None:
        return None
    if not re.fullmatch(r"[\[(]? *[1-9]\d*( *[,xX ] *[1-9]\d*)* *[\])]?", text):
        raise typer.BadParameter(f"{text!r} is not a shape such as 3,32,32")
    return tuple(map(int, re.findall(r"\d+", text)))


_MODEL_HELP = "A .tflite file, or an ai8x checkpoint or YAML file."
Config = Annotated[Path | None, Option(metavar="YAML", help="ai8x: the network description.")]
SampleInput = Annotated[
    Path | None, Option(metavar="NPY", help="ai8x: an input, for its shape and the self-test.")
]
InputShape = Annotated[str | None, Option(metavar="C,H,W", help="ai8x: the input's shape.")]
AvgPoolRounding = Annotated[
    bool, Option("--avg-pool-rounding", help="ai8x: round averages instead of truncating.")
]
Model = Annotated[Path, Argument(metavar="MODEL", help=_MODEL_HELP, readable=False)]
AsJson = Annotated[bool, Option("--json", help="Print one JSON object instead of text.")]
Compiler = Annotated[
    Literal["clang", "gcc"], Option(help="The bundled clang, or your arm-none-eabi-gcc.")
]
_TARGET_HELP = "A name from `tinsmith targets`, or a target file."


def _print_version(requested: bool) -> None:
    if requested:
        typer.echo(f"tinsmith {tinsmith.__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    pass


@app.command("compile")
def _compile(
    model: Annotated[list[Path], Argument(metavar="MODEL", help=_MODEL_HELP, readable=False)],
    target: Annotated[str, Option("--target", "-t", help=_TARGET_HELP)],
    output: Annotated[Path, Option("--output", "-o", metavar="DIR", help="The folder to write.")],
    name: Annotated[str | None, Option(help="The C prefix; by default the file's stem.")] = None,
    optimize: Annotated[Literal["speed", "ram", "flash"], Option(help="What to go for.")] = "speed",
    search: Annotated[Literal["fast", "thorough"], Option(help="How long to search.")] = "fast",
    ram: Annotated[
        int | None, Option(parser=_size, metavar="BYTES", help="A hard limit on the arena.")
    ] = None,
    flash: Annotated[
        int | None, Option(parser=_size, metavar="BYTES", help="A hard limit on code and weights.")
    ] = None,
    original: Annotated[
        Path | None, Option(metavar="MODEL", help="The reference for a file that Vela compiled.")
    ] = None,
    disable_pass: Annotated[
        list[str] | None, Option(metavar="NAME|all", help="Leave a pass out; may be repeated.")
    ] = None,
    ignore_memory_limits: Annotated[
        bool, Option("--ignore-memory-limits", help="Build even if the target is too small.")
    ] = False,
    no_verify: Annotated[bool, Option("--no-verify", help="Only write the files.")] = False,
    io: Annotated[
        Literal["arena", "callbacks"], Option(help="How inputs and outputs are passed.")
    ] = "arena",
    runtime: Annotated[
        Literal["none", "tflm"], Option(help="tflm adds the files for TensorFlow Lite Micro.")
    ] = "none",
    compiler: Compiler = "clang",
    vela_config: Annotated[
        Path | None, Option("--vela-config", metavar="INI", help="Your own vela.ini.")
    ] = None,
    system_config: Annotated[str | None, Option(help="A system in Vela's settings.")] = None,
    memory_mode: Annotated[str | None, Option(help="A memory mode in Vela's settings.")] = None,
    config: Config = None,
    sample_input: SampleInput = None,
    input_shape: InputShape = None,
    avg_pool_rounding: AvgPoolRounding = False,
    keep_placement: Annotated[
        bool, Option("--keep-placement", help="MAX7800x: use the placement in the YAML file.")
    ] = False,
    api: Annotated[
        Literal["tinsmith", "ai8x"], Option(help="MAX7800x: ai8x adds cnn.c for MSDK projects.")
    ] = "tinsmith",
    as_json: AsJson = False,
) -> None:
    """Turn a model into a C library, and prove it bit-exact in an emulator."""
    shape = _shape(input_shape)
    perform(
        lambda: tinsmith.compile(
            model,
            target=target,
            output=output,
            name=name,
            optimize=optimize,
            search=search,
            ram=ram,
            flash=flash,
            original=original,
            disable_passes=disable_pass or (),
            ignore_memory_limits=ignore_memory_limits,
            verify=not no_verify,
            io=io,
            runtime=runtime,
            compiler=compiler,
            vela_config=vela_config,
            system_config=system_config,
            memory_mode=memory_mode,
            config=config,
            sample_input=sample_input,
            input_shape=shape,
            avg_pool_rounding=avg_pool_rounding,
            keep_placement=keep_placement,
            api=api,
        ),
        views.show_compile,
        as_json,
    )


@app.command("verify")
def _verify(
    directory: Annotated[Path, Argument(metavar="DIR", help="A folder that `compile` wrote.")],
    data: Annotated[Path | None, Option(help="Your own inputs: .npy or .npz.")] = None,
    samples: Annotated[
        int | None, Option(min=1, help="How many inputs to run: 4, or 20 from --data.")
    ] = None,
    compiler: Compiler = "clang",
    opt_level: Annotated[Literal["0", "s", "2"], Option(help="The C compiler's -O level.")] = "2",
    as_json: AsJson = False,
) -> None:
    """Build a folder's sources as they stand, emulate them, and compare with the reference."""
    perform(
        lambda: tinsmith.verify(
            directory, data=data, samples=samples, compiler=compiler, opt_level=opt_level
        ),
        views.show_verify,
        as_json,
    )


@app.command("run")
def _run(
    model: Annotated[Path, Argument(metavar="MODEL|DIR", help="A model, or a compiled folder.")],
    input: Annotated[Path, Option("--input", "-i", help="One sample or several: .npy or .npz.")],
    output: Annotated[Path, Option("--output", "-o", help="The .npz file to write.")],
    compiler: Compiler = "clang",
    config: Config = None,
    sample_input: SampleInput = None,
    input_shape: InputShape = None,
    avg_pool_rounding: AvgPoolRounding = False,
    as_json: AsJson = False,
) -> None:
    """Compute outputs with the reference interpreter, or with emulated firmware."""
    shape = _shape(input_shape)
    perform(
        lambda: tinsmith.run(
            model,
            input=input,
            output=output,
            compiler=compiler,
            config=config,
            sample_input=sample_input,
            input_shape=shape,
            avg_pool_rounding=avg_pool_rounding,
        ),
        views.show_run,
        as_json,
    )


@app.command("check")
def _check(
    model: Model,
    target: Annotated[str | None, Option("--target", "-t", help=_TARGET_HELP)] = None,
    config: Config = None,
    sample_input: SampleInput = None,
    input_shape: InputShape = None,
    avg_pool_rounding: AvgPoolRounding = False,
    as_json: AsJson = False,
) -> None:
    """Show what would run where and what would fit, on one target or on all."""
    shape = _shape(input_shape)
    perform(
        lambda: tinsmith.check(
            model,
            target=target,
            config=config,
            sample_input=sample_input,
            input_shape=shape,
            avg_pool_rounding=avg_pool_rounding,
        ),
        views.show_check,
        as_json,
    )


@app.command("inspect")
def _inspect(
    model: Model,
    config: Config = None,
    sample_input: SampleInput = None,
    input_shape: InputShape = None,
    avg_pool_rounding: AvgPoolRounding = False,
    as_json: AsJson = False,
) -> None:
    """List a model's tensors, operators, quantization and MACs."""
    shape = _shape(input_shape)
    perform(
        lambda: tinsmith.inspect(
            model,
            config=config,
            sample_input=sample_input,
            input_shape=shape,
            avg_pool_rounding=avg_pool_rounding,
        ),
        views.show_inspect,
        as_json,
    )


@app.command("targets")
def _targets(as_json: AsJson = False) -> None:
    """List the built-in targets."""
    perform(tinsmith.targets, views.show_targets, as_json)


@app.command(
    "ai8xize",
    add_help_option=False,
    context_settings={"allow_extra_args": True, "ignore_unknown_options": True},
)
def _ai8xize(context: typer.Context) -> None:
    """Generate an MSDK project from a command line of the vendor's ai8xize.py."""
    from tinsmith.cli.ai8xize import main as ai8xize

    raise typer.Exit(ai8xize(context.args))


def main() -> None:
    arguments = sys.argv[1:]
    try:
        status = app(arguments or ["--help"], prog_name="tinsmith", standalone_mode=False)
    except typer.Abort:
        status = 130
    except Exception as error:
        # Typer does not export the class of its usage errors.
        if getattr(error, "exit_code", None) != 2:
            raise
        message = getattr(error, "format_message", error.__str__)()
        problem = Problem("usage", message, "Add --help to see the options.")
        (print_json if "--json" in arguments else print_errors)([problem])
        status = 2
    sys.exit(status if arguments else 2)
