"""Chooses the machine that can run a target's code, and runs programs on it."""

import pickle
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from tinsmith.boards.cores import CORES, Core
from tinsmith.boards.target import Target
from tinsmith.emulation.runs import Outcome, Run
from tinsmith.errors import refusal

_SLOWEST_INSTRUCTIONS_PER_SECOND = 10**7
_START_SECONDS = 20


class Machine(Protocol):
    @property
    def core(self) -> Core:
        """The core to build for, which is the one that is emulated."""

    @property
    def target(self) -> Target:
        """The memory map to link for."""

    @property
    def notes(self) -> Sequence[str]:
        """How this machine differs from the real target."""

    def execute(self, runs: Sequence[Run]) -> list[Outcome]: ...


def machine_for(target: Target) -> Machine:
    if target.cpu.is_host:
        return HostMachine(target, target.cpu)
    if target.cpu.simd == "helium":
        note = (
            f"Unicorn has no {target.core}, so the same sources were built for a Cortex-M33, "
            "without Helium. Instructions and code size are that build's."
        )
        return UnicornMachine(target, CORES["cortex-m33"], (note,))
    return UnicornMachine(target, target.cpu)


@dataclass(frozen=True)
class HostMachine:
    target: Target
    core: Core
    notes: Sequence[str] = ()

    def execute(self, runs: Sequence[Run]) -> list[Outcome]:
        return [self._execute(run) for run in runs]

    def _execute(self, run: Run) -> Outcome:
        # The limit is for one inference; a run has as many as its input file is long.
        size = sum(path.stat().st_size for path in run.folder.iterdir())
        seconds = _START_SECONDS + run.instruction_limit / _SLOWEST_INSTRUCTIONS_PER_SECOND
        seconds += size / 10**4
        try:
            result = subprocess.run(
                [run.program],
                cwd=run.folder,
                capture_output=True,
                errors="replace",
                timeout=seconds,
            )
        except subprocess.TimeoutExpired:
            return Outcome(failure=f"The program hangs: it did not end in {seconds:.0f} seconds.")
        if result.returncode < 0:
            return Outcome(failure=f"The program was ended by signal {-result.returncode}.")
        return Outcome(result.returncode, result.stdout)


@dataclass(frozen=True)
class UnicornMachine:
    """Unicorn is under the GPL and can crash, so it runs in a process of its own."""

    target: Target
    core: Core
    notes: Sequence[str] = ()

    def execute(self, runs: Sequence[Run]) -> list[Outcome]:
        # The child finds this very package, however the parent came by it.
        root = str(Path(__file__).parents[2])
        start = (
            "import sys; sys.path.append(sys.argv[1]); "
            "from tinsmith.emulation.unicorn_engine.worker import main; main()"
        )
        result = subprocess.run(
            [sys.executable, "-P", "-c", start, root],
            input=pickle.dumps((self.target, self.core, runs)),
            capture_output=True,
        )
        if result.returncode != 0:
            detail = result.stderr.decode(errors="replace").strip().rpartition("\n")[2]
            message = f"The emulator stopped with status {result.returncode}. {detail}"
            raise refusal("emulator_failed", message, "Please report this with the model.")
        outcomes: list[Outcome] = pickle.loads(result.stdout)
        return outcomes
