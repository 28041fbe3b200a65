"""Writes an output folder all at once, and never over anything but our own earlier output."""

import json
import shutil
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from tinsmith.errors import refusal
from tinsmith.output.manifest import MANIFEST

_DRAFT_PREFIX = ".tinsmith-"
_DESKTOP_LITTER = {".DS_Store", "Thumbs.db", "desktop.ini"}
_NAMES_SHOWN = 5


def check_replaceable(folder: Path) -> None:
    if folder.exists() and not folder.is_dir():
        raise refusal("output_in_use", f"{folder} is a file.", "Give a folder with -o.")
    if strangers := _strangers(folder):
        shown = ", ".join(strangers[:_NAMES_SHOWN]) + (", ..." if strangers[_NAMES_SHOWN:] else "")
        raise refusal(
            "output_in_use",
            f"The output folder {folder} holds files that Tinsmith did not write: {shown}.",
            "Move them away, or give an empty or new folder with -o.",
        )


def write_files(folder: Path, files: Mapping[str, str | bytes]) -> None:
    for name, content in files.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)


def install(files: Mapping[str, str | bytes], folder: Path) -> None:
    folder = folder.resolve()
    try:
        with _staging_area(folder) as staging:
            write_files(staging / "new", files)
            check_replaceable(folder)
            _swap(staging / "new", folder, staging / "old")
    except OSError as error:
        message = f"Cannot write the output folder {folder}: {error.strerror}."
        raise refusal("unwritable", message, "Choose another folder with -o.") from error


@contextmanager
def _staging_area(folder: Path) -> Iterator[Path]:
    """On the folder's own file system, so that moving into place is a rename."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    where = folder if _must_stay(folder) else folder.parent
    staging = Path(tempfile.mkdtemp(prefix=_DRAFT_PREFIX, dir=where))
    try:
        yield staging
    finally:
        shutil.rmtree(staging, ignore_errors=True)


def _must_stay(folder: Path) -> bool:
    """A mount point cannot be renamed, and a shell would be left in a deleted working folder."""
    return folder.is_dir() and (folder == Path.cwd().resolve() or folder.is_mount())


def _swap(new: Path, folder: Path, old: Path) -> None:
    if _must_stay(folder):
        old.mkdir()
        entries = [path for path in folder.iterdir() if path != new.parent]
        moves = [(path, old / path.name) for path in entries]
        moves += [(path, folder / path.name) for path in new.iterdir()]
    else:
        moves = [(folder, old)] * folder.exists() + [(new, folder)]
    done = []
    try:
        for source, destination in moves:
            source.rename(destination)
            done.append((source, destination))
    except BaseException:
        for source, destination in reversed(done):
            with suppress(OSError):
                destination.rename(source)
        raise


def _strangers(folder: Path) -> list[str]:
    ours: set[str] = set()
    with suppress(OSError, ValueError, KeyError, TypeError):
        manifest = json.loads((folder / MANIFEST).read_bytes())
        ours = set(manifest["files"]) if "tinsmith" in manifest["versions"] else set()
    our_folders = {parent.as_posix() for name in ours for parent in Path(name).parents}
    found, pending = [], [folder] * folder.is_dir()
    while pending:
        for path in sorted(pending.pop().iterdir()):
            name = path.relative_to(folder).as_posix()
            if name in our_folders and path.is_dir() and not path.is_symlink():
                pending.append(path)
            elif not (name in ours and path.is_file()) and not _is_litter(path):
                found.append(name)
    return found


def _is_litter(path: Path) -> bool:
    return path.name in _DESKTOP_LITTER or path.name.startswith(_DRAFT_PREFIX)
