"""The simulator's one exception."""

from tinsmith.simulators.bus import DeviceError


class AcceleratorError(DeviceError):
    """The program broke a rule of the accelerator, or used something that is not modelled."""

    def __init__(self, message: str, layer: int | None = None) -> None:
        super().__init__(message if layer is None else f"hardware layer {layer}: {message}")
        self.layer = layer
