"""The register state of a quadrant, and the names of its single-bit fields."""

from collections.abc import Mapping
from dataclasses import dataclass, field

LayerRegisters = Mapping[str, int]
"""One layer's registers in one quadrant, by name. A missing register is zero."""


class Ctl:
    RUN = 1 << 0
    CLOCK_ON = 1 << 3
    NO_PIPELINE = 1 << 5
    STREAMING_CHW = 1 << 6
    WAIT_FOR_MASTER = 1 << 11
    DONE = 1 << 12
    ROUND_AVERAGE = 1 << 13
    STREAMING = 1 << 14
    FIFO = 1 << 15
    STREAMING_FIFO = 1 << 19
    PACKED_KERNELS = 1 << 20
    FAST_FIFO = 1 << 22
    FAST_FIFO_ONE_MEMORY = 1 << 23
    BINARY_WEIGHTS = 1 << 30
    QUAD = 1 << 31


class Lctl:
    ALWAYS = 1 << 5
    CHW = 1 << 6
    POOL = 1 << 7
    MAXIMUM = 1 << 8
    RELU = 1 << 9
    GLOBAL_WRITE = 1 << 11
    WIDE = 1 << 16
    READ_AHEAD = 1 << 17
    IN_PLACE = 1 << 29
    BYPASS = 1 << 30


class Oned:
    CONV1D = 1 << 12
    ELEMENTWISE = 1 << 13
    POOL_FIRST = 1 << 16
    THEN_CONVOLVE = 1 << 17


class Post:
    BIAS = 1 << 12
    SHIFT_RIGHT = 1 << 17
    TIME_SLOTS = 1 << 24
    COPY = 1 << 25
    ABS = 1 << 26
    FLATTEN = 1 << 27
    TRANSPOSED = 1 << 28
    CALCX4 = 1 << 29
    DEPTHWISE = 1 << 30
    TCALC = 1 << 31


def bits(value: int, high: int, low: int) -> int:
    return (value >> low) & ((1 << (high - low + 1)) - 1)


@dataclass
class Quadrant:
    """The registers of one quadrant, as a reset leaves them."""

    control: int = 0
    sram: int = 0
    layer_count: int = 0
    test: int = 0
    layers: dict[int, dict[str, int]] = field(default_factory=dict)
    cleared: bool = False
    """The MAX78002's layer registers hold noise until they are cleared through TEST."""
    cleared_for_bias: bool = False
    armed: bool = False
    """The run bit has risen since the last inference."""

    def layer(self, index: int) -> LayerRegisters:
        return self.layers.get(index, {})
