"""What an ai8x network says about the chip, beyond what it computes."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal, TypeAlias

Operation: TypeAlias = Literal["conv1d", "conv2d", "convtranspose2d", "linear", "passthrough"]
DataFormat: TypeAlias = Literal["HWC", "CHW"]
Fifo: TypeAlias = Literal["none", "fifo", "fast", "fast-quad"]

NETWORK_INPUT = -1


@dataclass(frozen=True)
class LayerHints:
    """One layer's hand placement.

    A layer that names its `processors` has the vendor's defaults filled in. In any other, what the
    YAML leaves out is None. Offsets are in bytes.
    """

    operation: Operation
    sources: tuple[int, ...]
    """The layers that it reads, in order, or `NETWORK_INPUT`."""
    name: str | None = None
    processors: int | None = None
    output_processors: int | None = None
    in_offset: int | None = None
    out_offset: int | None = None
    write_gap: int = 0
    read_gap: int = 0
    streaming: bool = False
    flatten: bool = False
    has_bias: bool = False
    """The checkpoint has a bias for it, even if all of it is zero."""
    total_shift: int = 0
    """As the files give it. The graph has none for a 32-bit output, on which it has no effect."""
    bias_quadrants: tuple[int, ...] = ()
    bypass: bool = False
    """All its weights are 1, and need not be stored."""
    calcx4: bool = False
    read_ahead: bool = False
    tcalc: bool = False


@dataclass(frozen=True)
class ChipSettings:
    """Choices that the vendor's generator takes from its command line."""

    fifo: Fifo | None = None
    """None leaves it to the compiler."""
    riscv: bool = False
    first_layer: int = 0
    """The hardware index of the first layer."""
    first_kernel_word: int = 0
    pipeline: bool = True
    allow_overlap: bool = False
    """A hand-placed layer may write over its own input."""
    any_bias_quadrant: bool = False


@dataclass(frozen=True)
class NetworkHints:
    layers: Mapping[int, LayerHints]
    """By index into `Graph.layers`, in running order. Layers that never run are left out."""
    outputs: tuple[int, ...]
    """The layer behind each of the graph's outputs."""
    input_format: DataFormat | None = None
    settings: ChipSettings = field(default_factory=ChipSettings)
