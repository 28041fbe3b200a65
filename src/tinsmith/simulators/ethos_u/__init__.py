"""A register-level simulator of the Arm Ethos-U55 and Ethos-U65."""

from .device import EthosU
from .errors import EthosUError

__all__ = ["EthosU", "EthosUError"]
