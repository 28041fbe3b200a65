"""The state that the commands of one stream share."""

from dataclasses import dataclass

from .configuration import Configuration
from .memory import Memory
from .registers import StreamRegisters
from .shram import Shram


@dataclass(frozen=True)
class Job:
    configuration: Configuration
    registers: StreamRegisters
    memory: Memory
    shram: Shram
