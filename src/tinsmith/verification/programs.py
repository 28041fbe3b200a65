"""Builds the programs that exercise a library."""

import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from tinsmith.codegen.firmware import LINKER_SCRIPT, board_files
from tinsmith.emulation.elf import Elf
from tinsmith.emulation.machines import Machine, machine_for
from tinsmith.emulation.toolchain import Compiler, OptimizationLevel, Source, Toolchain
from tinsmith.errors import refusal
from tinsmith.output.folder import write_files
from tinsmith.output.record import Build
from tinsmith.verification.harness import harness_source

_ENTRY_POINTS = ("init", "input", "output", "invoke", "invoke_io", "start", "poll")


@dataclass(frozen=True)
class Footprint:
    """The library linked by itself, with the compiler's helpers that it needs."""

    flash_bytes: int
    code_bytes: int
    static_ram_bytes: int


class Programs:
    def __init__(
        self,
        build: Build,
        machine: Machine,
        workspace: Path,
        compiler: Compiler = "clang",
        optimization: OptimizationLevel = "2",
    ) -> None:
        self._build, self._machine, self._workspace = build, machine, workspace
        self._toolchain = Toolchain(machine.core, compiler, optimization)
        self._includes = ("-I", str(build.folder / "include"))
        self._board = workspace / "board"

    def shipping(self) -> Path:
        """The harness around the library, which is built with no flags of ours."""
        return self._link([*self._library.values(), *self._harness], "shipping")

    def traced(self) -> Path:
        macro = f"{self._build.name.upper()}_TRACING"
        affected = [path for path in self._library if macro.encode() in path.read_bytes()]
        sources = [Source(path, (*self._includes, f"-D{macro}")) for path in affected]
        objects = self._toolchain.compile(sources, self._workspace / "traced-objects")
        library = self._library | dict(zip(affected, objects, strict=True))
        return self._link([*library.values(), *self._harness], "traced")

    def self_test(self) -> Path:
        """DIR/firmware as it stands."""
        folder = self._build.folder / "firmware"
        sources = [Source(path, self._includes) for path in self._sources_in(folder)]
        objects = self._toolchain.compile(sources, self._workspace / "firmware-objects")
        moved = self._machine.target != self._build.target
        script = (self._board if moved else folder) / LINKER_SCRIPT
        output = self._workspace / "self-test.elf"
        return self._toolchain.link([*self._library.values(), *objects], output, script)

    def footprint(self) -> Footprint | None:
        if self._machine.core.is_host:
            return None
        header = (self._build.folder / "include" / f"{self._build.name}.h").read_text()
        names = (f"{self._build.name}_{entry}" for entry in _ENTRY_POINTS)
        helpers = [path for path in self._harness if path.stem.endswith("freestanding")]
        roots = [name for name in names if f"{name}(" in header]
        sections = Elf(self._link([*self._library.values(), *helpers], "library", roots)).sections
        flash = sum(section.size for section in sections.values() if section.has_content)
        weights = sections[".weights"].size if ".weights" in sections else 0
        ram = sum(
            sections[name].size for name in (".data", ".bss", ".fast_ram") if name in sections
        )
        return Footprint(flash, flash - weights, ram)

    @cached_property
    def _library(self) -> dict[Path, Path]:
        paths = self._sources_in(self._build.folder / "src")
        sources = [Source(path, self._includes) for path in paths]
        objects = self._toolchain.compile(sources, self._workspace / "library-objects")
        return dict(zip(paths, objects, strict=True))

    @cached_property
    def _harness(self) -> list[Path]:
        build, target = self._build, self._machine.target
        files = board_files(target, build.name) | {"harness.c": harness_source(build, target)}
        write_files(self._board, files)
        flags = (*self._includes, "-iquote", str(build.folder / "src"))
        sources = [Source(self._board / name, flags) for name in files if name.endswith(".c")]
        return self._toolchain.compile(sources, self._workspace / "harness-objects")

    def _link(
        self, objects: Sequence[Path], name: str, roots: Sequence[str] = ("reset_handler",)
    ) -> Path:
        output = self._workspace / f"{name}.elf"
        return self._toolchain.link(objects, output, self._board / LINKER_SCRIPT, roots)

    def _sources_in(self, folder: Path) -> list[Path]:
        if paths := sorted(folder.glob("*.c")):
            return paths
        raise refusal("bad_folder", f"{folder} holds no C files.", "Compile the model again.")


def measure_footprint(build: Build, compiler: Compiler) -> Footprint | None:
    with tempfile.TemporaryDirectory(prefix="tinsmith-") as workspace:
        return Programs(build, machine_for(build.target), Path(workspace), compiler).footprint()
