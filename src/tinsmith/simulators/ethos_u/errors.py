"""The faults that the simulator reports."""

from tinsmith.simulators.bus import DeviceError


class EthosUError(DeviceError):
    """A fault. `stream_offset` is the byte offset of the command at fault, if there is one."""

    def __init__(self, message: str, stream_offset: int | None = None) -> None:
        super().__init__(message)
        self.stream_offset = stream_offset


class BusFaultError(EthosUError):
    """An access that no memory answers."""


class WeightStreamError(EthosUError):
    """Compressed weights that are malformed, or that do not fit their operation."""
