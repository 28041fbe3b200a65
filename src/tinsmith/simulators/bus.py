"""What a simulated NPU and the machine around it know of each other."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import NDArray


class DeviceError(Exception):
    """The device was used wrongly, or in a way that the simulator does not model."""


@dataclass(frozen=True, eq=False)
class MemoryBank:
    """A memory as a bus master sees it. The arrays are shared with the CPU's emulator."""

    name: str
    address: int
    data: NDArray[np.uint8]
    written: NDArray[np.bool_]
    writable: bool

    def holds(self, address: int, size: int) -> bool:
        return self.address <= address and address + size <= self.address + len(self.data)


class Device(Protocol):
    """A peripheral on the CPU's bus. Addresses are absolute and sizes are in bytes."""

    @property
    def windows(self) -> Sequence[range]:
        """The address ranges that the device answers."""

    @property
    def interrupt_raised(self) -> bool:
        """The level of its interrupt line."""

    def read(self, address: int, size: int) -> int: ...

    def write(self, address: int, size: int, value: int) -> None: ...
