"""A strict register-level model of the MAX78000 and MAX78002 CNN accelerator."""

from tinsmith.simulators.max7800x.accelerator import Accelerator
from tinsmith.simulators.max7800x.errors import AcceleratorError
from tinsmith.simulators.max7800x.system_control import SystemControl

__all__ = ["Accelerator", "AcceleratorError", "SystemControl"]
