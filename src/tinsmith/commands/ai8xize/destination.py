"""Puts a project's files into a folder that may hold the user's own."""

import tempfile
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from tinsmith.errors import refusal
from tinsmith.output.folder import write_files

_USERS_SETTINGS = "project.mk"


def check_destination(folder: Path, overwrite: bool) -> None:
    if folder.exists() and not folder.is_dir():
        raise refusal("output_in_use", f"{folder} is a file.", "Give another --prefix.")
    if folder.is_dir() and not overwrite and any(folder.iterdir()):
        remedy = "Add --overwrite to replace the generated files in it, main.c among them."
        raise refusal("output_in_use", f"The folder {folder} is not empty.", remedy)


def write_project(folder: Path, files: Mapping[str, str | bytes]) -> tuple[str, ...]:
    """Replaces all of the files or none, and returns their names."""
    names = [name for name in files if name != _USERS_SETTINGS or not (folder / name).exists()]
    if folders := [name for name in names if (folder / name).is_dir()]:
        raise refusal("output_in_use", f"{folder / folders[0]} is a folder.", "Move it away.")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".tinsmith-", dir=folder) as staging:
            new, old = Path(staging, "new"), Path(staging, "old")
            write_files(new, files)
            old.mkdir()
            moves = [(folder / name, old / name) for name in names if (folder / name).exists()]
            _move_all([*moves, *((new / name, folder / name) for name in names)])
    except OSError as error:
        message = f"Cannot write the folder {folder}: {error.strerror}."
        raise refusal("unwritable", message, "Give another --test-dir.") from error
    return tuple(names)


def _move_all(moves: list[tuple[Path, Path]]) -> None:
    done = []
    try:
        for source, destination in moves:
            source.replace(destination)
            done.append((source, destination))
    except BaseException:
        for source, destination in reversed(done):
            with suppress(OSError):
                destination.replace(source)
        raise
