"""Checks on the arguments that several commands share."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Any, TypeAlias, TypeVar, get_args

from tinsmith.errors import raise_if_any, refusal
from tinsmith.formats.model import blockers, load_model
from tinsmith.formats.source import ImportOptions, Model
from tinsmith.sizes import parse_size

PathArgument: TypeAlias = str | PathLike[str]
T = TypeVar("T")


def one_of(value: T, choices: Any, option: str) -> T:
    if value not in get_args(choices):
        message = f"{value!r} is not a choice for {option}."
        raise refusal("bad_option", message, f"Use one of: {', '.join(get_args(choices))}.")
    return value


def size_limit(value: int | str | None, option: str) -> int | None:
    try:
        size = None if value is None else parse_size(value)
        if size is not None and size <= 0:
            raise ValueError(f"{value!r} is not positive")
    except ValueError as error:
        raise refusal("bad_option", f"{option}: {error}.", "Give a number of bytes.") from error
    return size


def single_path(model: PathArgument | Sequence[PathArgument]) -> Path:
    paths = [model] if isinstance(model, str | PathLike) else list(model)
    if len(paths) != 1:
        message = f"{len(paths)} models were given, and a library holds one."
        remedy = "Compile each by itself: the libraries link together and can share an arena."
        raise refusal("bad_option", message, remedy)
    return Path(paths[0])


def import_options(
    config: PathArgument | None,
    sample_input: PathArgument | None,
    input_shape: Sequence[int] | None,
    avg_pool_rounding: bool,
) -> ImportOptions:
    return ImportOptions(
        None if config is None else Path(config),
        None if sample_input is None else Path(sample_input),
        None if input_shape is None else tuple(input_shape),
        avg_pool_rounding,
    )


def runnable_model(path: Path, options: ImportOptions | None = None) -> Model:
    model = load_model(path, options)
    raise_if_any(blockers(model.graph))
    return model
