"""The QEMU process. Its RAM is a file that we map too, and its standard streams are our pipe."""

import os
import shutil
import subprocess
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tinsmith.emulation.qemu.address_map import RAM
from tinsmith.emulation.qemu.monitor import NANOSECONDS_PER_INSTRUCTION, monitor_program

PROGRAM = "qemu-system-arm"


def is_available() -> bool:
    # QEMU for Windows cannot keep its RAM in a file.
    return os.name == "posix" and shutil.which(PROGRAM) is not None


class Qemu:
    def __init__(self, process: subprocess.Popen[bytes]) -> None:
        assert process.stdin and process.stdout
        self._process, self._answers, self._questions = process, process.stdin, process.stdout
        self.timed_out = False

    def wait_for_monitor(self) -> bool:
        """False if QEMU ended instead."""
        return bool(self._questions.read(1))

    def resume(self) -> None:
        try:
            self._answers.write(b"\0")
        except BrokenPipeError:
            self._process.kill()

    def time_out(self) -> None:
        self.timed_out = True
        self._process.kill()


@contextmanager
def running(ram_file: Path, folder: Path, log: Path, seconds: float) -> Iterator[Qemu]:
    """The program's files are in `folder`. QEMU ends with the block, or after that long."""
    ram_path = str(ram_file).replace(",", ",,")
    shift = NANOSECONDS_PER_INSTRUCTION.bit_length() - 1
    command = [
        *(PROGRAM, "-nodefaults", "-no-user-config", "-display", "none", "-nic", "none"),
        *("-machine", "mps3-an547,memory-backend=ram", "-no-reboot"),
        *("-object", f"memory-backend-file,id=ram,size={len(RAM)},mem-path={ram_path},share=on"),
        *("-icount", f"shift={shift},sleep=off", "-semihosting-config", "enable=on,target=native"),
        *("-kernel", str(monitor_program())),
    ]
    pipe = subprocess.PIPE
    with (
        log.open("wb") as errors,
        subprocess.Popen(command, 0, stdin=pipe, stdout=pipe, stderr=errors, cwd=folder) as process,
    ):
        qemu = Qemu(process)
        timer = threading.Timer(min(seconds, threading.TIMEOUT_MAX), qemu.time_out)
        try:
            timer.start()
            yield qemu
        finally:
            process.kill()
            timer.cancel()
